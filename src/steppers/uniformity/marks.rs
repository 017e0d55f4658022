//! Marking a value, and saying why it is divergent or uniform.

use std::rc::Rc;

use super::propagate::Analysis;
use super::seeds::is_plumbing;
use crate::code::ir::{BlockId, InstId, Value};
use crate::trace::{Conclusion, Finding, Kind, Question, Topic};

const fn question(name: &'static str) -> Question {
    Question::new(name, Kind::Legality, "yes", "no")
}

static SOURCE: Question = question("source");
static DATA: Question = question("data");
static SYNC: Question = question("sync");
static TEMPORAL: Question = question("temporal");
static IRREDUCIBLE: Question = question("irreducible");

pub enum Cause {
    Source(String),
    Data(Value),
    /// It is a source that stands for a branch on this value.
    Condition(Value),
    Sync {
        branch: InstId,
        labels: [BlockId; 2],
    },
    Temporal {
        branch: InstId,
        header: BlockId,
        def: InstId,
    },
    Irreducible {
        branch: InstId,
        header: BlockId,
    },
}

/// A terminator has the mark of its condition, and so has what only carries that to it.
#[derive(Clone)]
pub struct Mark {
    pub value: Value,
    pub conclusion: Option<usize>,
    /// The nearest cause that lies in control flow: its kind, and the clause that tells it.
    turn: Option<(&'static str, Rc<str>)>,
    /// The clause that tells of the source.
    source: Rc<str>,
}

impl Mark {
    /// "further back, %phi is…; at the start, %id comes from…".
    pub fn history(&self) -> String {
        let turn = self.turn.as_ref().map(|(_, clause)| format!("further back, {clause}; "));
        format!("{}at the start, {}", turn.unwrap_or_default(), self.source)
    }
}

impl Analysis<'_> {
    /// Whether it could still be marked. What has no result and is no terminator has nothing to mark.
    pub fn is_open(&self, value: Value) -> bool {
        let func = &self.editor.func;
        value.inst().is_none_or(|inst| func.has_result(inst) || func.is_terminator(inst))
            && !self.marks.contains_key(&value)
            && !self.overrides.contains_key(&value)
    }

    /// The reason stands in the last step.
    pub fn keep_uniform(&mut self, value: Value, why: String) {
        let (name, step) = (self.editor.name(value), self.editor.trace.last_step());
        self.overrides.insert(&mut self.editor.trace, value, (why, step), name);
        self.editor.amend();
    }

    /// Returns why `value` is uniform, if it is a wave shuffle with a uniform value or lane index.
    fn describe_uniform_shuffle(&self, value: Value) -> Option<String> {
        let call: InstId = value.inst().filter(|inst: &InstId| self.shuffles.contains(inst))?;
        let mut arguments = self.editor.func.operands(call).iter().skip(1);
        let uniform: Value = *arguments.find(|&&it: &&Value| !self.is_divergent_use(call, it))?;
        Some(format!(
            "a wave shuffle needs only one uniform operand, and {} is one",
            self.editor.name(uniform)
        ))
    }

    pub fn mark(&mut self, value: Value, cause: Cause) {
        if !self.is_open(value) {
            return;
        }
        if let Some(reason) = self.describe_uniform_shuffle(value) {
            let text: String = format!("{} stays uniform: {reason}", self.editor.name(value));
            return self.editor.step(&[value], text);
        }
        if matches!(cause, Cause::Data(Value::Argument(_)))
            && value.inst().is_some_and(|inst: InstId| self.shuffles.contains(&inst))
        {
            return self.skip_shuffle_of_argument(value);
        }
        let func = &self.editor.func;
        let ended =
            value.inst().filter(|&inst| func.is_terminator(inst)).map(|inst| func.block_of(inst));
        let name = ended
            .map_or_else(|| self.editor.name(value), |it| format!("the end of {}", func.name(it)));
        let (question, parent, reason) = self.reason(value, cause);
        let subjects: Vec<Value> =
            [value].into_iter().chain(parent.as_ref().map(|it| it.value)).collect();
        let finding = Finding::new(true, format!("it {reason}"));
        if !self.editor.decide(question, &subjects, &format!("is {name} divergent?"), finding) {
            return self.keep_uniform(value, "was flipped".to_owned());
        }
        let clause = || Rc::from(format!("{name} {reason}"));
        let mut mark = match (&parent, question.name) {
            (None, _) => Mark { value, conclusion: None, turn: None, source: clause() },
            (Some(parent), "data") => parent.clone(),
            (Some(parent), kind) => Mark { turn: Some((kind, clause())), ..parent.clone() },
        };
        let trace = &mut self.editor.trace;
        self.worklist.push(trace, value, name.as_str());
        if let Some(block) = ended {
            self.divergent_branches.insert(trace, block, self.editor.func.name(block));
        } else {
            self.divergent_values.insert(trace, value, name.as_str());
            let history = match &parent {
                Some(_) if question.name != "data" => format!("; at the start, {}", mark.source),
                Some(parent) => format!("; {}", parent.history()),
                None => String::new(),
            };
            let (step, text) =
                (trace.last_step(), format!("{name} is divergent: it {reason}{history}"));
            let conclusion = Conclusion {
                code: Some(mark.turn.as_ref().map_or(question.name, |(kind, _)| kind)),
                because: parent.iter().map(|it| self.editor.subject(it.value)).collect(),
                rests_on: parent.and_then(|parent| parent.conclusion),
                brief: format!("{name} {reason}"),
                ..Conclusion::new(
                    Topic::Uniformity,
                    self.editor.subject(value),
                    "divergent",
                    step,
                    text,
                )
            };
            let conclusion = self.editor.trace.conclude(conclusion);
            let is_plumbing = value.inst().is_some_and(|it| is_plumbing(&self.editor.func, it));
            if !is_plumbing || question.name != "data" {
                (mark.value, mark.conclusion) = (value, Some(conclusion));
            }
        }
        self.marks.insert(value, mark);
        self.editor.amend();
    }

    /// The question, the mark that this one follows from, and the rest of "it …".
    fn reason(&self, value: Value, cause: Cause) -> (&'static Question, Option<Mark>, String) {
        let func = &self.editor.func;
        let mark = |value: Value| self.marks.get(&value).cloned();
        let at = |branch: InstId| {
            let condition = mark(branch.into()).map(|it| format!(" on {}", func.name(it.value)));
            format!(
                "the branch{} in {}",
                condition.unwrap_or_default(),
                func.name(func.block_of(branch))
            )
        };
        match cause {
            Cause::Source(why) => (&SOURCE, None, why),
            Cause::Data(operand) => (&DATA, mark(operand), format!("uses {}", func.name(operand))),
            Cause::Condition(value) => {
                let condition = mark(value);
                let name = func.name(condition.as_ref().map_or(value, |it| it.value));
                (&DATA, condition, format!("stands for a branch on {name}"))
            }
            Cause::Sync { branch, labels } => {
                let join = value.inst().map_or_default(|phi| func.name(func.block_of(phi)));
                let [one, other] = labels.map(|it| {
                    if func.name(it) == join {
                        "directly".to_owned()
                    } else {
                        format!("through {}", func.name(it))
                    }
                });
                (
                    &SYNC,
                    mark(branch.into()),
                    format!(
                        "is a PHI in {join}, which lanes reach from {} both {one} and {other}",
                        at(branch)
                    ),
                )
            }
            Cause::Temporal { branch, header, def } => {
                let (def, header) = (func.name(def), func.name(header));
                let reason = format!(
                    "uses {def} outside the loop at {header}, which lanes leave in different iterations by {}",
                    at(branch)
                );
                (&TEMPORAL, mark(branch.into()), reason)
            }
            Cause::Irreducible { branch, header } => {
                let reason = format!(
                    "lies in the irreducible cycle at {}, which lanes enter at different blocks from {}",
                    func.name(header),
                    at(branch)
                );
                (&IRREDUCIBLE, mark(branch.into()), reason)
            }
        }
    }

    pub fn conclude_uniform_values(&mut self, has_one_lane: bool) {
        let func = &self.editor.func;
        let results = func.all_insts().filter(|&inst| func.has_result(inst)).map(Value::Inst);
        let uniform: Vec<Value> =
            func.arguments().chain(results).filter(|it| !self.marks.contains_key(it)).collect();
        let divergent = self.divergent_values.iter().count();
        self.editor.step::<Value>(
            &[],
            format!(
                "the worklist is empty: {divergent} values are divergent, and {} uniform",
                uniform.len()
            ),
        );
        for value in uniform {
            let (func, last) = (&self.editor.func, self.editor.trace.last_step());
            let (why, step) = match (self.overrides.get(&value), value.inst()) {
                _ if has_one_lane => ("the workgroup has one work-item".to_owned(), 0),
                (Some((why, step)), _) => (format!("it {why}"), *step),
                (None, None) => ("it is an argument that comes in SGPRs".to_owned(), last),
                (None, Some(inst)) if func.is_phi(inst) => (
                    "no input is divergent, and no divergent branch chooses among them".to_owned(),
                    last,
                ),
                (None, Some(inst)) if self.shuffles.contains(&inst) => (
                    self.describe_uniform_shuffle(value).unwrap_or_else(|| {
                        "no instruction among its operands is divergent".to_owned()
                    }),
                    last,
                ),
                (None, Some(_)) => ("no operand is divergent".to_owned(), last),
            };
            let text = format!("{} is uniform: {why}", func.name(value));
            let conclusion = Conclusion::new(
                Topic::Uniformity,
                self.editor.subject(value),
                "uniform",
                step,
                text,
            );
            let details: Vec<(usize, String)> = self.get_warning_details(value);
            self.editor.trace.conclude(Conclusion { details, ..conclusion });
        }
    }
}
