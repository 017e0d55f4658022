//! `amdgpu-promote-alloca`: whether each alloca becomes a vector, moves to LDS or stays in scratch.
//!
//! Only the decisions are stepped; the rewrite is LLVM's. `promote` is the table of contents,
//! `offers` puts the questions, and `vector` and `lds` answer them.

mod guide;
mod lds;
mod levers;
mod limits;
mod offers;
mod offsets;
mod places;
mod promote;
mod rules;
mod uses;
mod vector;

use super::editor::Editor;
use super::{Answers, Guide, Job, Judge, Need, Rule, Site, Stepped, Stepper, Unsteppable};
use crate::trace::{Topic, Trace};

pub struct Alloca;

impl Stepper for Alloca {
    fn site(&self) -> Site {
        Site::Pass("amdgpu-promote-alloca")
    }

    fn short_name(&self) -> &'static str {
        "alloca"
    }

    fn guide(&self) -> &'static Guide {
        &guide::GUIDE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &rules::ALL
    }

    fn topics(&self) -> &'static [Topic] {
        &[Topic::Alloca]
    }

    fn needs(&self, job: &Job) -> Vec<Need> {
        let has_allocas = job.input.text.contains(" = alloca ");
        let Some(func) = has_allocas.then(|| job.input.parse_ir().ok()).flatten() else {
            return Vec::new();
        };
        [limits::probe(job, &func), Need::RealOutput]
            .into_iter()
            .chain(places::named_run(job.input))
            .collect()
    }

    fn run(&self, job: &Job, answers: &Answers) -> Result<Stepped, Unsteppable> {
        let mut promoter = promote::Promoter::new(job, answers, Editor::open(job)?);
        // A run that is cut short says so in its trace.
        let _ = promoter.run();
        Ok(promoter.editor.finish_with(promoter.places))
    }

    fn judge(&self) -> Judge {
        Judge::Facts(places::in_llvm)
    }

    fn achievements(&self, trace: &Trace) -> Vec<String> {
        let promoted = trace.conclusions.iter().filter(|it| it.result != places::SCRATCH);
        promoted.map(|alloca| format!("{} {}", alloca.subject.name, alloca.brief)).collect()
    }
}
