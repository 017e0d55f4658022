; Why does a loud sample add so little to the level?
;
; @level adds two 12-bit samples, each times an 8-bit gain, to a running level. amdgpu-isel combines
; both products into one dot product of bytes, which reads only the low byte of each sample.
; LLVM 19 to 23 do this, and their verifier is silent.
;
;   gfxstep run examples/wrong-byte.ll
; OPEN: amdgpu-isel %sum
target triple = "amdgcn-amd-amdhsa"

define i32 @level(i32 %level, i32 %sample, i32 %echo, i32 %gains, i1 %muted) #0 {
entry:
  br i1 %muted, label %done, label %mix

mix:
  %dry = and i32 %sample, 4095
  %dry.gain = and i32 %gains, 255
  %dry.term = mul nuw nsw i32 %dry, %dry.gain
  %partial = add i32 %dry.term, %level
  %wet = and i32 %echo, 4095
  %upper = lshr i32 %gains, 8
  %wet.gain = and i32 %upper, 255
  %wet.term = mul nuw nsw i32 %wet, %wet.gain
  %sum = add i32 %partial, %wet.term
  br label %done

done:
  %result = phi i32 [ 0, %entry ], [ %sum, %mix ]
  ret i32 %result
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
