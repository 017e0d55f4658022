; What does each s_waitcnt wait for, and why is one of them in front of the loop?
;
; Global loads finish in order, so the use of %base lets %step and %mask stay in flight. The loop
; only stores, and on gfx9 stores count too: a wait inside it would wait for them on every turn.
; OPEN: waits flush

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @ramp(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %n) #0 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %base.at = getelementptr inbounds i32, ptr addrspace(1) %in, i32 %lane
  %step.at = getelementptr inbounds i32, ptr addrspace(1) %base.at, i32 256
  %mask.at = getelementptr inbounds i32, ptr addrspace(1) %base.at, i32 512
  %base = load i32, ptr addrspace(1) %base.at, align 4
  %step = load i32, ptr addrspace(1) %step.at, align 4
  %mask = load i32, ptr addrspace(1) %mask.at, align 4
  %start = mul i32 %base, %n
  br label %loop

loop:
  %i = phi i32 [ %lane, %entry ], [ %i.next, %loop ]
  %level = phi i32 [ %start, %entry ], [ %level.next, %loop ]
  %shown = and i32 %level, %mask
  %out.at = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %i
  store i32 %shown, ptr addrspace(1) %out.at, align 4
  %level.next = add i32 %level, %step
  %i.next = add i32 %i, 256
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %loop, label %done

done:
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
