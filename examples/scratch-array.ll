; Why is one of these two equal arrays in scratch?
;
; Either would fit in registers, but not both. %counts is used in the loop, scores higher and goes
; first. LDS would need a copy of %limits for each of 1,024 lanes.
; OPEN: alloca OVER_BUDGET

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @bin(ptr addrspace(1) %keys, ptr addrspace(1) %out, i32 %n) #0 {
entry:
  %limits = alloca [12 x i32], align 4, addrspace(5)
  %counts = alloca [12 x i32], align 4, addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = urem i32 %lane, 12
  %limit.at = getelementptr inbounds [12 x i32], ptr addrspace(5) %limits, i32 0, i32 %own
  store i32 %n, ptr addrspace(5) %limit.at, align 4
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %key.at = getelementptr inbounds i32, ptr addrspace(1) %keys, i32 %i
  %key = load i32, ptr addrspace(1) %key.at, align 4
  %count.at = getelementptr inbounds [12 x i32], ptr addrspace(5) %counts, i32 0, i32 %key
  store i32 %i, ptr addrspace(5) %count.at, align 4
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, %n
  br i1 %more, label %loop, label %done

done:
  %last.at = getelementptr inbounds [12 x i32], ptr addrspace(5) %limits, i32 0, i32 %key
  %limit = load i32, ptr addrspace(5) %last.at, align 4
  %mine.at = getelementptr inbounds [12 x i32], ptr addrspace(5) %counts, i32 0, i32 %own
  %count = load i32, ptr addrspace(5) %mine.at, align 4
  %least = call i32 @llvm.umin.i32(i32 %count, i32 %limit)
  %out.at = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %lane
  store i32 %least, ptr addrspace(1) %out.at, align 4
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx900" }
