; Why does LLVM 22 pack these sixteen bytes for the branch, when LLVM 21 did not?
; %codes reaches a store only through %last, which is in its own block. Up to 21
; the same-block filter skipped that user; since PR 160909 it looks through it.
;   gfxstep trace examples/same-block-user.ll --pass lro --rule lro.same-block-filter=def
; OPEN: lro same-block %last

target triple = "amdgcn-amd-amdhsa"

define void @unmask(ptr addrspace(1) %in, ptr addrspace(1) %keys, ptr addrspace(1) %log) #0 {
entry:
  %codes = load <16 x i8>, ptr addrspace(1) %in, align 16
  %last = extractelement <16 x i8> %codes, i32 15
  %masked = icmp ne i8 %last, 0
  br i1 %masked, label %decode, label %done

decode:
  store i8 %last, ptr addrspace(1) %log, align 1
  %key = load <16 x i8>, ptr addrspace(1) %keys, align 16
  %plain = and <16 x i8> %codes, %key
  store <16 x i8> %plain, ptr addrspace(1) %in, align 16
  br label %done

done:
  ret void
}

attributes #0 = { nounwind "target-cpu"="gfx90a" }
