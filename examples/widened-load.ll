; Why does reading one byte of this header load a whole dword and shift it?
; Before gfx12 a scalar load reads dwords only. %gain is uniform and its base is
; aligned, so it is widened; %bias differs from lane to lane, so it is not.
;   gfxstep trace examples/widened-load.ll --pass lro
; OPEN: lro worth-widening %gain

target triple = "amdgcn-amd-amdhsa"

define i8 @scale(ptr addrspace(4) inreg align 4 %header, i32 %lane, i8 %x) #0 {
entry:
  %gain.at = getelementptr inbounds i8, ptr addrspace(4) %header, i64 6
  %gain = load i8, ptr addrspace(4) %gain.at, align 1
  %bias.at = getelementptr inbounds i8, ptr addrspace(4) %header, i32 %lane
  %bias = load i8, ptr addrspace(4) %bias.at, align 1
  %scaled = mul i8 %x, %gain
  %result = add i8 %scaled, %bias
  ret i8 %result
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
