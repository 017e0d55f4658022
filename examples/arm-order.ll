; Why does the order of an if and its else cost registers here?
; %decay runs first, so the old weights stay live beside the new ones until %hold has
; had its turn. LLVM 22 hoists %hold's values; PR 139605 would have run %hold first.
;   gfxstep trace examples/arm-order.ll --pass structurize --rule structurize.hoist=off
; OPEN: structurize arm-order

target triple = "amdgcn-amd-amdhsa"

%layer = type { <4 x float>, <4 x float>, <4 x float> }

define void @hold_or_decay(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 inreg %epoch) #0 {
entry:
  %layer = load %layer, ptr addrspace(1) %in, align 16
  %frozen = icmp ult i32 %epoch, 10
  br i1 %frozen, label %hold, label %decay

hold:
  %q.held = extractvalue %layer %layer, 0
  %k.held = extractvalue %layer %layer, 1
  %v.held = extractvalue %layer %layer, 2
  br label %write

decay:
  %q.old = extractvalue %layer %layer, 0
  %k.old = extractvalue %layer %layer, 1
  %v.old = extractvalue %layer %layer, 2
  %q.less = fmul <4 x float> %q.old, <float 0.5, float 0.5, float 0.5, float 0.5>
  %k.less = fmul <4 x float> %k.old, <float 0.5, float 0.5, float 0.5, float 0.5>
  %v.less = fmul <4 x float> %v.old, <float 0.5, float 0.5, float 0.5, float 0.5>
  br label %write

write:
  %q = phi <4 x float> [ %q.held, %hold ], [ %q.less, %decay ]
  %k = phi <4 x float> [ %k.held, %hold ], [ %k.less, %decay ]
  %v = phi <4 x float> [ %v.held, %hold ], [ %v.less, %decay ]
  store volatile <4 x float> %q, ptr addrspace(1) %out, align 16
  store volatile <4 x float> %k, ptr addrspace(1) %out, align 16
  store volatile <4 x float> %v, ptr addrspace(1) %out, align 16
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx1030" }
