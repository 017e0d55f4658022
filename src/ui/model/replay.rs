//! The selected pass's trace, and the current step in it.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use super::rows::LineTable;
use crate::code::Language;
use crate::code::WaitCounts;
use crate::compile::{Compilation, Error, PassTrace};
use crate::llvm::Pass;
use crate::query::{self, get_wait_counts};
use crate::steppers::{Guide, Stepper};
use crate::trace::{Collection, GraphRole, Mark, Step, Subject, Trace};
use crate::ui::navigation::find_initial_step;

/// Instruction selection is shown in other steps than queries and `gfxstep trace` count.
#[derive(Clone, Copy)]
pub enum StepIndex {
    OnScreen(usize),
    InTrace(usize),
}

/// A trace with the indexes that make each step cheap to show.
pub struct ReplayData {
    pub traced: Arc<PassTrace>,
    /// For instruction selection, the trace that is shown instead. Its lines have the same ids.
    pub isel_trace: Option<Trace>,
    /// `None` if no stepper ran.
    pub guide: Option<&'static Guide>,
    pub suggested_step: usize,
    pub last_decision: Option<usize>,
    /// Includes flipped refusals, so that they can be flipped back from their list.
    pub refusals: Vec<usize>,
    /// The steps that are faults or known bugs.
    pub warnings: Vec<usize>,
    pub flips_a_legality_check: bool,
    pub lines: Arc<LineTable>,
    /// For each time that a block order is filled: its first step and its maximum length.
    orders: Vec<(usize, usize)>,
    /// Only for MIR.
    wait_counts: Option<WaitCounts>,
}

impl ReplayData {
    pub fn compute(compilation: &Compilation, function: &str, pass: &Pass) -> Result<Self, Error> {
        let traced: Arc<PassTrace> = compilation.get_truncated_trace(function, pass)?;
        let isel_trace: Option<Trace> = query::trace_isel(compilation, function, pass)?;
        let trace: &Trace = isel_trace.as_ref().unwrap_or(&traced.trace);
        let refusals = trace.decisions().filter(|(_, decision)| decision.finding.refusal.is_some());
        let warnings =
            (0..).zip(&trace.steps).filter(|(_, step)| step.is_fault || step.warning.is_some());
        let wait_counts: Option<WaitCounts> = (trace.language == Language::Mir)
            .then(|| get_wait_counts(&compilation.module, function));
        Ok(Self {
            guide: compilation.find_stepper(pass).map(Stepper::guide),
            suggested_step: find_initial_step(&compilation.module, pass, trace),
            last_decision: trace.steps.iter().rposition(|step| step.decision.is_some()),
            refusals: refusals.map(|(index, _)| index).collect(),
            warnings: warnings.map(|(index, _)| index).collect(),
            flips_a_legality_check: trace.flips_a_legality_check(),
            lines: Arc::new(LineTable::from_trace(
                trace,
                isel_trace.is_some(),
                wait_counts.as_ref(),
            )),
            orders: index_orders(trace),
            wait_counts,
            isel_trace,
            traced,
        })
    }

    pub fn get_trace(&self) -> &Trace {
        self.isel_trace.as_ref().unwrap_or(&self.traced.trace)
    }

    pub fn get_last_step(&self) -> usize {
        self.get_trace().steps.len() - 1
    }

    /// Returns the index on screen of `step`.
    pub fn resolve_step(&self, step: StepIndex) -> usize {
        match (step, &self.isel_trace) {
            (StepIndex::InTrace(index), Some(isel_trace)) => {
                let subject: Option<&Subject> =
                    self.traced.trace.steps.get(index).and_then(|step| step.subjects.first());
                subject
                    .and_then(|subject| {
                        isel_trace.lines.iter().find(|line| line.id == subject.line)
                    })
                    .and_then(|line| line.life.made_at())
                    .unwrap_or(0)
            }
            (StepIndex::InTrace(index) | StepIndex::OnScreen(index), _) => index,
        }
    }

    pub fn format_step<'a>(&self, step: &'a Step) -> Cow<'a, str> {
        self.wait_counts
            .as_ref()
            .map_or(Cow::Borrowed(&step.text), |counts| counts.decode(&step.text))
    }
}

#[derive(Clone)]
pub struct Replay {
    pub data: Arc<ReplayData>,
    pub step: usize,
    /// The step that the pass was opened on.
    pub initial_step: usize,
}

impl Deref for Replay {
    type Target = ReplayData;

    fn deref(&self) -> &ReplayData {
        &self.data
    }
}

impl Replay {
    pub fn get_current_step(&self) -> &Step {
        &self.get_trace().steps[self.step]
    }

    /// Returns the items at this step of the collection with `role`, if there is one.
    pub fn iter_items(&self, role: GraphRole) -> Option<impl Iterator<Item = &str>> {
        let collection: &Collection =
            self.get_trace().collections.iter().find(|collection| collection.role == Some(role))?;
        let items = collection.items_at(self.step).into_iter();
        Some(items.filter(|(_, mark)| *mark != Mark::Removed).map(|(entry, _)| &*entry.text))
    }

    /// Returns the maximum length of the current block order, so that each block keeps its number
    /// while the order is filled and consumed.
    pub fn get_order_length(&self) -> usize {
        let count: usize = self.orders.partition_point(|(start, _)| *start <= self.step);
        self.orders[..count].last().map_or(0, |(_, length)| *length)
    }

    /// Returns the next fault or known bug, wrapping around.
    pub fn find_next_warning(&self) -> Option<usize> {
        self.warnings.iter().find(|&&step| step > self.step).or(self.warnings.first()).copied()
    }
}

fn index_orders(trace: &Trace) -> Vec<(usize, usize)> {
    let mut orders: Vec<(usize, usize)> = Vec::new();
    let mut length: usize = 0;
    for (index, step) in trace.steps.iter().enumerate() {
        let was_empty: bool = length == 0;
        for (collection, operation, _) in trace.changes(step) {
            if collection.role == Some(GraphRole::Order) {
                length = length.saturating_add_signed(if operation.adds() { 1 } else { -1 });
            }
        }
        orders.extend((was_empty && length > 0).then_some((index, 0)));
        if let Some((_, max_length)) = orders.last_mut() {
            *max_length = length.max(*max_length);
        }
    }
    orders
}
