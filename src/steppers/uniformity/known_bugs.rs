//! Warnings for values that LLVM calls uniform although lanes can disagree on them.

use super::propagate::Analysis;
use super::seeds::{find_id_mask, has_no_divergence_source};
use crate::code::ir::{Function, InstId, Value};

/// A step that plays a bug of LLVM.
#[derive(Clone)]
pub struct Warning {
    pub step: usize,
    pub text: String,
}

impl Analysis<'_> {
    /// LLVM visits the users of arguments before it enables divergence queries, so at that point
    /// every operand of a shuffle looks uniform. Another cause can still mark `shuffle` later.
    pub fn skip_shuffle_of_argument(&mut self, shuffle: Value) {
        let name: String = self.editor.name(shuffle);
        self.editor.step(
            &[shuffle],
            format!("{name} is not marked: an argument never marks a wave shuffle"),
        );
        let text: String = format!(
            "wrong code: both operands of {name} are divergent, but LLVM 23 misses that if both are arguments"
        );
        let step: usize = self.editor.trace.last_step();
        self.wrongly_uniform.insert(shuffle, Warning { step, text });
    }

    /// Runs after propagation. Warns on each step that wrongly kept a value uniform, and extends
    /// `wrongly_uniform` to the values that are computed from one.
    pub fn warn_of_known_bugs(&mut self) {
        let func: &Function = &self.editor.func;
        self.wrongly_uniform.retain(|value: &Value, _| !self.marks.contains_key(value));
        for inst in func.all_insts() {
            if let Some(&(_, step)) = self.overrides.get(&inst.into())
                && let Some(text) = self.describe_wrong_override(inst)
            {
                self.wrongly_uniform.insert(inst.into(), Warning { step, text });
            }
        }
        for Warning { step, text } in self.wrongly_uniform.values() {
            self.editor.trace.warn_at(*step, text);
        }
        let mut next_index: usize = 0;
        while let Some((&value, warning)) = self.wrongly_uniform.get_index(next_index) {
            let warning: Warning = warning.clone();
            for user in func.users(value) {
                if self.is_open(user.into()) && !self.shuffles.contains(&user) {
                    self.wrongly_uniform.entry(user.into()).or_insert_with(|| warning.clone());
                }
            }
            next_index += 1;
        }
    }

    fn describe_wrong_override(&self, inst: InstId) -> Option<String> {
        let func: &Function = &self.editor.func;
        let name: &str = func.name(inst);
        if let Some((_, mask)) = find_id_mask(func, inst) {
            return self.is_divergent_use(inst, mask).then(|| {
                format!(
                    "wrong code: the mask {} is divergent, so {name} can differ between lanes, but \
                     LLVM tests only that the mask's low bits are zero",
                    func.name(mask)
                )
            });
        }
        let is_target_intrinsic: bool =
            func.callee(inst).is_some_and(|callee| callee.name().starts_with("llvm.amdgcn."));
        let operand: &Value =
            func.operands(inst).iter().find(|&&it: &&Value| self.is_divergent_use(inst, it))?;
        (self.job.settings.release == 22
            && !is_target_intrinsic
            && has_no_divergence_source(func, self.job.input.module, inst))
        .then(|| {
            format!(
                "wrong code: the operand {} is divergent, so {name} can differ between lanes, but \
                 LLVM 22 takes nodivergencesource to mean always uniform",
                func.name(*operand)
            )
        })
    }

    /// Returns the warning about `value`, if any, as the details of a conclusion.
    pub fn get_warning_details(&self, value: Value) -> Vec<(usize, String)> {
        let warning: Option<&Warning> = self.wrongly_uniform.get(&value);
        Vec::from_iter(warning.map(|it: &Warning| (it.step, format!("warning: {}", it.text))))
    }
}
