//! Mutated IR and MIR, fed to their readers and to every stepper. Nothing may panic.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::process::Command;
use std::sync::Arc;

use fastrand::Rng;
use gfxstep::cancel::CancellationToken;
use gfxstep::code::{ir, mir};
use gfxstep::input::Hints;
use gfxstep::steppers::{Answers, Code, Job, Judge, Need, STEPPERS, Stepper, stepper};

use crate::fuzz::parsers::{fuzz, print_dumps_of, printed};
use crate::generators::memory::{allocas, divergent_graphs, global_dma_loops, memory_loops};
use crate::steppers::support::{build_job, build_settings};
use crate::support::samples::{SCRATCH_ARRAY, VECTOR_LOAD, WAIT_COUNTS};
use crate::support::{CommandOutput, TempDir, list_modules, read_project_file, require_tool, run};

const ON_IR: [&str; 4] = ["lro", "structurize", "uniformity", "alloca"];
const ON_MIR: [&str; 2] = ["fold", "waits"];
const GPUS: [&str; 7] = ["gfx803", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

/// Runs steppers, and counts how far they get.
struct Steppers {
    passes: &'static [&'static str],
    opt: String,
    probed: RefCell<HashMap<Need, Option<Arc<str>>>>,
    /// In how many runs each stepper decided something, and came to each result.
    reached: RefCell<BTreeMap<String, u64>>,
}

impl Steppers {
    fn new(passes: &'static [&'static str]) -> Self {
        let opt = require_tool("opt", 22);
        Self { passes, opt, probed: RefCell::default(), reached: RefCell::default() }
    }

    fn probe(&self, stepper: &dyn Stepper, need: &Need) -> Option<Arc<str>> {
        let (pass, module) = match need {
            Need::Probe(module) => (stepper.site().name(), module),
            Need::ProbePrintout { pass, module } => (*pass, module),
            Need::Printout { .. } | Need::RealOutput => return None,
        };
        let ask = || {
            let directory = TempDir::new();
            let output = run(Command::new(&self.opt)
                .args([&directory.write("probe.ll", module), "-S", "-passes", pass])
                .args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx90a"]));
            let answer = if matches!(need, Need::Probe(_)) { output.stdout } else { output.stderr };
            (output.status == 0).then(|| answer.into())
        };
        self.probed.borrow_mut().entry(need.clone()).or_insert_with(ask).clone()
    }

    /// A stepper of facts gets nowhere without its probes. LLVM would refuse most damaged code, so
    /// it is asked about the intact code.
    fn answers(&self, stepper: &dyn Stepper, job: &Job, intact: Code) -> Answers {
        let needs = stepper.needs(job);
        if matches!(stepper.judge(), Judge::Code(_)) {
            return Answers::default();
        }
        let pairs = needs.into_iter().zip(stepper.needs(&Job { input: intact, ..*job }));
        pairs.filter_map(|(need, asked)| Some((need, self.probe(stepper, &asked)?))).collect()
    }

    /// Runs each stepper, then again with some of its decisions flipped.
    fn step(&self, random: &mut Rng, function: &str, input: Code, intact: Code) -> bool {
        let (settings, cancel) =
            (build_settings(random.u32(19..=23)), CancellationToken::default());
        let cpu = random.choice(GPUS).unwrap();
        let mut is_accepted = false;
        for &pass in self.passes {
            let stepper = stepper(pass).unwrap();
            let job = Job { function, ..build_job(pass, input, cpu, &settings, &cancel) };
            let answers = self.answers(stepper, &job, intact);
            match stepper.judge() {
                Judge::Code(difference) => drop(difference(input, intact)),
                Judge::Facts(facts) => drop(facts([input, intact], &answers)),
            }
            let Ok(stepped) = stepper.run(&job, &answers) else { continue };
            let ids = stepped.trace.decisions().map(|(_, decision)| decision.id.clone());
            let flips: Vec<_> = ids.filter(|_| random.u32(..8) == 0).collect();
            is_accepted |= stepper.run(&Job { flips: &flips, ..job }, &answers).is_ok();

            let decided = stepped.trace.decisions().next().map(|_| "decided");
            let results =
                stepped.trace.conclusions.iter().map(|conclusion| conclusion.result.as_str());
            let results = results.filter(|result| result.chars().all(char::is_alphabetic));
            for result in decided.into_iter().chain(results).collect::<BTreeSet<_>>() {
                *self.reached.borrow_mut().entry(format!("{pass} {result}")).or_default() += 1;
            }
        }
        is_accepted
    }

    fn assert_reached(&self, expected: &[&str]) {
        let reached = self.reached.borrow();
        println!("{reached:?}");
        assert!(expected.iter().all(|&name| reached.contains_key(name)), "{reached:?}");
    }
}

/// `modules`, as llc-22 has them in front of `pass`.
fn before(pass: &str, modules: impl IntoIterator<Item = String>) -> Vec<CommandOutput> {
    let directory = TempDir::new();
    let files = modules.into_iter().map(|module| directory.write("seed.ll", module));
    print_dumps_of(files, &[&format!("-stop-before={pass}"), "-simplify-mir"])
}

#[apply(test!)]
fn every_stepper_is_fuzzed() {
    let mut names = STEPPERS.iter().map(|stepper| stepper.short_name());
    assert_eq!(names.find(|name| !ON_IR.contains(name) && !ON_MIR.contains(name)), None);
}

#[apply(test!)]
fn ir_text() {
    let mut runs = printed(&["-stop-before=amdgpu-late-codegenprepare"]);
    let steppers = Steppers::new(&ON_IR);
    runs.extend(before(
        "amdgpu-promote-alloca",
        [read_project_file(SCRATCH_ARRAY), allocas(3, 24)],
    ));
    runs.extend(before("amdgpu-isel", [read_project_file(VECTOR_LOAD), divergent_graphs(3, 6)]));
    let modules =
        runs.iter().map(|output| ir::Module::new(mir::File::new(output.stdout.as_str()).ir()));
    let seeds: Vec<String> = modules
        .flat_map(|module| {
            module.definitions().iter().map(|one| module.extract(&[&one.name])).collect::<Vec<_>>()
        })
        .collect();
    fuzz("IR", &seeds, 500, |random, seed, mutated| {
        let (module, intact) = (ir::Module::new(mutated), ir::Module::new(seed));
        Hints::from_module(mutated);
        module.definitions().first().is_some_and(|definition| {
            module.extract(&[&definition.name]);
            let input = Code { text: &mutated[definition.range.clone()], module: &module };
            let text = &seed[intact.definitions()[0].range.clone()];
            steppers.step(random, &definition.name, input, Code { text, module: &intact })
        })
    });
    steppers.assert_reached(&[
        "lro decided",
        "structurize decided",
        "uniformity divergent",
        "uniformity scalar",
        "alloca vector",
        "alloca lds",
        "alloca scratch",
    ]);
}

#[apply(test!)]
fn mir_text() {
    let mut runs = printed(&["-stop-before=si-fold-operands", "-simplify-mir"]);
    let steppers = Steppers::new(&ON_MIR);
    let files = [WAIT_COUNTS, "src/tests/fixtures/pipeline/graphics.ll"].map(read_project_file);
    let loops = (0..4).map(|seed| memory_loops(seed, 8)).chain([global_dma_loops(0, 8)]);
    runs.extend(before("si-insert-waitcnts", loops.chain(files)));
    let by_hand = ["examples", "src/tests/fixtures/fold"]
        .into_iter()
        .flat_map(list_modules)
        .map(|file| std::fs::read_to_string(file).unwrap());
    let (mut seeds, mut modules) = (Vec::new(), HashMap::new());
    for file in runs.into_iter().map(|output| output.stdout).chain(by_hand).map(mir::File::new) {
        let module = Arc::new(ir::Module::new(file.ir()));
        for text in file.functions().iter().map(|one| file.function(&one.name).unwrap()) {
            seeds.push(text.to_owned());
            modules.insert(text.to_owned(), Arc::clone(&module));
        }
    }
    fuzz("MIR", &seeds, 500, |random, seed, mutated| {
        let (file, module) = (mir::File::new(mutated), &*modules[seed]);
        file.readable();
        file.functions().first().is_some_and(|document| {
            let input = Code { text: &mutated[document.range.clone()], module };
            steppers.step(random, &document.name, input, Code { text: seed, module })
        })
    });
    steppers.assert_reached(&["fold decided", "waits decided"]);
}
