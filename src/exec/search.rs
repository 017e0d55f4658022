//! Finding inputs on which the reference has a result, and which between them reach its blocks.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::cell::Marks;
use super::ir::FirstRead;
use super::lanes::lanes_of;
use super::memory::{Image, Pages};
use super::outcome::{Compared, Outcome};
use super::program::{Decoded, Run};
use super::races::Races;
use super::{Fixed, Input, Program, Recording, Stop, Subject, launch};
use crate::cancel::CancellationToken;

const MAX_ATTEMPTS: usize = 120;
/// Inputs that reach no new block are kept up to this many, and this many steps in all.
const ENOUGH_TRIALS: usize = 28;
const ENOUGH_STEPS: u64 = 10_000;
/// For the reference's runs, kept or not.
const SEARCH_STEPS: u64 = 100_000;
/// For one run, and for the few that are tried if none ends within that.
const USUAL_STEPS: u64 = 4_000;
const PATIENT_STEPS: u64 = 150_000;
/// The kinds of junk under which bare MIR must give one result.
const JUNKS: [u64; 6] = [0, 1, 2, 3, 4, 5];
/// The junk of all other runs.
pub(super) const USUAL_JUNK: u64 = JUNKS[2];

/// An input, and what the reference makes of it.
pub struct Trial {
    pub input: Input,
    pub(super) image: Image,
    pub(super) expected: Outcome,
    /// The reference took a path, or stored to an address, that hangs on an inexact value.
    pub(super) is_weak: bool,
    pub(super) roundings: u64,
    first_reads: Vec<FirstRead>,
    pub bytes: Compared,
}

impl Trial {
    /// The lanes of a function are tests of their own, so those without a result are switched off.
    pub fn new(
        subject: &Subject,
        reference: &Program,
        mut input: Input,
        most_steps: u64,
    ) -> Result<Self, Stop> {
        for _ in 0..3 {
            match Self::attempt(subject, reference, &input, most_steps) {
                Err(Stop::Undefined { lanes, .. } | Stop::OutOfSteps(lanes))
                    if !subject.is_kernel()
                        && input.waves(subject.wave()).any(|exec| exec & !lanes != 0) =>
                {
                    input.exec &= !lanes;
                }
                result => return result,
            }
        }
        Self::attempt(subject, reference, &input, most_steps)
    }

    fn attempt(
        subject: &Subject,
        reference: &Program,
        input: &Input,
        most_steps: u64,
    ) -> Result<Self, Stop> {
        let mut image = launch::image(subject, input)?;
        let run = Run { subject, input, image: &image, most_steps, junk: USUAL_JUNK };
        let (expected, is_weak, first_reads) = match &reference.0 {
            Decoded::Ir(program) => {
                let mut seen = program.run_as_reference(run, &Races::default())?;
                // Only now is it known which reads were racing with a later write.
                if !seen.races.is_empty() {
                    seen = program.run_as_reference(run, &seen.races)?;
                }
                (seen.outcome, seen.is_weak, seen.first_reads)
            }
            Decoded::Machine(_) => (under_every_junk(reference, run)?, false, Vec::new()),
        };
        for read in &first_reads {
            image.set(read.key, read.scalar.bytes(), read.bits, &subject.globals);
        }
        let input = Input {
            exec: if subject.is_kernel() { input.exec } else { input.waves(subject.wave()).sum() },
            ..input.clone()
        };
        let bytes = expected.comparable_bytes(input.exec);
        Ok(Self {
            input,
            image,
            expected,
            is_weak,
            roundings: reference.roundings(),
            first_reads,
            bytes,
        })
    }

    /// The first input, without a result to compare with.
    pub fn unjudged(subject: &Subject, seed: u64, fixed: &Fixed) -> Result<Self, Stop> {
        let input = Input::generate(subject, seed, 0, fixed);
        let expected =
            Outcome { returned: Vec::new(), pages: Pages::default(), steps: 0, blocks: Vec::new() };
        Ok(Self {
            image: launch::image(subject, &input)?,
            input,
            expected,
            is_weak: false,
            roundings: 0,
            first_reads: Vec::new(),
            bytes: Compared::default(),
        })
    }

    /// How many the reference took.
    pub fn steps(&self) -> u64 {
        self.expected.steps
    }

    /// What `thread` was the first to read from memory: each address by name, and its value.
    pub fn memory_read_by(
        &self,
        subject: &Subject,
        thread: usize,
    ) -> impl Iterator<Item = [String; 2]> {
        let own = self.first_reads.iter().filter(move |read| read.thread == thread);
        own.map(move |read| {
            [self.input.name_of(read.key, subject, thread), read.scalar.show(read.bits)]
        })
    }

    /// Runs `program` for the sake of its values. Also gives the reason if it stopped early.
    pub fn record(&self, subject: &Subject, program: &Program) -> (Recording, Option<Stop>) {
        let mut recording = Recording::default();
        let stop = program.run(self.run(subject, self.usual_limit()), Some(&mut recording)).err();
        (recording, stop)
    }

    /// One operation of IR can become a loop of hundreds of machine instructions.
    pub(super) fn usual_limit(&self) -> u64 {
        30_000 + 60 * self.steps()
    }

    pub(super) fn run<'a>(&'a self, subject: &'a Subject, most_steps: u64) -> Run<'a> {
        Run { subject, input: &self.input, image: &self.image, most_steps, junk: USUAL_JUNK }
    }
}

/// Machine code does not say what is undefined, so whatever follows the junk is left open.
fn under_every_junk(reference: &Program, run: Run) -> Result<Outcome, Stop> {
    let mut outcome = reference.run(run, None)?;
    for junk in JUNKS.into_iter().filter(|&junk| junk != run.junk) {
        let other = reference.run(Run { junk, ..run }, None)?;
        let writes_alike = |number: &u64| {
            other
                .pages
                .get(number)
                .is_some_and(|other| other.written == outcome.pages[number].written)
        };
        if other.blocks != outcome.blocks
            || other.pages.len() != outcome.pages.len()
            || !outcome.pages.keys().all(writes_alike)
        {
            return Err(Stop::Undefined {
                why: "its path or an address is undefined",
                lanes: u64::MAX,
            });
        }
        for (ours, theirs) in outcome.returned.iter_mut().zip(&other.returned) {
            let varying = lanes_of(run.input.exec)
                .fold(0, |bits, lane| bits | ours.lanes[lane].bits ^ theirs.lanes[lane].bits);
            // The upper half beside a 16-bit result is junk, and the lower one still counts.
            ours.bits =
                ours.bits.min(if varying.trailing_zeros() >= 16 && varying != 0 { 16 } else { 32 });
            let marks = if varying.trailing_zeros() < 16 { Marks::LOOSE } else { Marks::empty() };
            ours.lanes.iter_mut().for_each(|cell| cell.marks |= marks);
        }
        for (number, page) in &mut outcome.pages {
            for at in
                (0..page.bytes.len()).filter(|&at| page.bytes[at] != other.pages[number].bytes[at])
            {
                page.marks[at & !3..][..4].fill(Marks::LOOSE);
            }
        }
    }
    Ok(outcome)
}

/// Hands out attempts by number, and gives their results to the search in that order.
struct Attempts {
    search: Search,
    /// In steps.
    budget: u64,
    spent: u64,
    started: usize,
    considered: usize,
    /// Those that ended before an earlier one, each with its limit of steps.
    early: BTreeMap<usize, (Result<Trial, Stop>, u64)>,
}

impl Attempts {
    fn is_over(&self) -> bool {
        self.spent > self.budget || self.search.is_complete(self.considered)
    }

    fn start(&mut self) -> Option<usize> {
        self.started += 1;
        (self.started <= MAX_ATTEMPTS && !self.is_over()).then_some(self.started - 1)
    }

    fn finish(&mut self, attempt: usize, trial: Result<Trial, Stop>, most_steps: u64) {
        self.early.insert(attempt, (trial, most_steps));
        while !self.is_over()
            && let Some((trial, most_steps)) = self.early.remove(&self.considered)
        {
            self.spent += self.search.consider(trial, most_steps);
            self.considered += 1;
        }
    }
}

pub struct Search {
    pub trials: Vec<Trial>,
    /// For each block of the reference, whether a trial reaches it.
    pub blocks: Vec<bool>,
    /// Why inputs were dropped, each reason once.
    pub refusals: Vec<Stop>,
}

impl Search {
    /// `at_once` is to call its argument on each thread that can be spared. The result is the same
    /// with any number of them.
    pub fn new(
        subject: &Subject,
        reference: &Program,
        seed: u64,
        fixed: &Fixed,
        cancel: &CancellationToken,
        at_once: impl FnOnce(&(dyn Fn() + Sync)),
    ) -> Self {
        let blocks = match &reference.0 {
            Decoded::Ir(program) => program.blocks(),
            Decoded::Machine(program) => program.blocks(),
        };
        let search = Self { trials: Vec::new(), blocks: vec![false; blocks], refusals: Vec::new() };
        let size = reference.size() as u64;
        let attempts = Mutex::new(Attempts {
            search,
            budget: SEARCH_STEPS + 8 * size,
            spent: 0,
            started: 0,
            considered: 0,
            early: BTreeMap::new(),
        });
        at_once(&|| {
            let next = || attempts.lock().start().filter(|_| !cancel.is_cancelled());
            while let Some(attempt) = next() {
                let input = Input::generate(subject, seed, attempt, fixed);
                let most_steps =
                    USUAL_STEPS + 3 * size * input.waves(subject.wave()).count() as u64;
                let trial = Trial::new(subject, reference, input, most_steps);
                attempts.lock().finish(attempt, trial, most_steps);
            }
        });
        let mut search = attempts.into_inner().search;
        let is_slow = search.refusals.iter().any(|stop| matches!(stop, Stop::OutOfSteps(_)));
        for attempt in [0, 3].into_iter().filter(|_| is_slow) {
            if search.bytes().all == 0 && !cancel.is_cancelled() {
                let mut input = Input::generate(subject, seed, attempt, fixed);
                input = input.narrower(subject, 0).into_iter().next().unwrap_or(input);
                search
                    .consider(Trial::new(subject, reference, input, PATIENT_STEPS), PATIENT_STEPS);
            }
        }
        search
    }

    pub fn bytes(&self) -> Compared {
        self.trials.iter().map(|trial| trial.bytes).sum()
    }

    /// The first trial that leaves something to compare, or else the first.
    pub fn example(&self) -> Option<&Input> {
        self.trials.iter().min_by_key(|trial| trial.bytes.all == 0).map(|trial| &trial.input)
    }

    fn has_enough(&self) -> bool {
        let fruitful = || self.trials.iter().filter(|trial| trial.bytes.all > 0);
        let count = fruitful().count();
        count >= ENOUGH_TRIALS
            || count >= 3 && fruitful().map(Trial::steps).sum::<u64>() >= ENOUGH_STEPS
    }

    fn is_complete(&self, attempts: usize) -> bool {
        let is_hopeless = attempts >= 8
            && self
                .refusals
                .iter()
                .any(|stop| matches!(stop, Stop::Unknown(_) | Stop::TooLarge | Stop::Trap));
        is_hopeless && self.bytes().all == 0 || self.has_enough() && !self.blocks.contains(&false)
    }

    /// Returns the steps that it cost.
    fn consider(&mut self, trial: Result<Trial, Stop>, most_steps: u64) -> u64 {
        match trial {
            Ok(trial) => {
                let (steps, mut is_new) = (trial.steps(), false);
                for (reached, now) in self.blocks.iter_mut().zip(&trial.expected.blocks) {
                    is_new |= *now && !*reached;
                    *reached |= now;
                }
                if is_new || trial.bytes.all > 0 && !self.has_enough() {
                    self.trials.push(trial);
                }
                steps
            }
            Err(stop) => {
                let cost = if matches!(stop, Stop::OutOfSteps(_) | Stop::TooLarge) {
                    most_steps
                } else {
                    most_steps / 8
                };
                if !self.refusals.iter().any(|known| known.to_string() == stop.to_string()) {
                    self.refusals.push(stop);
                }
                cost
            }
        }
    }
}
