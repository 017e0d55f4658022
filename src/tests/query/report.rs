//! `gfxstep report`, and pressure in `passes`.

use gfxstep::query::occupancy::{Caveat, compute_occupancies};
use serde_json::{Value, json};

use crate::support::samples::ONE_MORE_WAVE;
use crate::support::{TempDir, assert_text_snapshot, compile_default, gfxstep, list_llvms, open};

const MIXED: &str = "src/tests/fixtures/report/mixed.ll";
const TIGHT: [&str; 2] = ["--attr", "amdgpu-waves-per-eu=6,6"];

fn get_report_on(llvm: &str, arguments: &[&str]) -> Value {
    let arguments = [&["report", "--json", "--llvm", llvm], arguments].concat();
    gfxstep(&arguments).expect_status(0).json().remove(0)
}

fn report(arguments: &[&str]) -> Value {
    get_report_on("embedded", arguments)
}

fn sum_field(list: &Value, field: &str, is_counted: impl Fn(&Value) -> bool) -> u64 {
    list.as_array()
        .unwrap()
        .iter()
        .filter(|entry| is_counted(entry))
        .map(|entry| entry[field].as_u64().unwrap())
        .sum()
}

#[apply(test!)]
fn the_peak_is_made_up_of_the_users_own_values() {
    for llvm in list_llvms().map(|(_, llc)| llc) {
        let report = get_report_on(&llvm, &[ONE_MORE_WAVE]);
        let (peak, vgprs) = (&report["peak"], report["cost"]["vgprs"].as_u64().unwrap());
        assert_eq!(
            (&report["limited_by"], &peak["block"]),
            (&json!(["vgprs"]), &json!("%again")),
            "{llvm}"
        );
        assert_eq!(report["next_wave"]["vgprs"], vgprs - 40, "{llvm}");
        assert_eq!(peak["vgprs"], sum_field(&peak["live"], "vgprs", |_| true));
        let held = ["%gains", "%sums", "%spare"]
            .map(|name| sum_field(&peak["live"], "vgprs", |value| value["value"] == name));
        assert_eq!(held, [16, 16, 8], "{llvm}: {peak}");
    }
}

#[apply(test!)]
fn a_spill_has_its_value_its_blocks_its_budget_and_a_remedy_that_was_compiled() {
    let (plain, tight) =
        (report(&[ONE_MORE_WAVE]), report(&[&[ONE_MORE_WAVE][..], &TIGHT].concat()));
    assert_ne!(tight["spilled"], json!([]));
    for spilled in tight["spilled"].as_array().unwrap() {
        let places = [
            &spilled["value"],
            &spilled["saved_in"],
            &spilled["reloaded_in"],
            &spilled["loop_depth"],
        ];
        assert_eq!(json!(places), json!(["%spare", ["%start"], ["%finish"], 0]));
    }
    assert_eq!(tight["cost"]["spills"], sum_field(&tight["spilled"], "dwords", |_| true));
    assert_eq!(
        tight["cost"]["scratch_bytes"],
        sum_field(&tight["scratch"], "bytes", |part| part["cause"] == "spill")
    );
    assert_eq!(tight["budgets"]["vgprs"]["registers"], 40);
    assert_text_snapshot("budget-source", tight["budgets"]["vgprs"]["source"].as_str().unwrap());
    assert_eq!(tight["without_the_budget"]["cost"], plain["cost"]);

    let page =
        gfxstep(&[&["report", ONE_MORE_WAVE, "--llvm", "embedded"][..], &TIGHT].concat()).stdout;
    assert_text_snapshot("page-with-a-spill", &page);
    assert!(page.lines().all(|line| line.chars().count() <= 100), "{page}");
}

#[apply(test!)]
fn a_workgroup_that_is_not_stated_is_named_as_the_budget() {
    let (directory, wide) = (TempDir::new(), std::fs::read_to_string(ONE_MORE_WAVE).unwrap());
    let wider = wide
        .replace("<16 x i32>", "<32 x i32>")
        .replace("\"amdgpu-flat-work-group-size\"=\"256,256\"", "");
    let report = report(&[&directory.write("wider.ll", wider)]);
    assert_eq!(report["budgets"]["vgprs"]["registers"], 64);
    assert_text_snapshot("default-workgroup", report["text"].as_str().unwrap());
    assert_eq!(report["without_the_budget"]["cost"]["spills"], 0);
}

#[apply(test!)]
fn a_request_for_waves_that_llvm_drops_is_pointed_out() {
    for (_, llc) in list_llvms() {
        for (size, waves, is_dropped) in [
            ("1,1024", "1,2", true),
            ("1,1024", "2", true),
            ("64,64", "1,2", false),
            ("64,64", "12,12", true),
            ("1,1024", "4,10", false),
        ] {
            let module = format!(
                "define amdgpu_kernel void @k() \"amdgpu-flat-work-group-size\"=\"{size}\" \"amdgpu-waves-per-eu\"=\"{waves}\" {{\n  ret void\n}}\n"
            );
            let directory = TempDir::new();
            let compilation = compile_default(&open(&directory.write("k.ll", module), &llc));
            let cost = &compilation.get_function_assembly("k").unwrap().resources;
            let caveats = compute_occupancies(&compilation, &[("k", cost)])
                .unwrap()
                .remove(0)
                .unwrap()
                .caveats;
            assert_eq!(
                caveats.iter().any(|caveat| matches!(caveat, Caveat::IgnoredWavesPerEu { .. })),
                is_dropped,
                "{llc} {size} {waves}: {caveats:?}"
            );
        }
    }
}

#[apply(test!)]
fn scratch_is_split_into_allocas_and_calls_and_loops_nest() {
    let reports =
        gfxstep(&["report", MIXED, "--json", "--llvm", "embedded"]).expect_status(0).json();
    let [callee, kernel] = reports.as_slice() else { panic!("{reports:?}") };
    assert_eq!(callee["scratch"][0], json!({"cause": "alloca", "value": "%slots", "bytes": 1200}));
    assert_eq!(callee["cost"]["scratch_bytes"], sum_field(&callee["scratch"], "bytes", |_| true));
    assert_eq!(
        callee["cost"]["scratch_bytes"],
        sum_field(&kernel["scratch"], "bytes", |part| part["cause"] == "call")
    );
    let [outer, inner] = kernel["loops"].as_array().unwrap().as_slice() else { panic!("{kernel}") };
    assert_eq!(
        json!([outer["depth"], inner["depth"], outer["vmem"], inner["vmem"]]),
        json!([1, 2, 1, 1])
    );
    assert!(outer["instructions"].as_u64() > inner["instructions"].as_u64());
}

#[apply(test!)]
fn sgprs_that_are_spilled_count_where_no_metadata_does() {
    let clobbers: Vec<String> =
        (0..102).filter(|&index| index != 32).map(|index| format!("~{{s{index}}}")).collect();
    let module = format!(
        "define amdgpu_ps <2 x i64> @shade(i64 inreg %a, i64 inreg %b, i64 inreg %c) {{
  call void asm sideeffect \"\", \"{}\"()
  %sum = add i64 %a, %b
  %one = insertelement <2 x i64> poison, i64 %sum, i32 0
  %both = insertelement <2 x i64> %one, i64 %c, i32 1
  ret <2 x i64> %both
}}\n",
        clobbers.join(",")
    );
    let directory = TempDir::new();
    let arguments =
        [&*directory.write("shade.ll", module), "--mtriple=amdgcn-amd-amdpal", "--mcpu=gfx900"];
    let assembly =
        gfxstep(&[&["emit", "--asm", "--llvm", "embedded"][..], &arguments].concat()).stdout;
    let (report, saves) = (report(&arguments), assembly.matches("v_writelane_b32").count());
    assert!(saves >= 4, "{assembly}");
    assert_eq!(report["cost"]["spills"], saves);
    assert_eq!(
        sum_field(&report["spilled"], "dwords", |spill| spill["kind"] == "sgpr"),
        saves as u64
    );
}

#[apply(test!)]
fn pressure_is_an_upper_bound_until_the_coalescer_and_a_later_rise_is_named() {
    let loads = (0..4).map(|n| format!("  %p{n} = getelementptr i64, ptr addrspace(1) %base, i32 %i{n}\n  %v{n} = load i64, ptr addrspace(1) %p{n}\n"));
    let module = format!(
        "define amdgpu_kernel void @gather(ptr addrspace(1) %base) \"target-features\"=\"+xnack\" {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %i0 = mul i32 %lane, -3\n  %i1 = mul i32 %lane, -5\n  %i2 = mul i32 %lane, -7\n  %i3 = mul i32 %lane, -11
{}  %a = xor i64 %v0, %v1\n  %b = xor i64 %v2, %v3\n  %c = add i64 %a, %b
  store i64 %c, ptr addrspace(1) %base\n  ret void\n}}\n",
        loads.collect::<String>()
    );
    let directory = TempDir::new();
    let file = directory.write("gather.ll", module);
    let rows = gfxstep(&["passes", &file, "--all", "--json", "--llvm", "embedded"]).json();
    let after = |pass: &str| rows.iter().find(|row| row["pass"] == pass).unwrap();
    assert_eq!(after("sink").get("vgpr_pressure"), None);
    assert_eq!(
        json!([
            after("twoaddressinstruction")["upper_bound"],
            after("register-coalescer")["upper_bound"]
        ]),
        json!([true, false])
    );
    let [scheduled, clauses, last] =
        ["machine-scheduler", "si-form-memory-clauses", "branch-relaxation"]
            .map(|pass| after(pass)["vgpr_pressure"].as_u64().unwrap());
    assert!(scheduled < clauses && last >= 8, "{scheduled} {clauses} {last}");
    let peak = &report(&[&file])["peak"];
    assert_eq!(
        json!([peak["raised_by"], peak["vgprs"]]),
        json!(["si-form-memory-clauses", clauses])
    );
}
