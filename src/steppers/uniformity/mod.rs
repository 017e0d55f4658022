//! Uniformity analysis: which values may differ between the lanes of a wave.
//!
//! `propagate` is the table of contents. `seeds` says where divergence starts, `joins` where a
//! divergent branch takes it, and `loads` what that means for each load.

mod clobbers;
mod guide;
mod joins;
mod known_bugs;
mod loads;
mod marks;
mod order;
mod propagate;
mod seeds;

use super::editor::Editor;
use super::printouts::{self, UNIFORMITY};
use super::{
    Answers, Code, Facts, Guide, Job, Judge, Need, Rule, Site, Stepped, Stepper, Unsteppable,
};
use crate::code::ir::{Function, Value};
use crate::trace::{Topic, Trace};

static JOIN_SEARCH: Rule = Rule {
    name: "uniformity.join-search",
    values: &["floor", "one-fresh"],
    defaults: &[(19, "floor"), (21, "one-fresh")],
    upstream: "PR 139667",
    about: "Whether a branch's search for joins stops below a floor, which misses some, or when one path is left.",
};

static RULES: [&Rule; 1] = [&JOIN_SEARCH];

pub struct Uniformity;

impl Stepper for Uniformity {
    fn site(&self) -> Site {
        Site::Analysis { name: "uniformity", before: "amdgpu-isel" }
    }

    fn short_name(&self) -> &'static str {
        "uniformity"
    }

    fn guide(&self) -> &'static Guide {
        &guide::GUIDE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &RULES
    }

    fn topics(&self) -> &'static [Topic] {
        &[Topic::Uniformity, Topic::Load]
    }

    fn needs(&self, job: &Job) -> Vec<Need> {
        let Ok(func) = job.input.parse_ir() else { return Vec::new() };
        // The printout is for the judge alone.
        [UNIFORMITY, seeds::Probe::new(job, &func).need()]
            .into_iter()
            .chain(clobbers::need(job, &func))
            .collect()
    }

    fn run(&self, job: &Job, answers: &Answers) -> Result<Stepped, Unsteppable> {
        let mut analysis = propagate::Analysis::new(job, Editor::open(job)?);
        // A run that is cut short says so in its trace.
        if analysis.run(answers).is_ok() {
            analysis.judge_loads(answers);
        }
        let facts = facts(&analysis.editor.func, analysis.marks.keys().copied());
        Ok(analysis.editor.finish_with(facts))
    }

    fn judge(&self) -> Judge {
        Judge::Facts(|[code, _]: [Code; 2], answers| {
            let func = code.parse_ir().ok()?;
            Some(facts(&func, printouts::divergent_values(&func, answers)?.into_iter()))
        })
    }

    fn achievements(&self, trace: &Trace) -> Vec<String> {
        let scalar =
            trace.conclusions.iter().filter(|it| it.topic == Topic::Load && it.result == "scalar");
        scalar.map(|load| format!("{} is a scalar load", load.subject.name)).collect()
    }
}

fn facts(func: &Function, divergent: impl Iterator<Item = Value>) -> Facts {
    let name = |value: Value| match value.inst().filter(|&inst| func.is_terminator(inst)) {
        Some(branch) => format!("the end of {}", func.name(func.block_of(branch))),
        None => func.name(value).to_owned(),
    };
    divergent.map(|value| (name(value), "divergent".to_owned())).collect()
}
