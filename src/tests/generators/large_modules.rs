//! Large modules shaped like compiled kernels: divergent loops that carry a vector of bytes.

use std::fmt::Write;

const HEADER: &str = "target triple = \"amdgcn-amd-amdhsa\"\n\n";
const FOOTER: &str = "attributes #0 = { nounwind \"target-cpu\"=\"gfx90a\" }\n";

/// `kernels` kernels called `k0`, `k1`, ..., each of `loops` loops that hash for `rounds` rounds.
pub fn module(kernels: usize, loops: usize, rounds: usize) -> String {
    let kernels = (0..kernels).map(|index| kernel(index, loops, rounds));
    std::iter::once(HEADER.to_owned()).chain(kernels).chain([FOOTER.to_owned()]).collect()
}

fn kernel(index: usize, loops: usize, rounds: usize) -> String {
    let mut text = format!(
        "define amdgpu_kernel void @k{index}(ptr addrspace(1) %in, ptr addrspace(1) %out) #0 {{
done0:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = getelementptr i32, ptr addrspace(1) %in, i32 %lane
  %bytes0 = load <4 x i8>, ptr addrspace(1) %first
  %hash0 = add i32 %lane, {index}
"
    );
    for number in 1..=loops {
        text += &byte_loop(number, index * loops + number, rounds);
    }
    text + &format!("  store i32 %hash{loops}, ptr addrspace(1) %out\n  ret void\n}}\n\n")
}

/// Loop `n`, which lanes skip, continue and leave each in their own time.
fn byte_loop(n: usize, salt: usize, rounds: usize) -> String {
    let before = n - 1;
    let blend = ["umax", "uadd.sat", "umin", "usub.sat"][salt % 4];
    let mut hashing = String::new();
    for round in 0..rounds {
        let (was, is) = (format!("%h{n}.{round}"), format!("%h{n}.{}", round + 1));
        let _ = write!(
            hashing,
            "  {is}.up = shl i32 {was}, {}\n  {is}.sum = add i32 {is}.up, %word{n}\n  \
             {is}.down = lshr i32 {was}, {}\n  {is} = xor i32 {is}.sum, {is}.down\n",
            round % 11 + 2,
            round % 5 + 13,
        );
    }
    format!(
        "  %count{n}.at = getelementptr i32, ptr addrspace(1) %first, i32 {salt}
  %count{n} = load i32, ptr addrspace(1) %count{n}.at
  %any{n} = icmp sgt i32 %count{n}, 0
  br i1 %any{n}, label %head{n}, label %done{n}

head{n}:
  %i{n} = phi i32 [ 0, %done{before} ], [ %next{n}, %latch{n} ]
  %acc{n} = phi <4 x i8> [ %bytes{before}, %done{before} ], [ %kept{n}, %latch{n} ]
  %h{n}.0 = phi i32 [ %hash{before}, %done{before} ], [ %hkept{n}, %latch{n} ]
  %offset{n} = mul i32 %i{n}, {stride}
  %at{n} = getelementptr i32, ptr addrspace(1) %first, i32 %offset{n}
  %item{n} = load <4 x i8>, ptr addrspace(1) %at{n}
  %tag{n} = extractelement <4 x i8> %item{n}, i32 2
  %skip{n} = icmp eq i8 %tag{n}, {tag}
  br i1 %skip{n}, label %latch{n}, label %test{n}

test{n}:
  %level{n} = extractelement <4 x i8> %item{n}, i32 1
  %stop{n} = icmp slt i8 %level{n}, -{tag}
  br i1 %stop{n}, label %done{n}, label %work{n}

work{n}:
  %mixed{n} = call <4 x i8> @llvm.{blend}.v4i8(<4 x i8> %acc{n}, <4 x i8> %item{n})
  %word{n} = bitcast <4 x i8> %item{n} to i32
{hashing}  br label %latch{n}

latch{n}:
  %kept{n} = phi <4 x i8> [ %acc{n}, %head{n} ], [ %mixed{n}, %work{n} ]
  %hkept{n} = phi i32 [ %h{n}.0, %head{n} ], [ %h{n}.{rounds}, %work{n} ]
  %next{n} = add nuw i32 %i{n}, 1
  %again{n} = icmp slt i32 %next{n}, %count{n}
  br i1 %again{n}, label %head{n}, label %done{n}

done{n}:
  %bytes{n} = phi <4 x i8> [ %bytes{before}, %done{before} ], [ %acc{n}, %test{n} ], [ %kept{n}, %latch{n} ]
  %hash{n} = phi i32 [ %hash{before}, %done{before} ], [ %h{n}.0, %test{n} ], [ %hkept{n}, %latch{n} ]
  %index{n} = add i32 %lane, {place}
  %slot{n} = getelementptr i32, ptr addrspace(1) %out, i32 %index{n}
  store <4 x i8> %bytes{n}, ptr addrspace(1) %slot{n}
",
        stride = salt + 2,
        tag = salt % 100 + 1,
        place = salt * 1024,
    )
}

/// A chain of PHIs that starts with a constant. LiveRegOptimizer walks it again from each of them
/// and gives up each time, so 300 links take over two million steps.
pub fn abandoned_chain(links: usize) -> String {
    let mut text = format!(
        "{HEADER}define amdgpu_kernel void @chain(ptr addrspace(1) %in, i1 %go) #0 {{
joined0:
  %bytes0 = load <4 x i8>, ptr addrspace(1) %in
"
    );
    for n in 1..=links {
        let (last, other) = (n - 1, format!("%loaded{n}"));
        let other = if n == 1 { "<i8 1, i8 1, i8 1, i8 1>" } else { &other };
        let _ = write!(
            text,
            "  br i1 %go, label %load{n}, label %joined{n}
load{n}:
  %loaded{n} = load volatile <4 x i8>, ptr addrspace(1) %in
  br label %joined{n}
joined{n}:
  %bytes{n} = phi <4 x i8> [ %bytes{last}, %joined{last} ], [ {other}, %load{n} ]
"
        );
    }
    format!("{text}  store <4 x i8> %bytes{links}, ptr addrspace(1) %in\n  ret void\n}}\n{FOOTER}")
}
