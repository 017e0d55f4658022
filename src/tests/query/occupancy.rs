//! What limits random kernels and what must go, against compiles of those kernels with that much gone.
//!
//! `GFXSTEP_KERNELS=N` takes N kernels for every GPU and release, where the test takes a sample.

use std::fmt::Write;

use gfxstep::cancel::CancellationToken;
use gfxstep::compile::{Driver, Request, open_module};
use gfxstep::query::occupancy::{Caveat, Limit, Occupancy, compute_occupancies};
use regex::regex;

use crate::support::{TempDir, compile_default, list_llvms, request, run_llc};

/// With their features, and the first release that knows each.
const GPUS: [(&str, &str, u32); 13] = [
    ("gfx803", "", 19),
    ("gfx900", "", 19),
    ("gfx908", "", 19),
    ("gfx90a", "", 19),
    ("gfx942", "", 19),
    ("gfx950", "", 20),
    ("gfx1010", "", 19),
    ("gfx1030", "", 19),
    ("gfx1030", "+wavefrontsize64", 19),
    ("gfx1102", "", 19),
    ("gfx1100", "", 19),
    ("gfx1100", "+wavefrontsize64", 19),
    ("gfx1201", "", 19),
];

#[derive(Clone, Debug)]
struct Kernel {
    /// VGPRs, AGPRs, SGPRs and bytes of LDS.
    needs: [u32; 4],
    attributes: String,
}

fn random_kernel(random: &mut fastrand::Rng, has_agprs: bool) -> Kernel {
    let vgprs = if random.bool() { random.u32(4..=64) } else { random.u32(4..=256) };
    let mut sometimes =
        |chance: u32, most: u32| if random.u32(..chance) == 0 { random.u32(1..=most) } else { 0 };
    let needs = [
        vgprs,
        u32::from(has_agprs) * sometimes(2, 160),
        30 + sometimes(1, 70),
        sometimes(2, 40_000),
    ];
    let size = random
        .choice(["64,64", "1,128", "256,256", "1,256", "1,320", "768,768", "1,1024"])
        .unwrap();
    let mut attributes = format!("\"amdgpu-flat-work-group-size\"=\"{size}\"");
    if random.u32(..5) == 0 {
        let least = random.u32(1..=5);
        write!(attributes, " \"amdgpu-waves-per-eu\"=\"{least},{}\"", least + random.u32(..3))
            .unwrap();
    }
    Kernel { needs, attributes }
}

fn module(kernels: &[Kernel]) -> String {
    let mut text = String::from("target triple = \"amdgcn-amd-amdhsa\"\n");
    for (index, Kernel { needs: [vgprs, agprs, sgprs, lds], attributes }) in
        kernels.iter().enumerate()
    {
        let claimed =
            [('v', vgprs), ('a', agprs), ('s', sgprs)].into_iter().filter(|(_, count)| **count > 0);
        let clobbers: Vec<_> =
            claimed.map(|(bank, count)| format!("~{{{bank}{}}}", count - 1)).collect();
        writeln!(text, "@lds{index} = addrspace(3) global [{lds} x i8] poison, align 1").unwrap();
        writeln!(text, "define amdgpu_kernel void @k{index}() {attributes} {{").unwrap();
        if *lds > 0 {
            writeln!(text, "  store volatile i8 0, ptr addrspace(3) @lds{index}, align 1").unwrap();
        }
        writeln!(
            text,
            "  call void asm sideeffect \"\", \"{}\"()\n  ret void\n}}",
            clobbers.join(",")
        )
        .unwrap();
    }
    text
}

/// The kernel with all that must go taken away, and then once for each amount with one less of it.
fn variants(kernel: &Kernel, found: &Occupancy) -> Vec<(Kernel, bool)> {
    let next = found.next_wave;
    let amounts = [next.vgprs, next.agprs, next.sgprs, next.lds_bytes];
    let less = |spared: Option<usize>| {
        let gone = |need: usize| {
            amounts[need].map_or(0, |amount| amount - u32::from(spared == Some(need)))
        };
        Kernel {
            needs: std::array::from_fn(|need| kernel.needs[need] - gone(need)),
            ..kernel.clone()
        }
    };
    let too_little =
        (0..4).filter(|&need| amounts[need].is_some()).map(|need| (less(Some(need)), false));
    let is_stuck =
        found.limited_by.iter().any(|limit| matches!(limit, Limit::Workgroup | Limit::Attribute));
    // Whatever limits the waves comes with a remedy or is stuck; with nothing left, it must stay so.
    let bare =
        Kernel { needs: [1, 0, 1, if is_stuck { kernel.needs[3] } else { 0 }], ..kernel.clone() };
    let enough = if next.waves.is_some() { (less(None), true) } else { (bare, false) };
    too_little.chain([enough]).collect()
}

#[apply(test!)]
fn taking_away_what_must_go_gives_more_waves_and_one_less_does_not() {
    let asked = std::env::var("GFXSTEP_KERNELS").ok().map(|count| count.parse().unwrap());
    let (directory, mut random) = (TempDir::new(), fastrand::Rng::with_seed(14));
    let (mut total, mut remedies, mut misses) = (0, 0, Vec::new());
    for (release, llc) in list_llvms() {
        let known = GPUS.iter().enumerate().filter(|(_, (.., first))| *first <= release);
        for (_, (cpu, features, _)) in known
            .filter(|(index, _)| asked.is_some() || (index + release as usize).is_multiple_of(4))
        {
            let has_agprs = ["gfx908", "gfx90a", "gfx942", "gfx950"].contains(cpu);
            let kernels: Vec<Kernel> =
                (0..asked.unwrap_or(3)).map(|_| random_kernel(&mut random, has_agprs)).collect();
            let waves_of = |kernels: &[Kernel]| -> Vec<u32> {
                let file = directory.write("real.ll", module(kernels));
                let compiled =
                    run_llc(&llc, &[file, format!("-mcpu={cpu}"), format!("-mattr={features}")]);
                let compiled = compiled.expect_status(0).stdout;
                regex!(r"; Occupancy: (\d+)")
                    .captures_iter(&compiled)
                    .map(|captures| captures[1].parse().unwrap())
                    .collect()
            };
            let target = Request {
                cpu: Some((*cpu).into()),
                features: Some((*features).into()),
                ..request(&directory.write("k.ll", module(&kernels)), &llc)
            };
            let opened =
                open_module(&Driver::default(), &target, &CancellationToken::default()).unwrap();
            let compilation = compile_default(&opened);
            let code: Vec<_> = opened
                .functions
                .iter()
                .map(|function| compilation.get_function_assembly(function).unwrap())
                .collect();
            let costs: Vec<_> =
                code.iter().map(|assembly| (assembly.name.as_str(), &assembly.resources)).collect();
            let found: Vec<Occupancy> =
                compute_occupancies(&compilation, &costs).unwrap().into_iter().flatten().collect();
            assert_eq!(
                found.iter().map(|occupancy| occupancy.waves).collect::<Vec<_>>(),
                waves_of(&kernels)
            );

            let tried = kernels.iter().zip(&found).flat_map(|(kernel, found)| {
                variants(kernel, found).into_iter().map(move |variant| (variant, kernel, found))
            });
            let tried: Vec<_> = tried.collect();
            let results = waves_of(
                &tried.iter().map(|((variant, _), ..)| variant.clone()).collect::<Vec<_>>(),
            );
            assert_eq!(results.len(), tried.len());
            for (((variant, is_enough), kernel, found), waves) in tried.into_iter().zip(results) {
                let expected = if is_enough { found.next_wave.waves } else { Some(found.waves) };
                if Some(waves) != expected
                    || found.caveats.iter().any(|caveat| matches!(caveat, Caveat::ProbeMismatch(_)))
                {
                    misses.push(format!(
                        "LLVM {release} {cpu} {features}: {kernel:?}: {} {:?}; {:?} has {waves}",
                        found, found.caveats, variant.needs
                    ));
                }
            }
            total += kernels.len();
            remedies +=
                found.iter().filter(|occupancy| occupancy.next_wave.waves.is_some()).count();
        }
    }
    println!(
        "{} misses in {total} kernels, of which {remedies} have an amount that must go",
        misses.len()
    );
    assert!(misses.is_empty() && remedies * 2 >= total, "{:#?}", &misses[..misses.len().min(14)]);
}
