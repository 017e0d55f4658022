//! Compiles single changes and then combinations of the best, within a budget of compiles.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use parking_lot::Mutex;

use super::changes::{list_patches, list_settings};
use super::result::{Caveat, Change, ChangeKind, Requirement, Row, Score, Trial, Tuning, Usage};
use crate::compile::{Compilation, Error, WhatIf, optional, reopen_with_flags};
use crate::llvm::Pass;
use crate::parallel::parallel_map;
use crate::query::fix::Fix;
use crate::query::occupancy::get_max_waves;
use crate::steppers::Stepper;

/// The number of combinations that are tried before the best trials are selected again.
const ROUND_SIZE: usize = 6;
/// The number of rules and flips that are stepped for each permitted compile. Most change nothing.
const STEPPED_PER_COMPILE: usize = 8;

struct Search<'a> {
    compilation: &'a Compilation,
    function: &'a str,
    baseline: Usage,
    max_waves: Option<u32>,
    trials: Mutex<Vec<Trial>>,
    tuning: Mutex<Tuning>,
    on_progress: &'a (dyn Fn(&Tuning) + Sync),
}

/// Returns the `functions` that have code, each with its budget. Beside kernels, a callable function
/// gets a quarter of `budget`.
pub fn assign_budgets<'a>(
    compilation: &Compilation,
    functions: &[&'a str],
    budget: usize,
) -> Result<Vec<(&'a str, usize)>, Error> {
    let mut emitted: Vec<(&str, bool)> = Vec::new();
    for function in functions {
        match compilation.get_function_assembly(function) {
            Err(Error::Unavailable(_))
                if functions.len() > 1 && compilation.compile_to_assembly().is_ok() => {}
            code => emitted.push((function, code?.resources.occupancy.is_some())),
        }
    }
    let reduced: usize =
        if emitted.iter().any(|(_, is_kernel)| *is_kernel) { budget.div_ceil(4) } else { budget };
    let get_budget = |is_kernel: bool| if is_kernel { budget } else { reduced };
    Ok(emitted.iter().map(|&(name, is_kernel)| (name, get_budget(is_kernel))).collect())
}

/// Compiles at most `budget` candidates. Calls `on_progress` with the baseline, and after each one.
pub fn tune_function(
    compilation: &Compilation,
    function: &str,
    budget: usize,
    on_progress: &(dyn Fn(&Tuning) + Sync),
) -> Result<Tuning, Error> {
    let compilation: &Compilation = &compilation.for_function(function);
    let baseline: Usage = Usage::measure(&*compilation.get_function_assembly(function)?);
    let tuning: Tuning = Tuning {
        baseline: Row {
            trial: Trial::new(&[], Ok(baseline.clone())),
            what_if: compilation.what_if().clone(),
            fix: Fix::export(compilation, function)?,
            baseline: baseline.clone(),
            max_waves: None,
        },
        fixes: Vec::new(),
        patches: Vec::new(),
        failures: Vec::new(),
        compile_count: 0,
        budget,
        has_all_fixes: false,
        caveats: Vec::new(),
    };
    on_progress(&tuning);
    let (max_waves, trials, tuning) =
        (get_max_waves(compilation)?, Mutex::default(), Mutex::new(tuning));
    let search = Search { compilation, function, baseline, max_waves, trials, tuning, on_progress };
    search.find_fixes()?;
    search.find_patches()?;
    Ok(search.tuning.into_inner())
}

impl Search<'_> {
    fn get_remaining_budget(&self) -> usize {
        let tuning = self.tuning.lock();
        tuning.budget - tuning.compile_count
    }

    fn find_fixes(&self) -> Result<(), Error> {
        let Self { compilation, function, ref baseline, max_waves, .. } = *self;
        let changes = list_settings(compilation, function, &baseline.resources, max_waves)?;
        let (tried, untried) = changes.split_at(changes.len().min(self.get_remaining_budget()));
        if !untried.is_empty() {
            self.tuning.lock().caveats.push(Caveat::UntriedSettings(untried.len()));
        }
        self.try_candidates(&tried.iter().map(|change| vec![change.clone()]).collect_vec())?;
        self.try_combinations(self.get_remaining_budget() * 2 / 5, false)?;
        self.remeasure_with_clang()?;
        self.tuning.lock().has_all_fixes = true;
        self.publish(&self.trials.lock())
    }

    fn find_patches(&self) -> Result<(), Error> {
        let budget: usize = self.get_remaining_budget();
        if budget == 0 {
            self.tuning.lock().caveats.push(Caveat::NoBudgetForPatches);
            return Ok(());
        }
        let changes: Vec<Change> = list_patches(self.compilation, self.function)?;
        let (reserve, end) =
            ((budget / 5).min(ROUND_SIZE), changes.len().min(budget * STEPPED_PER_COMPILE));
        let mut next: usize = 0;
        while next < end && self.get_remaining_budget() > reserve {
            let batch: &[Change] =
                &changes[next..end.min(next + self.get_remaining_budget() - reserve)];
            let effective = parallel_map(batch, |change| {
                let candidate: Vec<Change> = vec![change.clone()];
                let has_effect =
                    optional(self.apply(&candidate).has_other_stepper_output(self.compilation))?;
                Ok::<_, Error>((has_effect == Some(true)).then_some(candidate))
            });
            self.try_candidates(
                &effective.into_iter().flatten_ok().collect::<Result<Vec<_>, _>>()?,
            )?;
            next += batch.len();
        }
        if next < changes.len() {
            let (count, total): (usize, usize) = (changes.len() - next, changes.len());
            self.tuning.lock().caveats.push(Caveat::UntriedPatches { count, total });
        }
        self.try_combinations(self.get_remaining_budget(), true)
    }

    fn apply(&self, changes: &[Change]) -> Compilation {
        let base: WhatIf = self.compilation.what_if().clone();
        let what_if: WhatIf = changes.iter().fold(base, |all, change| all.merge(&change.what_if));
        let whole: Compilation =
            Compilation::new(&self.compilation.module, &what_if, &self.compilation.cancel);
        whole.for_function(self.function)
    }

    /// Returns `None` if the result says nothing about LLVM.
    fn compile(&self, changes: &[Change]) -> Result<Option<Trial>, Error> {
        let candidate: Compilation = self.apply(changes);
        // A change that crashes LLVM on another function is no fix.
        let trial: Trial = match candidate
            .compile_to_assembly()
            .and_then(|_| candidate.get_function_assembly(self.function))
        {
            Ok(code) => Trial::new(changes, Ok(Usage::measure(&code))),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(Error::Llvm(message)) => Trial::new(changes, Err(message)),
            Err(_) => return Ok(None),
        };
        if let (Ok(usage), Requirement::ChangedLlvm) = (&trial.outcome, trial.get_requirement()) {
            let improves_on = |other: &Usage| !dominates(self.score(other), self.score(usage));
            // Stopping and resuming LLVM can change the code by itself.
            let resume = || {
                optional(
                    self.compilation.with_cuts_of(&candidate).get_function_assembly(self.function),
                )
            };
            if !improves_on(&self.baseline)
                || resume()?.is_some_and(|code| !improves_on(&Usage::measure(&code)))
                || self.enables_known_bug(&candidate, changes)?
            {
                return Ok(None);
            }
        }
        Ok(Some(trial))
    }

    /// Some rules restore a bug of an older LLVM, whose code is cheap because it is wrong.
    fn enables_known_bug(
        &self,
        candidate: &Compilation,
        changes: &[Change],
    ) -> Result<bool, Error> {
        let count_warnings = |compilation: &Compilation, pass: &Pass| -> Result<usize, Error> {
            let traced = optional(compilation.get_trace(self.function, pass))?;
            let steps = traced.iter().flat_map(|traced| &traced.trace.steps);
            Ok(steps.filter(|step| step.warning.is_some()).count())
        };
        for pass in candidate.module.list_stepped_passes() {
            let rules = candidate.find_stepper(pass).into_iter().flat_map(Stepper::rules);
            if iproduct!(rules, changes)
                .any(|(rule, change)| change.what_if.rules.contains_key(rule.name))
                && count_warnings(candidate, pass)? > count_warnings(self.compilation, pass)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn try_candidates(&self, candidates: &[Vec<Change>]) -> Result<(), Error> {
        let start: usize = self.trials.lock().len();
        let results = parallel_map(candidates, |changes| {
            let trial: Option<Trial> = self.compile(changes)?;
            self.tuning.lock().compile_count += 1;
            let mut trials = self.trials.lock();
            trials.extend(trial.clone());
            self.publish(&trials).map(|()| trial)
        });
        // The order of completion must not break ties.
        let ordered: Vec<Trial> = results.into_iter().flatten_ok().try_collect()?;
        let mut trials = self.trials.lock();
        trials.splice(start.., ordered);
        self.publish(&trials)
    }

    /// Adds to each optimal trial a change that helped by itself, until nothing new is left to try.
    fn try_combinations(&self, mut budget: usize, is_for_patches: bool) -> Result<(), Error> {
        let get_key =
            |changes: &[Change]| changes.iter().map(|change| change.kind.clone()).collect();
        let mut tried: BTreeSet<BTreeSet<ChangeKind>> =
            self.trials.lock().iter().map(|t| get_key(&t.changes)).collect();
        let base: Score = self.score(&self.baseline);
        while budget > 0 {
            let trials: Vec<Trial> = self.trials.lock().clone();
            let pairs =
                iproduct!(self.find_optimal(&trials), &trials).filter_map(|(best, single)| {
                    let [new] = &single.changes[..] else { return None };
                    let scores = [best.outcome.as_ref().ok()?, single.outcome.as_ref().ok()?]
                        .map(|u| self.score(u));
                    let is_patch: bool =
                        best.get_requirement().max(new.requirement) == Requirement::ChangedLlvm;
                    let conflicts = |old: &Change| {
                        old.kind == new.kind || old.group.is_some() && old.group == new.group
                    };
                    let helps: bool = is_patch == is_for_patches && !dominates(base, scores[1]);
                    (helps && !best.changes.iter().any(conflicts)).then_some((scores, best, single))
                });
            let sorted = pairs.sorted_by_key(|(scores, ..)| estimate_combination(base, *scores));
            let combined = sorted.map(|(_, best, new)| [&*best.changes, &new.changes].concat());
            let untried = combined.filter(|changes| tried.insert(get_key(changes)));
            let round: Vec<Vec<Change>> = untried.take(ROUND_SIZE.min(budget)).collect();
            if round.is_empty() {
                break;
            }
            budget -= round.len();
            self.try_candidates(&round)?;
        }
        Ok(())
    }

    /// The middle end reads some options and attributes too, so for a source file clang's result counts.
    fn remeasure_with_clang(&self) -> Result<(), Error> {
        if self.compilation.module.provenance.source.is_none()
            || self.tuning.lock().baseline.fix.needs_changed_llvm()
        {
            return Ok(());
        }
        let trials: Vec<Trial> = self.trials.lock().clone();
        let remeasured = parallel_map(&self.find_optimal(&trials), |trial| {
            self.compile_with_clang(&trial.changes)
        });
        let failures = trials.iter().filter(|trial| trial.outcome.is_err()).cloned().map(Ok);
        *self.trials.lock() = remeasured.into_iter().chain(failures).try_collect()?;
        self.tuning.lock().caveats.push(Caveat::MeasuredWithClang);
        Ok(())
    }

    /// Measures `changes` as if their attributes were written in the source.
    fn compile_with_clang(&self, changes: &[Change]) -> Result<Trial, Error> {
        let (module, cancel) = (&self.compilation.module, &self.compilation.cancel);
        let candidate: Compilation = self.apply(changes);
        let fix: Fix = Fix::export(&candidate, self.function)?;
        let get_code = |compilation: Compilation| compilation.get_function_assembly(self.function);
        let measure = |result: Result<Compilation, Error>| match result.and_then(get_code) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            code => Ok(code.map(|code| Usage::measure(&code)).map_err(|error| error.to_string())),
        };
        let rebuild = |flags: &[String], what_if: &WhatIf| match flags {
            [] => measure(Ok(Compilation::new(module, what_if, cancel))),
            _ => measure(
                reopen_with_flags(module, flags, cancel)
                    .map(|new| Compilation::new(&new, what_if, cancel)),
            ),
        };
        let attributes = candidate.what_if().attributes.clone();
        let outcome = rebuild(&fix.get_option_args(), &WhatIf { attributes, ..WhatIf::default() })?;
        // The kernel's own attribute overrides a default one from clang's command line.
        let needs_source_edit: bool = !fix.source_attributes.is_empty()
            && rebuild(&fix.clang_args, &WhatIf::default())? != outcome;
        let llc_usage = measure(Ok(candidate.without_middle_end()))?
            .ok()
            .filter(|usage| outcome.as_ref() != Ok(usage));
        Ok(Trial { changes: changes.to_vec(), outcome, llc_usage, needs_source_edit })
    }

    fn score(&self, usage: &Usage) -> Score {
        usage.compute_score(&self.baseline)
    }

    /// Returns the trials that neither the baseline nor another trial dominates, the best first. Of
    /// equal ones, the simplest is kept.
    fn find_optimal<'t>(&self, trials: &'t [Trial]) -> Vec<&'t Trial> {
        let compiled =
            trials.iter().filter_map(|trial| Some((trial, trial.outcome.as_ref().ok()?)));
        let ranked = compiled.sorted_by_key(|(trial, usage)| {
            let tie_breaker: (usize, u32) = (trial.changes.len(), usage.resources.instructions);
            (trial.get_requirement(), self.score(usage), tie_breaker)
        });
        let (mut optimal, mut scores): (Vec<&Trial>, Vec<Score>) =
            (vec![], vec![self.score(&self.baseline)]);
        for (trial, usage) in ranked {
            if !scores.iter().any(|&other| dominates(other, self.score(usage))) {
                scores.push(self.score(usage));
                optimal.push(trial);
            }
        }
        optimal
    }

    fn publish(&self, trials: &[Trial]) -> Result<(), Error> {
        let adds_scratch =
            |usage: &Usage| usage.resources.scratch_bytes > self.baseline.resources.scratch_bytes;
        let optimal = self.find_optimal(trials).into_iter();
        let optimal = optimal.sorted_by_key(|trial| trial.outcome.as_ref().is_ok_and(adds_scratch));
        let [mut fixes, mut patches, mut failures]: [Vec<Row>; 3] = Default::default();
        for trial in optimal.chain(trials.iter().filter(|trial| trial.outcome.is_err())) {
            let candidate: Compilation = self.apply(&trial.changes);
            let mut fix: Fix = Fix::export(&candidate, self.function)?;
            if trial.needs_source_edit {
                fix.require_source_edit();
            }
            let rows: &mut Vec<Row> = match trial.get_requirement() {
                _ if trial.outcome.is_err() => &mut failures,
                Requirement::ChangedLlvm => &mut patches,
                _ => &mut fixes,
            };
            let (what_if, baseline, max_waves) =
                (candidate.what_if().clone(), self.baseline.clone(), self.max_waves);
            rows.push(Row { trial: trial.clone(), what_if, fix, baseline, max_waves });
        }
        let mut tuning = self.tuning.lock();
        (tuning.fixes, tuning.patches, tuning.failures) = (fixes, patches, failures);
        (self.on_progress)(&tuning);
        Ok(())
    }
}

/// Whether `left` is worse in no component.
fn dominates(left: Score, right: Score) -> bool {
    left.iter().zip(right).all(|(&left, right)| left <= right)
}

/// Returns the score change if both trials keep their gains, in thousandths of `base`.
fn estimate_combination(base: Score, scores: [Score; 2]) -> i64 {
    let get_gain = |n: usize| scores.iter().map(|score| (score[n] - base[n]).min(0)).sum::<i64>();
    (0..base.len()).map(|n| 1000 * get_gain(n) / base[n].abs().max(1)).sum()
}
