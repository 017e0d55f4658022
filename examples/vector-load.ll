; Of three loads from one table, why is only the first scalar?
;
; %first has a uniform address and nothing before it. %picked has an index that is a constant on
; each path, but lanes come by different paths. %late is uniform, and follows a store.
; OPEN: uniformity sync

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @lookup(ptr addrspace(1) %table, ptr addrspace(1) %out, i64 %row) #0 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = load i32, ptr addrspace(1) %table, align 4
  %mine = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %lane
  %is.low = icmp ult i32 %lane, %first
  br i1 %is.low, label %low, label %join

low:
  store i32 %first, ptr addrspace(1) %mine, align 4
  br label %join

join:
  %column = phi i64 [ 3, %low ], [ 8, %entry ]
  %picked.at = getelementptr inbounds i32, ptr addrspace(1) %table, i64 %column
  %picked = load i32, ptr addrspace(1) %picked.at, align 4
  %late.at = getelementptr inbounds i32, ptr addrspace(1) %table, i64 %row
  %late = load i32, ptr addrspace(1) %late.at, align 4
  %product = mul i32 %picked, %late
  %next = getelementptr inbounds i32, ptr addrspace(1) %mine, i32 256
  store i32 %product, ptr addrspace(1) %next, align 4
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
