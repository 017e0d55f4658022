//! Scoring the allocas, and finding each in turn its place.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::levers::Remedies;
use super::limits::{LIMIT, Lds, Limits};
use super::offers::Failure;
use super::places::{LDS, SCRATCH, VECTOR};
use super::vector::Shape;
use crate::analysis::{Cycles, Dominators};
use crate::code::ir::{Constant, DataLayout, Detail, InstId, Opcode, Type, Value};
use crate::steppers::editor::Editor;
use crate::steppers::{Answers, Facts, Job};
use crate::trace::{Conclusion, Fault, List, Map, Outcome, Table, Topic};

pub struct Candidate {
    pub inst: InstId,
    pub ty: Type,
    pub bytes: u64,
    pub alignment: u64,
    pub score: u64,
}

pub struct Promoter<'a> {
    pub job: &'a Job<'a>,
    pub answers: &'a Answers,
    pub editor: Editor,
    pub layout: DataLayout<'a>,
    pub limits: Limits,
    pub places: Facts,
    /// In bits.
    pub budget: u64,
    /// The bits that the allocas so far would take if no limit stopped them, by the cap they need.
    pub demand: BTreeMap<u64, u64>,
    pub lds_used: u64,
    /// What has taken from the budget, and from LDS, each with its score.
    pub vectors: Vec<(InstId, u64)>,
    pub in_lds: Vec<(InstId, u64)>,
    /// Those of the alloca in hand.
    pub failures: Vec<Failure>,
    /// An instruction whose known bits LLVM may use to accept a GEP that the stepper refused.
    pub unmodelled_index: Cell<Option<InstId>>,
}

impl<'a> Promoter<'a> {
    pub fn new(job: &'a Job<'a>, answers: &'a Answers, editor: Editor) -> Self {
        Self {
            layout: DataLayout::new(job.input.module),
            limits: Limits { budget: 0, is_budget_higher: false, lds: Lds::Bytes(0), room: None },
            places: Facts::new(),
            budget: 0,
            demand: BTreeMap::new(),
            lds_used: 0,
            vectors: Vec::new(),
            in_lds: Vec::new(),
            failures: Vec::new(),
            unmodelled_index: Cell::new(None),
            job,
            answers,
            editor,
        }
    }

    pub fn run(&mut self) -> Result<(), Fault> {
        let func = &self.editor.func;
        let allocas: Vec<InstId> =
            func.all_insts().filter(|&inst| func.opcode(inst) == Opcode::Alloca).collect();
        if allocas.is_empty() {
            self.editor.step::<Value>(&[], "the function has no alloca");
            return Ok(());
        }
        let Some(limits) = Limits::read(self.job, func, self.answers) else {
            let gap = "LLVM did not answer the probe of its limits";
            self.editor.step(&allocas, format!("{gap}, so where its allocas go is not known"));
            self.editor.leave_gap(gap);
            return Ok(());
        };
        self.start_with(limits);
        let mut gauges = ["VectorizationBudget", "CurrentLocalMemUsage"]
            .map(|name| Map::new(&mut self.editor.trace, name));
        self.show_gauges(&mut gauges);
        let mut candidates = self.candidates(&allocas)?;
        candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.score));
        let mut waiting = List::new(&mut self.editor.trace, "Allocas");
        for candidate in candidates.iter().rev() {
            waiting.push(&mut self.editor.trace, (), self.editor.func.name(candidate.inst));
        }
        let order: Vec<InstId> = candidates.iter().map(|candidate| candidate.inst).collect();
        if order.len() > 1 {
            self.editor.step(
                &order[..1],
                format!("the highest score goes first: {}", self.editor.names(&order)),
            );
        }
        for candidate in &candidates {
            self.editor.trace.may_go_on()?;
            waiting.pop(&mut self.editor.trace);
            self.place(candidate);
            self.show_gauges(&mut gauges);
        }
        Ok(())
    }

    fn start_with(&mut self, limits: Limits) {
        self.limits = limits;
        self.budget = 8 * self.limits.budget;
        self.lds_used = if let Lds::Bytes(bytes) = self.limits.lds { bytes } else { 0 };
        let lds = match self.limits.room {
            Some((lanes, bytes)) => format!("LDS has {bytes} bytes for each of {lanes} lanes"),
            None => "LDS has no room".to_owned(),
        };
        let text = format!(
            "by probing LLVM: vectors may take {} bytes{}, and {lds}",
            self.limits.budget,
            self.budget_origin()
        );
        self.editor.step::<Value>(&[], text);
    }

    fn budget_origin(&self) -> &'static str {
        let is_inlined = self.job.input.module.has_attribute(self.job.function, "alwaysinline");
        if self.job.option_value(LIMIT).is_some_and(|limit| limit != "0") {
            " (a part of the option's limit)"
        } else if self.editor.func.is_entry() || is_inlined {
            " (a part of the VGPRs that its workgroup size allows)"
        } else {
            " (a part of a callee's 32 VGPRs)"
        }
    }

    /// The lanes of the largest workgroup, and the most LDS that costs no wave.
    pub fn lds_limit(&self) -> Option<(u64, u64)> {
        let (Lds::Bytes(own), Some((lanes, bytes))) = (&self.limits.lds, self.limits.room) else {
            return None;
        };
        Some((lanes, own + lanes * bytes))
    }

    fn show_gauges(&mut self, gauges: &mut [Map<(), String>; 2]) {
        let limit = self.lds_limit().map_or_default(|(_, limit)| format!(" of {limit}"));
        let texts = [
            format!("{} of {} bytes left", self.budget / 8, self.limits.budget),
            format!("{}{limit} bytes", self.lds_used),
        ];
        for (gauge, text) in gauges.iter_mut().zip(texts) {
            if gauge.get(&()) != Some(&text) {
                gauge.insert(&mut self.editor.trace, (), text.clone(), text);
            }
        }
        self.editor.amend();
    }

    fn candidates(&mut self, allocas: &[InstId]) -> Result<Vec<Candidate>, Fault> {
        let loops =
            Cycles::natural_loops(&self.editor.func, &Dominators::compute(&self.editor.func));
        let mut table =
            Table::new(&mut self.editor.trace, "Scores", &["alloca", "bytes", "score", "from"]);
        let mut candidates = Vec::new();
        for &inst in allocas {
            self.editor.trace.may_go_on()?;
            let name = self.editor.name(inst);
            match self.as_candidate(inst) {
                Ok(candidate) => {
                    let (score, from) = self.score(inst, &loops);
                    table.add_row(
                        &mut self.editor.trace,
                        &[&name, &candidate.bytes.to_string(), &score.to_string(), &from],
                    );
                    self.editor.step(&[inst], format!("{name} scores {score}: {from}"));
                    candidates.push(Candidate { score, ..candidate });
                }
                Err(why) => {
                    let conclusion = self.settle(inst, SCRATCH, "stays in scratch", why);
                    let (code, levers) = (Some("no-candidate"), self.levers_of_the_pass());
                    self.editor.trace.conclude(Conclusion { code, levers, ..conclusion });
                }
            }
        }
        Ok(candidates)
    }

    fn as_candidate(&mut self, inst: InstId) -> Result<Candidate, &'static str> {
        let (job, func) = (self.job, &self.editor.func);
        let is_one = |&count: &Value| {
            matches!(func.as_constant(count), Some(Constant::Int(1) | Constant::Bool(true)))
        };
        let switch = job.features.split(',').rfind(|it| it.ends_with("promote-alloca"));
        if job.input.module.has_attribute(job.function, "optnone") {
            return Err("the attribute optnone turns the pass off");
        } else if switch == Some("-promote-alloca") && job.settings.release < 23 {
            return Err("the target feature -promote-alloca turns the pass off");
        } else if func.block_of(inst) != func.entry() {
            return Err("only the entry block's allocas are promoted");
        } else if !func.operands(inst).iter().all(is_one) {
            return Err("it has an element count, and only a single array or value is promoted");
        }
        if let Detail::Alloca { allocated, alignment } = &func.operation(inst).detail
            && let Some(extent) = self.layout.extent(allocated)
            && !func.users(inst).any(|user| func.is_opaque(user))
        {
            let (bytes, alignment) =
                (self.allocation_size(allocated), alignment.unwrap_or(extent.alignment).max(1));
            return Ok(Candidate { inst, ty: (**allocated).clone(), bytes, alignment, score: 0 });
        }
        let gap = format!("the stepper cannot read {} or one of its uses", func.name(inst));
        self.editor.leave_gap(gap);
        Err("the stepper cannot read it, and only assumes so")
    }

    /// Records the last step about an alloca.
    fn settle(&mut self, inst: InstId, place: &str, brief: &str, why: &str) -> Conclusion {
        let name = self.editor.name(inst);
        let text = format!("{name} {brief}: {why}");
        self.editor.step(&[inst], text.as_str());
        self.places.insert(name, place.to_owned());
        let step = self.editor.trace.last_step();
        Conclusion {
            brief: brief.to_owned(),
            outcome: if place == SCRATCH { Outcome::Scratch } else { Outcome::Other },
            is_avoidable: place == SCRATCH,
            ..Conclusion::new(Topic::Alloca, self.editor.subject(inst), place, step, text)
        }
    }

    fn place(&mut self, candidate: &Candidate) {
        let Candidate { inst, ty, bytes, score, .. } = candidate;
        self.editor.step(
            &[*inst],
            format!("{}: {ty}, {bytes} bytes, score {score}", self.editor.name(*inst)),
        );
        self.editor.trace.enter();
        let mut remedies = Remedies::default();
        let is_vector = self.offer_vector(candidate, &mut remedies);
        let is_in_lds = !is_vector && self.offer_lds(candidate, &mut remedies);
        let failures = std::mem::take(&mut self.failures);
        let first =
            |place| failures.iter().find(|it| it.place == place).map_or("", |it| &it.reason);
        let conclusion = match (is_vector, is_in_lds) {
            (true, _) => self.settle(
                *inst,
                VECTOR,
                "becomes a vector",
                &format!(
                    "it passes every test, and takes {bytes} of the budget's {} bytes",
                    self.limits.budget
                ),
            ),
            (_, true) => self.settle(
                *inst,
                LDS,
                "moves to LDS",
                &format!("it is no vector because {}", first(VECTOR)),
            ),
            _ => self.settle(
                *inst,
                SCRATCH,
                "stays in scratch",
                &format!(
                    "it is no vector because {}; it is not in LDS because {}",
                    first(VECTOR),
                    first(LDS)
                ),
            ),
        };
        self.editor.trace.leave();
        let warning: Option<String> =
            (self.shape_of(ty).ok().filter(|_| is_vector)).and_then(|shape: Shape| {
                self.find_negative_offset(*inst, self.allocation_size(&shape.element))
            });
        if let Some(warning) = &warning {
            self.editor.trace.warn(warning);
        }
        let detail = |it: &Failure| {
            (
                it.step,
                format!(
                    "{}: {}{}",
                    if it.place == VECTOR { "not a vector" } else { "not in LDS" },
                    it.reason,
                    self.own_settings(it).unwrap_or_default()
                ),
            )
        };
        let levers = if is_vector { Vec::new() } else { self.levers(&failures, &remedies) };
        let warning: Option<(usize, String)> =
            warning.map(|text: String| (conclusion.step, format!("warning: {text}")));
        let details = failures.iter().map(detail).chain(warning).collect();
        self.editor.trace.conclude(Conclusion {
            code: failures.first().map(|it| it.code),
            step: failures.first().map_or(conclusion.step, |it| it.step),
            because: failures.iter().flat_map(|it| it.because.clone()).collect(),
            details,
            levers,
            ..conclusion
        });
    }
}
