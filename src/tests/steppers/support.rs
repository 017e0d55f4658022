//! What the tests of the steppers share.

use std::collections::BTreeMap;

use gfxstep::cancel::CancellationToken;
use gfxstep::steppers::{
    Answers, Code, Job, Judge, Settings, Stepped, Stepper, Unsteppable, stepper,
};
use gfxstep::trace::DecisionId;
use serde_json::Value;

use crate::support::{CommandOutput, TempDir, gfxstep, run_llc};

/// Runs a stepper in this process, with none of its needs answered.
pub fn step_without_llvm(
    pass: &str,
    input: Code,
    cpu: &str,
    release: u32,
    flips: &[DecisionId],
) -> Result<Stepped, Unsteppable> {
    step_until(&CancellationToken::default(), pass, input, cpu, release, flips)
}

/// The same, in a run that was cancelled before it began.
pub fn step_cancelled(pass: &str, input: Code, cpu: &str) -> Result<Stepped, Unsteppable> {
    let cancel = CancellationToken::default();
    cancel.cancel();
    step_until(&cancel, pass, input, cpu, 23, &[])
}

fn step_until(
    cancel: &CancellationToken,
    pass: &str,
    input: Code,
    cpu: &str,
    release: u32,
    flips: &[DecisionId],
) -> Result<Stepped, Unsteppable> {
    let (stepper, settings) = (stepper(pass).unwrap(), build_settings(release));
    let job = Job { flips, ..build_job(pass, input, cpu, &settings, cancel) };
    // Stating its needs must not panic either.
    stepper.needs(&job);
    stepper.run(&job, &Answers::default())
}

pub fn build_settings(release: u32) -> Settings {
    Settings { release, overrides: BTreeMap::new() }
}

/// On a function `f`, with no options and no flips.
pub fn build_job<'a>(
    pass: &'a str,
    input: Code<'a>,
    cpu: &'a str,
    settings: &'a Settings,
    cancel: &'a CancellationToken,
) -> Job<'a> {
    Job {
        function: "f",
        pass_run: pass,
        input,
        cpu,
        features: "",
        llvm_args: &[],
        earlier_passes: &[],
        settings,
        flips: &[],
        kept_steps: gfxstep::trace::MAX_STEPS,
        cancel,
    }
}

/// How the judge of a stepper that edits code tells `actual` from `expected`.
pub fn difference(stepper: &dyn Stepper, actual: Code, expected: Code) -> Option<String> {
    let Judge::Code(difference) = stepper.judge() else { panic!("its outcome is facts") };
    difference(actual, expected)
}

/// Runs a command on one pass of a file. `options` are split at spaces.
pub fn run_on_pass(command: &str, file: &str, pass: &str, options: &str) -> CommandOutput {
    let arguments = [command, file, "--pass", pass];
    gfxstep(&arguments.into_iter().chain(options.split_whitespace()).collect::<Vec<_>>())
}

pub fn steps(file: &str, pass: &str, options: &str) -> Vec<Value> {
    let output = run_on_pass("trace", file, pass, &format!("--json {options}"));
    assert!(matches!(output.status, 0 | 1) && !output.stdout.is_empty(), "{}", output.stderr);
    output.json()
}

/// Those of a run that matches LLVM.
pub fn warnings(file: &str, pass: &str, options: &str) -> Vec<String> {
    let steps = steps(file, pass, options);
    assert_eq!(steps[0]["verdict"], "match");
    steps.iter().filter_map(|step| Some(step["warning"].as_str()?.to_owned())).collect()
}

/// Returns the id of the first decision on `question` that has `subject` among its subjects.
pub fn find_decision_id(steps: &[Value], question: &str, subject: &str) -> String {
    let has_subject =
        |step: &&Value| step["subjects"].as_array().unwrap().contains(&subject.into());
    let step =
        steps.iter().filter(|step| step["decision"]["question"] == question).find(has_subject);
    step.unwrap()["decision"]["id"].as_str().unwrap().to_owned()
}

/// Returns the sentences of the `steps` that satisfy `predicate`, one on each line.
pub fn join_step_texts(steps: &[Value], predicate: impl Fn(&Value) -> bool) -> String {
    let texts =
        steps.iter().filter(|step| predicate(step)).map(|step| step["text"].as_str().unwrap());
    texts.collect::<Vec<_>>().join("\n")
}

fn verdicts(file: &str, pass: &str, options: &str) -> Vec<Value> {
    let output = run_on_pass("check", file, pass, &format!("--json {options}"));
    assert!(!output.json().is_empty(), "{}", output.stderr);
    output.json()
}

/// Asserts that every function matches, and returns how many LLVM changed.
#[track_caller]
pub fn assert_matches(file: &str, pass: &str, options: &str) -> usize {
    let verdicts = verdicts(file, pass, options);
    let others: Vec<_> = verdicts.iter().filter(|row| row["verdict"] != "match").collect();
    assert!(others.is_empty(), "{options}: {others:#?}");
    verdicts.iter().filter(|row| row["changed"] == true).count()
}

/// Whether some function comes out differently from LLVM's under these options.
pub fn differs_from_llvm(file: &str, pass: &str, options: &str) -> bool {
    verdicts(file, pass, options).iter().any(|row| row["same_as_llvm"] == false)
}

/// Asserts that `llvm` reads and verifies a module.
#[track_caller]
pub fn assert_valid(llvm: &str, module: &str) {
    let directory = TempDir::new();
    let file = directory.write("module.ll", module);
    run_llc(llvm, &[&file, "-stop-after=verify"]).expect_status(0);
}

/// The VGPRs of a file's first function.
pub fn vgprs(file: &str, options: &str) -> u32 {
    let arguments = ["emit", file, "--asm"].into_iter().chain(options.split_whitespace());
    let assembly = gfxstep(&arguments.collect::<Vec<_>>()).expect_status(0).stdout;
    assembly.lines().find_map(|line| line.strip_prefix("; NumVgprs: ")?.parse().ok()).unwrap()
}

/// Flips a seeded choice of heuristics in every function at once, and has LLVM verify the result.
pub fn assert_flips_stay_valid(file: &str, pass: &str, llc: &str, options: &str) {
    let options = format!("--llvm {llc} {options}");
    let steps = steps(file, pass, &options);
    let decisions = steps.iter().map(|step| &step["decision"]);
    let heuristics: Vec<_> = decisions.filter(|decision| decision["kind"] == "heuristic").collect();
    let plain = run_on_pass("emit", file, pass, &options).expect_status(0).stdout;
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..3 {
        // Only a function's first flip is sure to name a decision that is still made.
        let mut by_function = BTreeMap::new();
        for _ in 0..heuristics.len() {
            let id = random.choice(&heuristics).unwrap()["id"].as_str().unwrap();
            by_function.insert(id.split(':').next(), format!("--flip {id}"));
        }
        let flips = by_function.into_values().collect::<Vec<_>>().join(" ");
        let flipped =
            run_on_pass("emit", file, pass, &format!("{options} {flips}")).expect_status(0).stdout;
        assert_ne!(flipped, plain);
        assert_valid(llc, &flipped);
    }
}
