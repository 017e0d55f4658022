//! `si-insert-waitcnts`: follows what is in flight on each hardware counter, and puts a wait in
//! front of the first instruction that needs a result.
//!
//! `sweep` is the table of contents. `brackets` is the state, `demands` says what an instruction
//! needs, and `placing` turns that into wait instructions.

mod aliasing;
mod brackets;
mod demands;
mod ending;
mod events;
mod flush;
mod guide;
mod issuing;
mod names;
mod pass;
mod placing;
mod rules;
mod sweep;
mod wants;

use super::{Answers, Code, Guide, Job, Judge, Need, Rule, Site, Stepped, Stepper, Unsteppable};
use crate::code::mir::{self, Function};
use crate::trace::{Topic, Trace};

pub struct Waits;

impl Stepper for Waits {
    fn site(&self) -> Site {
        Site::Pass("si-insert-waitcnts")
    }

    fn short_name(&self) -> &'static str {
        "waits"
    }

    fn guide(&self) -> &'static Guide {
        &guide::GUIDE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &rules::ALL
    }

    fn topics(&self) -> &'static [Topic] {
        &[Topic::Wait]
    }

    fn needs(&self, job: &Job) -> Vec<Need> {
        let may_ask_of_aliases =
            ["_LDS", "!alias.scope"].iter().all(|it| job.input.text.contains(it));
        may_ask_of_aliases.then_some(Need::RealOutput).into_iter().collect()
    }

    fn run(&self, job: &Job, answers: &Answers) -> Result<Stepped, Unsteppable> {
        let function = Function::parse(job.input.text)?;
        let mut mentioned = function.all_insts().flat_map(|inst| function[inst].regs());
        if let Some(reg) = mentioned.find_map(mir::RegOperand::id) {
            return Err(Unsteppable::NotAccepted(format!(
                "{} is a virtual register, and si-insert-waitcnts runs after register allocation",
                function[reg].name
            )));
        }
        drop(mentioned);
        let mut pass = pass::Pass::new(job, answers, function);
        // A run that is cut short says so in its trace.
        let _ = pass.sweep();
        Ok(pass.editor.finish())
    }

    fn judge(&self) -> Judge {
        Judge::Code(|ours: Code, llvms: Code| {
            mir::difference(ours.text, llvms.text, |as_read| as_read)
        })
    }

    fn leak(&self, release: u32) -> Option<&'static str> {
        (release < 20).then_some(
            "LLVM 19 keeps PreheadersToFlush from earlier functions, by each block's address in memory (fixed by PR 110650)",
        )
    }

    fn achievements(&self, trace: &Trace) -> Vec<String> {
        trace.conclusions.iter().map(|wait| format!("{} for {}", wait.result, wait.brief)).collect()
    }
}
