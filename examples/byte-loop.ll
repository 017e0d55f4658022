; Why does this loop carry its four bytes in one register, and not in four?
; The LiveRegOptimizer gives the <4 x i8> PHI %mix an i32 twin, %mix.tc, and
; unpacks it where the bytes are needed. Press s to follow it from root to sink.
;   gfxstep trace examples/byte-loop.ll --pass lro
; OPEN: lro profitable

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @blend_rows(ptr addrspace(1) %image, ptr addrspace(1) %out, i32 %height) #0 {
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %column = getelementptr <4 x i8>, ptr addrspace(1) %image, i32 %x
  %top = load <4 x i8>, ptr addrspace(1) %column, align 4
  br label %loop

loop:
  %y = phi i32 [ 1, %entry ], [ %below, %loop ]
  %mix = phi <4 x i8> [ %top, %entry ], [ %mixed, %loop ]
  %at = getelementptr [256 x <4 x i8>], ptr addrspace(1) %column, i32 %y
  %pixel = load <4 x i8>, ptr addrspace(1) %at, align 4
  %mixed = xor <4 x i8> %mix, %pixel
  %below = add i32 %y, 1
  %again = icmp ult i32 %below, %height
  br i1 %again, label %loop, label %done

done:
  %slot = getelementptr <4 x i8>, ptr addrspace(1) %out, i32 %x
  store <4 x i8> %mixed, ptr addrspace(1) %slot, align 4
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
