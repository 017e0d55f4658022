//! A verdict on MIR covers the whole document.

use gfxstep::code::{ir, mir};
use gfxstep::steppers::{Code, stepper};

use crate::steppers::support::{self as stepping, assert_matches};
use crate::support::{list_llvms, run_llc};

const FILE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/fixtures/fold/whole-document.mir");

/// A piece of LLVM's output, what is put in its place, and what the difference then shows.
const MUTATIONS: [(&str, &str, &str); 18] = [
    ("liveins: $vgpr0, $sgpr4", "liveins: $vgpr0", "$sgpr4"),
    ("0x60000000", "0x50000000", "0x60000000"),
    ("(align 8)", "(align 16)", "align 8"),
    ("reg: '$vgpr0'", "reg: '$vgpr1'", "liveins"),
    ("virtual-reg: '%0'", "virtual-reg: '%4'", "liveins"),
    ("'$vgpr7'", "''", "%0"),
    ("preferred-register: '%2'", "preferred-register: '%1'", "%1"),
    ("size: 48", "size: 52", "stack"),
    ("offset: 24", "offset: 28", "fixedStack"),
    ("maxAlignment:    16", "maxAlignment:    32", "frameInfo"),
    ("i32 77", "i32 78", "constants"),
    ("'%bb.2', '%bb.1'", "'%bb.1', '%bb.2'", "jumpTable"),
    ("ldsSize:         64", "ldsSize:         0", "machineFunctionInfo"),
    ("ieee:            false", "ieee:            true", "ieee"),
    ("tracksRegLiveness: true", "tracksRegLiveness: false", "tracksRegLiveness"),
    ("failedISel:      false\n", "", "failedISel"),
    ("    }\n    S_NOP 2\n", "      S_NOP 2\n    }\n", "bb.1"),
    ("(load (s32)", "(volatile load (s32)", "volatile"),
];

#[apply(test!)]
fn mutating_any_part_of_llvms_output_is_a_difference() {
    let fold = stepper("fold").unwrap();
    for (release, llc) in list_llvms() {
        assert_eq!(assert_matches(FILE, "fold", &format!("--mcpu gfx900 --llvm {llc}")), 1);
        let target = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-run-pass=si-fold-operands"];
        let printed = run_llc(&llc, &[&target[..], &[FILE]].concat()).expect_status(0);
        let file = mir::File::new(printed.stdout);
        let real = file.function("f").unwrap();
        let expected = Code { text: real, module: &ir::Module::new(file.ir()) };
        let difference =
            |text: &str| stepping::difference(fold, Code { text, ..expected }, expected);
        let module = &ir::Module::new(file.ir().replace("define void", "define amdgpu_gfx void"));
        let found = stepping::difference(fold, Code { module, ..expected }, expected);
        assert!(found.unwrap().contains("amdgpu_gfx"));
        for (old, new, shown) in MUTATIONS {
            let found = difference(&real.replacen(old, new, 1));
            assert!(
                found.as_ref().is_some_and(|found| found.contains(shown)),
                "{release}, {old}: {found:?}"
            );
        }
        let renamed = real.replace("%2", "%92").replace("id: 2,", "id: 92,");
        assert_eq!(difference(&renamed.replace("$vgpr0, $sgpr4", "$sgpr4, $vgpr0")), None);
    }
}
