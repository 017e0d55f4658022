; Why does this nest of loops make LLVM 19 and 20 produce a PHI with an entry missing?
; The root %next is abandoned at the constant input of %seed, but its marks stayed in
; a Visited set that all roots shared, until PR 147522. The last step tells the story:
;   gfxstep trace examples/abandoned-root.ll --pass lro --rule lro.visited=shared
; OPEN: lro phi-input

target triple = "amdgcn-amd-amdhsa"

define void @refill(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %limit) #0 {
entry:
  br label %outer

outer:
  %seed = phi <4 x i8> [ <i8 1, i8 2, i8 3, i8 4>, %entry ], [ %next, %reload ]
  %fresh = load volatile <4 x i8>, ptr addrspace(1) %in, align 4
  %ticket = load volatile i32, ptr addrspace(1) %in, align 4
  %busy = icmp ult i32 %ticket, %limit
  br i1 %busy, label %inner, label %reload

inner:
  %held = phi <4 x i8> [ %seed, %outer ], [ %kept, %poll ]
  store volatile <4 x i8> %held, ptr addrspace(1) %out, align 4
  %state = load volatile i32, ptr addrspace(1) %in, align 4
  %stale = icmp eq i32 %state, 0
  br i1 %stale, label %clear, label %poll

clear:
  store volatile i32 0, ptr addrspace(1) %out, align 4
  br label %poll

poll:
  %kept = phi <4 x i8> [ %held, %inner ], [ zeroinitializer, %clear ]
  %wait = icmp ult i32 %state, %limit
  br i1 %wait, label %inner, label %reload

reload:
  %next = phi <4 x i8> [ %fresh, %outer ], [ zeroinitializer, %poll ]
  %more = icmp ne i32 %ticket, 0
  br i1 %more, label %outer, label %done

done:
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
