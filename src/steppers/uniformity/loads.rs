//! Which loads can be scalar: the tests of instruction selection, in its order.

use super::clobbers::{Clobbers, is_invariant, is_marked_unclobbered};
use super::propagate::Analysis;
use crate::code::ir::{DataLayout, InstId, Opcode, Value};
use crate::gpu::Gpu;
use crate::steppers::Answers;
use crate::trace::{Conclusion, Outcome, Subject, Topic};

const FLAT: u32 = 0;
pub const GLOBAL: u32 = 1;
const CONSTANT: [u32; 2] = [4, 6];

struct Obstacle {
    code: &'static str,
    reason: String,
    because: Vec<Subject>,
    rests_on: Option<usize>,
}

fn obstacle(code: &'static str, reason: impl Into<String>) -> Obstacle {
    Obstacle { code, reason: reason.into(), because: Vec::new(), rests_on: None }
}

impl Analysis<'_> {
    pub fn judge_loads(&mut self, answers: &Answers) {
        let (job, func) = (self.job, &self.editor.func);
        let loads = func.all_insts().filter(|&inst| func.opcode(inst) == Opcode::Load);
        let loads: Vec<_> = loads.filter_map(|load| Some((load, func.address(load)?))).collect();
        if loads.is_empty() {
            return;
        }
        let (layout, clobbers) =
            (DataLayout::new(job.input.module), Clobbers::read(job, func, answers));
        let has_short_loads =
            Gpu::new(job.cpu, job.features, job.settings.release).generation >= 12;
        self.editor.step::<Value>(
            &[],
            "what that means for each load, by the tests of instruction selection",
        );
        self.editor.trace.enter();
        for (load, (pointer, space)) in loads {
            let bytes = self
                .editor
                .func
                .type_of(load)
                .and_then(|ty| layout.extent(ty))
                .map_or(4, |it| it.size);
            let is_invariant: bool = is_invariant(job, &self.editor.func, load);
            // A flat load is always divergent, so instruction selection tests only its address.
            let is_uniform_flat: bool =
                space == FLAT && is_invariant && !self.is_divergent_use(load, pointer);
            let found = wrong_space(space)
                .or_else(|| self.divergent_address(load, pointer))
                .filter(|_| !is_uniform_flat)
                .or_else(|| self.misalignment(load, space, bytes, has_short_loads))
                .or_else(|| {
                    self.changing_memory(load, &clobbers)
                        .filter(|_| space == GLOBAL && !is_invariant)
                });
            let name = self.editor.name(load);
            let (result, text) = match &found {
                Some(found) => ("vector", format!("{name} is a vector load: {}", found.reason)),
                None if space == GLOBAL && !is_invariant => (
                    "scalar",
                    format!(
                        "{name} is a scalar load: its address is uniform and aligned, and nothing writes there first"
                    ),
                ),
                None => (
                    "scalar",
                    format!(
                        "{name} is a scalar load: its address is uniform and aligned, and the memory is constant"
                    ),
                ),
            };
            let causes = found.iter().flat_map(|it| &it.because).cloned();
            let subjects: Vec<_> = [self.editor.subject(load)].into_iter().chain(causes).collect();
            self.editor.trace.step(&subjects, text.as_str());
            let mut conclusion = Conclusion::new(
                Topic::Load,
                self.editor.subject(load),
                result,
                self.editor.trace.last_step(),
                text,
            );
            if let Some(Obstacle { code, because, rests_on, .. }) = found {
                let is_avoidable: bool = matches!(code, "alignment" | "volatile" | "clobbered");
                let (outcome, code) = (Outcome::VectorLoad, Some(code));
                conclusion =
                    Conclusion { outcome, is_avoidable, code, because, rests_on, ..conclusion };
            } else {
                conclusion.outcome = Outcome::ScalarLoad;
                conclusion.details = self.get_warning_details(pointer);
            }
            self.editor.trace.conclude(conclusion);
        }
        self.editor.trace.leave();
    }

    fn divergent_address(&self, load: InstId, pointer: Value) -> Option<Obstacle> {
        let (name, by_pointer) = (self.editor.name(pointer), self.marks.get(&pointer));
        let mark = by_pointer.or(self.marks.get(&Value::Inst(load)))?;
        let how = if by_pointer.is_some() {
            "is divergent"
        } else {
            "is uniform, but lanes come here with different ones"
        };
        Some(Obstacle {
            because: by_pointer.map(|_| self.editor.subject(pointer)).into_iter().collect(),
            rests_on: mark.conclusion,
            ..obstacle("divergent", format!("its address {name} {how}; {}", mark.history()))
        })
    }

    fn misalignment(
        &self,
        load: InstId,
        space: u32,
        bytes: u64,
        has_short_loads: bool,
    ) -> Option<Obstacle> {
        let func = &self.editor.func;
        let alignment = func.access(load)?.alignment.unwrap_or(bytes);
        let needed = if has_short_loads && bytes < 3 { bytes } else { 4 };
        let may_read_more = space != GLOBAL || func.attachment(load, "!invariant.load").is_some();
        if alignment < needed {
            Some(obstacle(
                "alignment",
                format!("it has align {alignment}, and a scalar load needs {needed}"),
            ))
        } else if bytes < 3 && !has_short_loads && !may_read_more {
            Some(obstacle(
                "alignment",
                format!(
                    "it reads {} bits, and this GPU's scalar loads read whole dwords",
                    8 * bytes
                ),
            ))
        } else {
            None
        }
    }

    /// The scalar cache does not see the kernel's own stores.
    fn changing_memory(&self, load: InstId, clobbers: &Clobbers) -> Option<Obstacle> {
        let func = &self.editor.func;
        if !func.is_simple_access(load) {
            return Some(obstacle("volatile", "it is volatile or atomic"));
        } else if is_marked_unclobbered(self.job, func, load) {
            return None;
        } else if !func.is_entry() {
            return Some(obstacle(
                "clobbered",
                "this is no kernel, so its caller may have written there, which the scalar cache would not see",
            ));
        }
        let writers = clobbers.find(func, load);
        let because: Vec<Subject> =
            writers.iter().flatten().map(|&inst| self.editor.quoted(inst)).collect();
        let unseen = "may write there first, which the scalar cache would not see";
        let reason = match &because[..] {
            [] if writers.is_some() && !clobbers.are_marked => return None,
            [] => "LLVM has not marked it !amdgpu.noclobber, and does not say which write is in the way".to_owned(),
            [only] => format!("`{}` {unseen}", only.name),
            [first, others @ ..] => format!("`{}` or one of {} more {unseen}", first.name, others.len()),
        };
        Some(Obstacle { because, ..obstacle("clobbered", reason) })
    }
}

fn wrong_space(space: u32) -> Option<Obstacle> {
    let memory = match space {
        _ if space == GLOBAL || CONSTANT.contains(&space) => return None,
        FLAT => "goes through a flat pointer",
        3 => "reads LDS",
        5 => "reads private memory",
        _ => "reads neither",
    };
    Some(obstacle(
        "address-space",
        format!(
            "only global and constant memory have scalar loads, and it {memory} (address space {space})"
        ),
    ))
}
