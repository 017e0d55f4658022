//! `si-fold-operands`: pushes the source of each move and copy into its readers where the encoding
//! allows, erases what is left unread, and does a few peepholes on the way.
//!
//! `sweep` is the table of contents. `legality` says what may stand in an operand, and `pass` is how
//! the other modules speak to the trace.

mod agpr;
mod agpr_phi;
mod agpr_sequence;
mod apply;
mod compare;
mod constant;
mod copies;
mod definition;
mod frame;
mod guide;
mod legality;
mod modifiers;
mod packed;
mod pass;
mod peephole;
mod plan;
mod rules;
mod scan;
mod sequence;
mod sweep;
mod uses;

use super::{Answers, Guide, Job, Judge, Rule, Site, Stepped, Stepper, Unsteppable};
use crate::code::mir::Function;
use crate::trace::Trace;

pub struct Fold;

impl Stepper for Fold {
    fn site(&self) -> Site {
        Site::Pass("si-fold-operands")
    }

    fn short_name(&self) -> &'static str {
        "fold"
    }

    fn guide(&self) -> &'static Guide {
        &guide::GUIDE
    }

    fn rules(&self) -> &'static [&'static Rule] {
        rules::ALL
    }

    fn run(&self, job: &Job, _: &Answers) -> Result<Stepped, Unsteppable> {
        let function = Function::parse(job.input.text)?;
        if let Some(reg) = function.registers().find(|&reg| function.defs(reg).len() > 1) {
            let name = &function[reg].name;
            return Err(Unsteppable::NotAccepted(format!(
                "{name} is defined more than once, and si-fold-operands needs SSA form"
            )));
        }
        let mut pass = pass::Pass::new(job, function);
        if job.input.module.has_attribute(job.function, "optnone") {
            pass.step(&[], "the function is optnone, so the pass skips it");
        } else {
            // A fault is the trace's last step, and the code stays as it left it.
            let _ = pass.sweep();
        }
        Ok(pass.editor.finish())
    }

    fn judge(&self) -> Judge {
        Judge::Code(compare::difference)
    }

    fn achievements(&self, trace: &Trace) -> Vec<String> {
        let done = trace.decisions().filter(|(_, decision)| decision.taken());
        let phrases = done.filter_map(|(step, decision)| match &*trace.steps[step].subjects {
            [reader, def, ..] if decision.question.name == pass::FOLD.name => {
                Some(format!("{} is folded into {}", def.name, reader.name))
            }
            [inst, ..] if decision.question.name == pass::SIMPLIFY.name => {
                Some(format!("{} is simplified", inst.name))
            }
            _ => None,
        });
        phrases.collect()
    }
}
