//! The wait-count stepper against real LLVM.

use std::fmt::Write;
use std::process::Command;

use crate::generators::memory::{global_dma_loops, memory_loops};
use crate::steppers::support::{
    assert_matches, differs_from_llvm, find_decision_id, run_on_pass, steps, warnings,
};
use crate::support::samples::WAIT_COUNTS;
use crate::support::{
    EMBEDDED, TempDir, assert_text_snapshot, gfxstep, list_llvms, phrases, require_llc,
    require_tool, run,
};

const WRITEBACK: &str = "src/tests/fixtures/waits/writeback.ll";
const GFX942: &str = "src/tests/fixtures/waits/gfx942.mir";
const GFX1200: &str = "src/tests/fixtures/waits/gfx1200.mir";
const LATE_SCRATCH_STORE: &str = "src/tests/fixtures/waits/late-scratch-store.mir";

/// A kernel that fills nine LDS arrays by DMA, and reads one.
fn format_nine_tile_kernel(read: u32) -> String {
    let (mut globals, mut loads) = (String::new(), String::new());
    for tile in 0..9 {
        writeln!(globals, "@tile{tile} = internal addrspace(3) global [16 x float] poison")
            .unwrap();
        writeln!(loads, "call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %p, ptr addrspace(3) @tile{tile}, i32 4, i32 0, i32 0)").unwrap();
    }
    format!(
        "{globals}define amdgpu_kernel void @f(ptr addrspace(1) %p) \"target-cpu\"=\"gfx90a\" {{\n{loads}\
         %x = load float, ptr addrspace(3) @tile{read}\nstore float %x, ptr addrspace(1) %p\nret void\n}}\n"
    )
}

#[apply(test!)]
fn random_loops_and_graphics_match_every_release() {
    let directory = TempDir::new();
    for (release, llc) in list_llvms() {
        // LLVM 19 crashes on global DMA, and carries state from one function to the next.
        let count = if release == 19 { 1 } else { 4 };
        let global = (release > 19).then(|| global_dma_loops(release.into(), count));
        for module in (0..4).map(|seed| memory_loops(seed, count)).chain(global) {
            assert_matches(
                &directory.write("random.ll", module),
                "waits",
                &format!("--llvm {llc}"),
            );
        }
        let cpu = ["gfx600", "gfx1030", "gfx1150", "gfx1201"][release as usize % 4];
        assert_matches(
            "src/tests/fixtures/pipeline/graphics.ll",
            "waits",
            &format!("--llvm {llc} --mcpu {cpu}"),
        );
    }
}

#[apply(test!)]
fn a_flush_that_19_keeps_from_an_earlier_function_is_unchecked() {
    let (old, new) = (require_llc(19), require_llc(20));
    let directory = TempDir::new();
    // Half of them flush.
    let function = |index: usize| {
        let read = ["%id", "%early"][index.count_ones() as usize % 2];
        format!(
            "define amdgpu_kernel void @f{index}(ptr addrspace(1) %p, i32 %n) \"target-cpu\"=\"gfx90a\" {{\nentry:\n\
             %id = call i32 @llvm.amdgcn.workitem.id.x()\n%own = getelementptr i32, ptr addrspace(1) %p, i32 %id\n\
             %early = load i32, ptr addrspace(1) %own\nbr label %loop\nloop:\n\
             %i = phi i32 [ 0, %entry ], [ %j, %loop ]\n%x = xor i32 {read}, %i\n\
             %at = getelementptr i32, ptr addrspace(1) %own, i32 %i\nstore i32 %x, ptr addrspace(1) %at\n\
             %j = add i32 %i, 1\n%c = icmp slt i32 %j, %n\nbr i1 %c, label %loop, label %exit\nexit:\nret void\n}}\n"
        )
    };
    // The allocator picks which blocks share an address, so modules grow until two do. An option
    // that only llc knows keeps the compile out of the worker, whose heap has another layout.
    let leaky = (24..48).find_map(|count| {
        let file = directory.write("loops.ll", (0..count).map(function).collect::<String>());
        let rows = run_on_pass(
            "check",
            &file,
            "waits",
            &format!("--json --llvm {old} -- -time-compilations=1"),
        )
        .expect_status(0);
        rows.json().into_iter().find(|row| row["verdict"] != "match").map(|row| (file, row))
    });
    let (file, row) = leaky.unwrap();
    assert_eq!(row["verdict"], "unchecked");
    assert!(row["detail"].as_str().unwrap().contains("PR 110650"), "{row}");
    assert_matches(&file, "waits", &format!("--llvm {new}"));

    // So is one from a callee, which is extracted with its caller.
    let caller = |index: usize| {
        let call = index.checked_sub(1).map_or(String::new(), |callee| {
            format!("call void @f{callee}(ptr addrspace(1) %p, i32 %n)\n")
        });
        function(index).replace("amdgpu_kernel ", "").replace("ret void", &(call + "ret void"))
    };
    // Whether LLVM leaks here depends on its heap layout, so either verdict is right.
    for count in (8..32).step_by(4) {
        let file = directory.write("calls.ll", (0..count).map(caller).collect::<String>());
        let verdicts =
            run_on_pass("check", &file, "waits", &format!("--json --llvm {old}")).field("verdict");
        assert!(
            verdicts.iter().all(|verdict| verdict == "match" || verdict == "unchecked"),
            "{verdicts:?}"
        );
    }

    // A difference that the function has when alone too is not excused.
    let two = directory.write("two.ll", function(0) + &function(1));
    let options = format!("--json --llvm {old} --rules-of 20 --mcpu gfx1100");
    assert_eq!(run_on_pass("check", &two, "waits", &options).field("verdict"), ["differs"; 2]);
}

#[apply(test!)]
fn a_read_beside_a_dma_load_of_its_own_array_waits_for_all_loads_up_to_20() {
    let directory = TempDir::new();
    let load = |to: &str| {
        format!(
            "call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %from, ptr addrspace(3) {to}, i32 4, i32 0, i32 0, i32 0, i32 0)"
        )
    };
    let text = format!(
        "@a = internal addrspace(3) global [64 x i32] poison\n@b = internal addrspace(3) global [64 x i32] poison\n\
         define amdgpu_kernel void @f(ptr addrspace(8) %from, ptr addrspace(1) %out) \"target-cpu\"=\"gfx90a\" {{\n{}\n{}\n\
         call void @llvm.amdgcn.sched.barrier(i32 0)\n\
         %x = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @a, i32 8)\n\
         store i32 %x, ptr addrspace(1) %out\nret void\n}}\n",
        load("@a"),
        load("@b")
    );
    let file = directory.write("beside.ll", text);
    for (release, llc) in list_llvms() {
        let steps = steps(&file, "waits", &format!("--llvm {llc}"));
        assert_eq!(steps[0]["verdict"], "match", "{release}");
        let falls_back = steps
            .iter()
            .any(|step| step["text"].to_string().contains(phrases::WAITS_FOR_ALL_DMA_LOADS));
        assert_eq!(falls_back, release <= 20, "{release}");
    }
}

#[apply(test!)]
fn debug_info_keeps_a_preheader_from_flushing_up_to_21() {
    let directory = TempDir::new();
    let file = directory.write(
        "debug.mir",
        "---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    \
         $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec\n  bb.1:\n    \
         $vgpr3 = V_MOV_B32_e32 $vgpr2, implicit $exec\n    \
         $vgpr4 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0, implicit $exec\n    DBG_VALUE $vgpr4\n    \
         S_CBRANCH_SCC1 %bb.1, implicit $scc\n  bb.2:\n    S_ENDPGM 0\n...\n",
    );
    for (release, llc) in list_llvms() {
        let steps = steps(&file, "waits", &format!("--llvm {llc} --mode isolated"));
        assert_eq!(steps[0]["verdict"], "match", "{release}");
        let is_named = steps.iter().any(|step| step["text"].to_string().contains("PR 160818"));
        assert_eq!(is_named, release <= 21, "{release}");
    }
}

#[apply(test!)]
fn a_wait_takes_the_location_of_an_instruction_with_no_operands() {
    let opt = require_tool("opt", 19);
    let directory = TempDir::new();
    let plain = directory.write(
        "barrier.ll",
        "define amdgpu_kernel void @f(ptr addrspace(3) %p) \"target-cpu\"=\"gfx1100\" {\n\
         store i32 1, ptr addrspace(3) %p\ncall void @llvm.amdgcn.s.barrier()\nret void\n}\n",
    );
    let located = run(Command::new(opt).args(["-passes=debugify", "-S", &plain])).expect_status(0);
    let file = directory.write("located.ll", located.stdout);
    for (_, llc) in list_llvms() {
        assert_eq!(assert_matches(&file, "waits", &format!("--llvm {llc}")), 1);
    }
}

#[apply(test!)]
fn what_is_not_followed_is_unchecked() {
    for options in ["--mattr +precise-memory", "-- -amdgpu-waitcnt-forcezero"] {
        let checked = run_on_pass(
            "check",
            WAIT_COUNTS,
            "waits",
            &format!("--json --llvm embedded {options}"),
        );
        assert_eq!(checked.field("verdict"), ["unchecked"], "{options}");
    }
    let directory = TempDir::new();
    let dynamic = "---\nname: f\nmachineFunctionInfo:\n  dynamicVGPRBlockSize: 16\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n";
    let options = format!("--json --llvm {EMBEDDED} --mode isolated --mcpu gfx1200");
    let checked = run_on_pass("check", &directory.write("dynamic.mir", dynamic), "waits", &options);
    assert_eq!(checked.field("verdict"), ["unchecked"]);
}

#[apply(test!)]
fn a_gpu_that_is_newer_than_the_steppers_is_named_beside_the_verdict() {
    let on = |command, cpu| {
        run_on_pass(command, WAIT_COUNTS, "lro", &format!("--llvm {EMBEDDED} --mcpu {cpu}")).stdout
    };
    for command in ["check", "trace"] {
        assert!(on(command, "gfx1250").contains(phrases::GPU_NEWER_THAN_STEPPER), "{command}");
        assert!(!on(command, "gfx1201").contains(phrases::GPU_NEWER_THAN_STEPPER), "{command}");
    }
}

#[apply(test!)]
fn the_ninth_dma_load_is_lost_on_21_alone() {
    let (old, new) = (require_llc(21), require_llc(22));
    let directory = TempDir::new();
    let [eighth, ninth] =
        [7, 8].map(|tile| directory.write(&format!("{tile}.ll"), format_nine_tile_kernel(tile)));
    let lost = warnings(&ninth, "waits", &format!("--llvm {old}"));
    assert_text_snapshot("ninth-dma-load", lost.join("\n"));
    assert_eq!(warnings(&eighth, "waits", &format!("--llvm {old}")), [""; 0]);
    assert_eq!(warnings(&ninth, "waits", &format!("--llvm {new}")), [""; 0]);
    assert!(differs_from_llvm(
        &ninth,
        "waits",
        &format!("--llvm {new} --rule waits.dma-slots=eight")
    ));
}

#[apply(test!)]
fn a_fence_that_loses_its_wait_to_the_back_edge_has_a_warning() {
    let directory = TempDir::new();
    let kernel = |body: &str| {
        let text = format!(
            "define amdgpu_kernel void @f(ptr addrspace(3) %p, i32 %n) \"target-cpu\"=\"gfx90a\" {{\nentry:\nbr label %loop\nloop:\n\
             %i = phi i32 [ %n, %entry ], [ %j, %loop ]\n{body}\n%j = add i32 %i, 1\n%c = icmp slt i32 %j, 9\n\
             br i1 %c, label %loop, label %exit\nexit:\nret void\n}}\n"
        );
        warnings(&directory.write("loop.ll", text), "waits", &format!("--llvm {EMBEDDED}")).len()
    };
    let fence = "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()";
    let store = "store i32 %i, ptr addrspace(3) %p";
    assert_eq!(
        (kernel(&format!("{fence}\n{store}")), kernel(&format!("{store}\n{fence}"))),
        (1, 0)
    );
}

#[apply(test!)]
fn a_flipped_flush_moves_the_wait_into_the_loop() {
    let id = find_decision_id(
        &steps(WAIT_COUNTS, "waits", &format!("--llvm {EMBEDDED}")),
        "flush",
        "$vgpr2",
    );
    let waits_in_loop = |flip: &[&str]| {
        let assembly =
            gfxstep(&[&["emit", WAIT_COUNTS, "--asm", "--llvm", EMBEDDED], flip].concat())
                .expect_status(0)
                .stdout;
        assembly.split_once(".LBB0_1:").unwrap().1.matches("s_waitcnt").count()
    };
    assert_eq!(waits_in_loop(&[]), 0);
    assert!(waits_in_loop(&["--flip", &id]) > 0);
}

#[apply(test!)]
fn the_dropped_wait_after_an_l2_writeback_has_a_warning_up_to_22() {
    for (release, llvm) in list_llvms() {
        let found = warnings(WRITEBACK, "waits", &format!("--llvm {llvm}"));
        assert_eq!(found.len(), usize::from(release <= 22), "{release}: {found:?}");
        assert!(found.iter().all(|warning| warning.contains("BUFFER_WBL2")), "{found:?}");
    }
    let options = format!("--llvm {EMBEDDED} --rule waits.count-writeback=off");
    let trace = run_on_pass("trace", WRITEBACK, "waits", &options).expect_status(0).stdout;
    assert!(
        trace
            .lines()
            .any(|line| line.contains(phrases::WRONG_CODE_WARNING) && line.contains("BUFFER_WBL2")),
        "{trace}"
    );
}

#[apply(test!)]
fn freeing_vgprs_during_a_scratch_store_has_a_warning_up_to_22() {
    for (release, llvm) in list_llvms() {
        let found = warnings(LATE_SCRATCH_STORE, "waits", &format!("--llvm {llvm}"));
        assert_eq!(found.len(), usize::from(release <= 22), "{release}: {found:?}");
    }
}

#[apply(test!)]
fn the_changes_of_llvm_23_match_on_both_sides_and_follow_their_rules() {
    // Older releases crash on a STATEPOINT.
    for (_, llvm) in list_llvms().filter(|(release, _)| *release >= 22) {
        for file in [GFX942, GFX1200] {
            assert_matches(file, "waits", &format!("--llvm {llvm}"));
        }
    }
    for (file, rule) in [
        (WRITEBACK, "count-writeback"),
        (GFX1200, "lds-prefetch-flush"),
        (GFX1200, "separate-halves"),
    ] {
        let options = format!("--llvm {EMBEDDED} --rule waits.{rule}=off");
        assert!(differs_from_llvm(file, "waits", &options), "{rule}");
    }
}

#[apply(test!)]
fn an_async_dma_load_is_not_waited_for_and_its_marks_are_unchecked() {
    let directory = TempDir::new();
    let check = |is_async: u8, mark: &str| {
        let text = format!(
            "---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    \
             GLOBAL_LOAD_LDS_DWORD $vgpr0_vgpr1, 0, 0, {is_async}, implicit $m0, implicit $exec \
             :: (load (s32), addrspace 1), (store (s32), addrspace 3)\n    {mark}\n    \
             $vgpr2 = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec :: (load (s32), addrspace 3)\n    \
             S_ENDPGM 0\n...\n"
        );
        let options = format!("--json --llvm {EMBEDDED} --mode isolated --mcpu gfx942");
        let row = run_on_pass("check", &directory.write("dma.mir", text), "waits", &options)
            .json()
            .remove(0);
        (row["verdict"].as_str().unwrap().to_owned(), row["changed"] == true)
    };
    assert_eq!(check(0, "S_NOP 0"), ("match".to_owned(), true));
    assert_eq!(check(1, "S_NOP 0"), ("match".to_owned(), false));
    assert_eq!(check(1, "ASYNCMARK").0, "unchecked");
}
