; Why does this test pass on one GPU and fail on the other?
; gfx1030 has no unsigned add of that name. Press N to switch RUN lines.
;   gfxstep lit examples/failing-check.ll
; OPEN: amdgpu-isel %moved

; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 < %s | FileCheck %s

; CHECK-LABEL: offset:
; CHECK: v_add_u32_e32 v0, 0x1234, v0
define i32 @offset(i32 %base) {
  %moved = add i32 %base, 4660
  ret i32 %moved
}
