//! Compare finds the pass behind each difference in cost, or says that it only infers one.

use serde_json::{Value, json};

use crate::support::samples::{ARM_ORDER, EAGER, pad_module};
use crate::support::{
    TempDir, assert_text_snapshot, find_llc, gfxstep, read_project_file, require_llc,
};

fn cause<'a>(row: &'a Value, figure: &str) -> &'a Value {
    let mut causes = row["causes"].as_array().unwrap().iter();
    causes.find(|cause| cause["figure"] == figure).unwrap_or_else(|| panic!("{row}"))
}

#[apply(test!)]
fn the_cause_is_not_the_first_difference() {
    let llc = require_llc(22);
    let flags = "-disable-machine-licm -enable-misched=0";
    let row = &gfxstep(&["compare", EAGER, "--llvm", &llc, "--against", flags, "--json"])
        .expect_status(1)
        .json()[0];
    let cause = cause(row, "vgprs");
    assert_eq!(row["first_difference"], "early-machinelicm");
    assert!(cause["passes"][0] == "machine-scheduler" && cause["certain"] == true, "{cause}");
    assert!(cause["share"].as_f64() > Some(0.5), "{cause}");
    assert_text_snapshot("method-of-a-certain-cause", cause["method"].as_str().unwrap());
}

#[apply(test!)]
fn an_older_llvm_takes_ir_whose_attributes_it_does_not_know() {
    let (old, new) = (require_llc(21), require_llc(22));
    let newer = read_project_file(ARM_ORDER)
        + "declare i32 @other(i32) #9\nattributes #9 = { nocreateundeforpoison nounwind }\n";
    let directory = TempDir::new();
    let file = directory.write("newer.ll", &newer);
    let printed =
        gfxstep(&["compare", &file, "--llvm", &old, "--against", &new, "--json"]).expect_status(1);
    assert_text_snapshot("downgraded-ir", printed.stderr.replace(&file, "FILE"));
    assert_eq!(cause(&printed.json()[0], "vgprs")["passes"], json!(["structurizecfg"]));

    let long = directory.write("long.ll", pad_module(&newer));
    let printed = gfxstep(&["compare", &long, "--llvm", &old, "--against", &new]).expect_status(1);
    assert_text_snapshot("downgraded-ir", printed.stderr.replace(&long, "FILE"));

    let broken = directory.write("broken.ll", newer + "nonsense\n");
    gfxstep(&["compare", &broken, "--llvm", &old, "--against", &new]).expect_status(2);
}

#[apply(test!)]
fn two_files_cannot_be_crossed_and_their_causes_say_so() {
    let directory = TempDir::new();
    let shorter =
        read_project_file(EAGER).replace("%sum, %v0", "%sum, %sum").replace("@eager", "@renamed");
    let other = directory.write("other.ll", shorter);
    let row = &gfxstep(&["compare", EAGER, &other, "--llvm", "embedded", "--json"])
        .expect_status(1)
        .json()[0];
    let cause = cause(row, "instructions");
    assert!(row["left"]["instructions"].as_u64() > row["right"]["instructions"].as_u64());
    assert!(cause["certain"] == false && cause["passes"][0].is_string(), "{cause}");
    assert_text_snapshot("method-of-an-inferred-cause", cause["method"].as_str().unwrap());
    gfxstep(&["compare", EAGER, EAGER, "--llvm", "embedded"]).expect_status(0);
    gfxstep(&["compare", EAGER, "--llvm", "embedded"]).expect_status(2);
}

#[apply(test!)]
fn machine_passes_are_crossed_without_an_llc() {
    let ask = ["compare", EAGER, "--llvm", "embedded", "--against", "-enable-misched=0", "--json"];
    let row = &gfxstep(&ask).expect_status(1).json()[0];
    let cause = cause(row, "vgprs");
    assert!(cause["certain"] == true && cause["passes"][0] == "machine-scheduler", "{cause}");
}

#[apply(test!)]
fn a_refusal_names_the_flag_that_chose_its_llvm() {
    let assert_names = |flag: &str, [left, right]: [&str; 2]| {
        let ask = ["compare", EAGER, "--mcpu", "gfx950", "--llvm", left, "--against", right];
        let stderr = gfxstep(&ask).expect_status(2).stderr;
        let named: Vec<_> =
            ["--llvm", "--against"].into_iter().filter(|name| stderr.contains(name)).collect();
        assert_eq!(named, [flag], "{stderr}");
    };
    // LLVM 19 does not know the GPU.
    for unfit in ["21".to_owned()].into_iter().chain(find_llc(19)) {
        assert_names("--against", ["embedded", &unfit]);
        assert_names("--llvm", [&unfit, "embedded"]);
        assert_names("--llvm", [&unfit, "-O1"]);
    }
}

#[apply(test!)]
fn a_deferred_cause_search_is_marked_and_can_be_requested() {
    let directory = TempDir::new();
    let [left, right] = [("left.ll", "%a"), ("right.ll", "%product")].map(|(name, result)| {
        let define = |index| {
            format!("define i32 @f{index}(i32 %a) {{\n  %product = mul i32 %a, %a\n  ret i32 {result}\n}}\n")
        };
        directory.write(name, (0..13).map(define).collect::<String>())
    });
    let arguments = ["compare", &left, &right, "--llvm", "embedded", "--json"];
    let rows = gfxstep(&arguments).expect_status(1).json();
    let deferred: Vec<_> = rows.iter().filter(|row| row["causes_deferred"] == true).collect();
    assert_eq!(deferred.len(), 1);
    let function = ["--function", deferred[0]["function"].as_str().unwrap()];
    let row = gfxstep(&[&arguments[..], &function].concat()).json().remove(0);
    assert!(
        row["causes_deferred"].is_null() && row["causes"][0]["figure"] == "instructions",
        "{row}"
    );
}
