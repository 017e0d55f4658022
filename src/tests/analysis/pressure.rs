//! Our count of registers against LLVM's own, `amdgpu-print-rp`.
//!
//! `GFXSTEP_MODULES=FOLDER` holds the modules of that directory against it instead of the project's.

use gfxstep::analysis::{Kind, Liveness, RegUnit, dwords};
use gfxstep::code::Language;
use gfxstep::code::mir::{File, Flags, Function, Reg, RegOperand};
use gfxstep::query::registers::{RegisterAnalysis, compute_peaks};
use gfxstep::timeline::Snapshot;
use regex::regex;

use crate::support::samples::{ARM_ORDER, BYTE_LOOP, ONE_MORE_WAVE};
use crate::support::{EMBEDDED, TempDir, compile_default, find_llc, list_modules, open, run_llc};

/// The code in front of these is in SSA, in two-address form, scheduled, and as allocated.
const SNAPSHOTS: [&str; 4] = [
    "si-fold-operands",
    "register-coalescer",
    "si-form-memory-clauses",
    "amdgpu-rewrite-agpr-copy-mfma",
];

/// SGPRs and vector registers: before an instruction, and at it.
type Figures = [[u32; 2]; 2];

fn expected(printout: &str, function: &str) -> Vec<Figures> {
    let section =
        printout.split("\nname: ").find(|section| section.lines().next() == Some(function));
    let (mut before, mut all) = ([0; 2], Vec::new());
    for found in regex!(r"(?m)^ +(\d+) +(\d+) *(.*)$").captures_iter(section.unwrap()) {
        let pair = [1, 2].map(|group| found[group].parse().unwrap());
        if found[3].is_empty() {
            before = pair;
        } else if !found[3].contains("CFI_INSTRUCTION") {
            // A CFI directive has no figure of its own in gfxstep.
            all.push([before, pair]);
        }
    }
    all
}

fn actual(code: &Snapshot) -> Vec<Figures> {
    let registers = RegisterAnalysis::compute(code).unwrap();
    let columns = |counts: [u32; 3]| [counts[2], counts[0].max(counts[1])];
    let counted = |line| {
        Some(
            [registers.get_pressure_before(line)?, registers.get_pressure_at(line)?]
                .map(|counts| Kind::ALL.map(|kind| counts[kind])),
        )
    };
    let mut all: Vec<_> = (0..code.lines.len()).filter_map(counted).collect();
    count_phis_as_the_printer_does(code, &mut all);
    all.into_iter().map(|figures| figures.map(columns)).collect()
}

/// It takes a PHI to read its operands in its own block, unless they are ever named by their parts.
fn count_phis_as_the_printer_does(code: &Snapshot, all: &mut [[[u32; 3]; 2]]) {
    let function = Function::parse_dump(&code.lines).unwrap().0;
    let liveness = Liveness::compute(&function).unwrap();
    let accesses = &liveness.accesses;
    let operands = function.all_insts().flat_map(|inst| function[inst].regs());
    let split: Vec<_> =
        operands.filter(|operand| operand.lanes.is_some()).filter_map(RegOperand::id).collect();
    for block in function.blocks() {
        let points = accesses.points_of[block].clone();
        let phis: Vec<usize> =
            points.filter(|&point| function[accesses.insts[point]].is("PHI")).collect();
        let Some(&last) = phis.last() else { continue };
        let [_, mut live] = liveness.around(&function, last);
        for &point in phis.iter().rev() {
            let count = |live: &rustc_hash::FxHashMap<RegUnit, _>, is_flexible: bool| {
                let flexible = |holder: RegUnit| matches!(holder.register(), Reg::Virtual(reg) if function[reg].class.unwrap().takes_either_vector_bank());
                Kind::ALL.map(|kind| {
                    let own = live.iter().filter(|(holder, _)| {
                        accesses.counts_as(**holder) == Some(kind)
                            && flexible(**holder) == is_flexible
                    });
                    own.map(|(_, mask)| dwords(*mask)).sum::<u32>()
                })
            };
            let count = |live: &_| [false, true].map(|is_flexible| count(live, is_flexible));
            let mut operands = function[accesses.insts[point]].regs();
            let whole = |operand: &RegOperand| {
                Some(RegUnit::from_virtual(operand.id()?))
                    .map(|holder| (holder, accesses.whole(holder)))
            };
            let (result, parts) = whole(operands.next().unwrap()).unwrap();
            live.insert(result, parts);
            let after = count(&live);
            live.remove(&result);
            let read = operands.filter(|operand| {
                !operand.flags.has(Flags::UNDEF) && !split.contains(&operand.id().unwrap())
            });
            live.extend(read.filter_map(whole));
            let before = count(&live);
            all[point] = [
                std::array::from_fn(|kind| before[0][kind] + before[1][kind]),
                std::array::from_fn(|kind| {
                    (0..2).map(|side| before[side][kind].max(after[side][kind])).sum()
                }),
            ];
        }
    }
}

#[apply(test!)]
fn pressure_equals_llvm_22_at_every_instruction() {
    if let Some(llc) = find_llc(22) {
        assert_pressure_agrees(&llc);
    }
}

#[apply(test!)]
fn pressure_equals_the_embedded_llvm_at_every_instruction() {
    assert_pressure_agrees(EMBEDDED);
}

fn assert_pressure_agrees(llvm: &str) {
    let own = || {
        [ONE_MORE_WAVE, "src/tests/fixtures/report/mixed.ll", ARM_ORDER, BYTE_LOOP]
            .map(str::to_owned)
            .to_vec()
    };
    let files = std::env::var("GFXSTEP_MODULES")
        .map_or_else(|_| own(), |directory| list_modules(&directory));
    let (directory, mut compared, mut misses) = (TempDir::new(), 0, Vec::new());
    for file in &files {
        let module = open(file, llvm);
        let compilation = compile_default(&module);
        let cpu = format!("-mcpu={}", module.get_cpu());
        for pass in SNAPSHOTS {
            let stopped =
                run_llc(llvm, &[&cpu, &format!("-stop-before={pass}"), file]).expect_status(0);
            // Wave32 code does not read back as it is printed.
            let readable =
                regex!(r"(implicit(-def)?( \w+)* \$vcc)_lo").replace_all(&stopped.stdout, "$1");
            let mir = directory.write("stopped.mir", &*readable);
            let printout =
                run_llc(llvm, &[&cpu, "-run-pass=amdgpu-print-rp", &mir]).expect_status(0).stderr;
            for function in &module.functions {
                let (timeline, expected) =
                    (compilation.get_timeline(function).unwrap(), expected(&printout, function));
                let mut actual =
                    actual(&timeline.find_entry(module.find_pass(pass).unwrap()).unwrap().before);
                // A compile that stops early never learns which registers its callees keep.
                if actual.len() != expected.len() {
                    actual = self::actual(&Snapshot::from_text(
                        Language::Mir,
                        File::new(&*readable).function(function).unwrap(),
                    ));
                }
                if pass == SNAPSHOTS[0] {
                    let each = timeline.entries.iter().map(|entry| {
                        RegisterAnalysis::compute(&entry.after)
                            .map(|registers| registers.get_peaks())
                    });
                    let along = compute_peaks(&compilation, &timeline)
                        .unwrap()
                        .into_iter()
                        .map(|peaks| peaks.map(|peak| peak.counts));
                    assert_eq!(
                        along.collect::<Vec<_>>(),
                        each.collect::<Vec<_>>(),
                        "{file} @{function}"
                    );
                }
                // By then the SGPRs are physical. We go on counting them, and LLVM does not.
                if pass == SNAPSHOTS[3] {
                    actual.iter_mut().flatten().for_each(|columns| columns[0] = 0);
                }
                assert_eq!(actual.len(), expected.len(), "{file} @{function} before {pass}");
                compared += actual.len();
                let differing = actual
                    .iter()
                    .zip(&expected)
                    .enumerate()
                    .filter(|(_, (actual, expected))| actual != expected);
                misses.extend(differing.map(|(index, pair)| {
                    format!("{file} @{function} before {pass}, instruction {index}: {pair:?}")
                }));
            }
        }
    }
    println!("{} of {compared} instructions differ, in {} modules", misses.len(), files.len());
    assert!(misses.is_empty() && compared > 500, "{:#?}", &misses[..misses.len().min(12)]);
}

#[apply(test!)]
fn physical_registers_are_counted_by_what_is_live_and_not_by_their_numbers() {
    let lines = [
        "bb.0:",
        "  successors: %bb.1",
        "  liveins: $vgpr9, $sgpr4_sgpr5",
        "  renamable $vgpr40_vgpr41 = GLOBAL_LOAD_DWORDX2_SADDR $sgpr4_sgpr5, $vgpr9, 0, 0, implicit $exec",
        "bb.1:",
        "  renamable $vgpr41 = V_ADD_U32_e32 $vgpr40, $vgpr41, implicit $exec",
        "  S_ENDPGM 0, implicit $vgpr41_vgpr42",
    ];
    let code = Snapshot { language: Language::Mir, lines: lines.map(Into::into).into() };
    let registers = RegisterAnalysis::compute(&code).unwrap();
    let at = |line, kind| registers.get_pressure_at(line).unwrap()[kind];
    assert_eq!(
        [at(3, Kind::Vgpr), at(3, Kind::Sgpr), at(5, Kind::Vgpr), at(6, Kind::Vgpr)],
        [2, 2, 2, 1]
    );
}
