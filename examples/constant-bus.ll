; Why is this constant still in a register?
;
; gfx1030 lets a vector instruction read two scalar values. The uniform %gain and %scale take both
; in the first fma, so the 1000.0 that it adds stays in a VGPR. The second fma has one uniform
; input, and the same constant becomes its literal.
;
;   gfxstep trace examples/constant-bus.ll --pass fold
; OPEN: fold CONSTANT_BUS
target triple = "amdgcn-amd-amdpal"

define amdgpu_ps <2 x float> @level(float inreg %gain, float inreg %scale, float %x) #0 {
  %uniform = call float @llvm.fma.f32(float %gain, float %scale, float 1000.0)
  %varying = call float @llvm.fma.f32(float %gain, float %x, float 1000.0)
  %first = insertelement <2 x float> poison, float %uniform, i32 0
  %both = insertelement <2 x float> %first, float %varying, i32 1
  ret <2 x float> %both
}

attributes #0 = { "target-cpu"="gfx1030" }
