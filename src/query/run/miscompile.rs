//! From a test case that ends wrong to the pass that caused that, the smallest input that shows it,
//! and the decisions whose flip fixes it.

use itertools::Itertools;

use super::first_value::find_first_value;
use super::result::{FixingDecision, Miscompile, RunOptions};
use super::stages::{Stage, Stages};
use super::text::MAX_LISTED_READS;
use crate::code::Language;
use crate::compile::{Compilation, Error, ModuleState, WhatIf, optional};
use crate::exec::{Difference, Follower, Judgement, Output, Program, Search, Trial};
use crate::llvm::Side;
use crate::timeline::Snapshot;
use crate::trace::DecisionId;

/// The limits on the reference's executions while an input is shrunk.
const MAX_SHRINK_STEPS: u64 = 150_000;
const MAX_SHRINK_ATTEMPTS: u64 = 600;
/// Each flip runs the stepper again, so by default their number is also limited by their lines.
const MAX_FLIPS: usize = 200;
const MAX_FLIPPED_LINES: usize = 60_000;

/// The decoded snapshots that bear on a miscompile.
struct MiscompileContext<'a> {
    stages: &'a Stages<'a>,
    /// The earlier snapshots that may round differently, and then the last good one.
    earlier: Vec<Program>,
    first_bad: Program,
    /// The last snapshot that ran, if it is not `first_bad`.
    last: Option<Program>,
}

/// Returns the first and last index of the trailing mismatches in `results`, or `None` if the last
/// executed snapshot matches.
fn find_mismatch_range(results: &[&Judgement]) -> Option<[usize; 2]> {
    let last: usize = results.iter().rposition(|result| result.has_run())?;
    // Poison may prove harmless in the snapshots that could not be run.
    let is_poison: bool =
        matches!(results[last], Judgement::Differs(difference) if difference.is_poison);
    let last_good: Option<usize> =
        results[..last].iter().rposition(|result| matches!(result, Judgement::Same));
    let first: usize =
        (last_good.map_or(0, |index| index + 1)..=last).find(|&index| results[index].is_bad())?;
    (results[last].is_bad() && (!is_poison || last + 1 == results.len())).then_some([first, last])
}

fn get_difference(result: &Judgement) -> Option<Difference> {
    if let Judgement::Differs(difference) = result { Some(*difference) } else { None }
}

pub fn locate_miscompile(
    stages @ Stages { subject, all, .. }: &Stages,
    search: &Search,
    rows: &[Vec<Judgement>],
    options: &RunOptions,
) -> Result<Option<Miscompile>, Error> {
    // Prefer the test case that has wrong bits first, and then the shortest.
    let failing = search.trials.iter().enumerate().filter_map(|(index, case)| {
        let column: Vec<&Judgement> = rows.iter().map(|row| &row[index]).collect();
        let [first, last] = find_mismatch_range(&column)?;
        let wrong_bits: Option<usize> =
            (first..column.len()).find(|&at| column[at].is_plainly_bad());
        Some((wrong_bits.unwrap_or(usize::MAX), case.steps(), index, last))
    });
    let Some((.., index, last)) = failing.min() else { return Ok(None) };
    let case: &Trial = &search.trials[index];
    // Only the output that ends wrong is compared: another may have been wrong temporarily.
    let mut checker: Follower = Follower::new(subject, case);
    checker.only = get_difference(&rows[last][index]).map(|difference| difference.output);
    let (mut column, mut executed): (Vec<Judgement>, Vec<(usize, u64)>) = Default::default();
    for (stage, row) in rows.iter().enumerate() {
        stages.check_cancelled()?;
        checker.is_patient = row[index].has_run() && !matches!(row[index], Judgement::Endless);
        let program: Option<Program> =
            checker.is_patient.then(|| stages.decode_stage(stage).ok()).flatten();
        column
            .push(program.as_ref().map_or_else(|| row[index].clone(), |code| checker.judge(code)));
        executed.extend(program.map(|program| (stage, program.roundings())));
    }
    let Some([bad, last]) = find_mismatch_range(&column.iter().collect_vec()) else {
        return Ok(None);
    };
    let Ok(first_bad) = stages.decode_stage(bad) else { return Ok(None) };
    executed.retain(|&(stage, _)| stage < bad);
    let last_good: Option<usize> = executed.last().map(|&(stage, _)| stage);
    executed.dedup_by_key(|(_, roundings)| *roundings);
    let earlier = executed.iter().map(|&(stage, _)| stage).chain(last_good).dedup();
    let context: MiscompileContext = MiscompileContext {
        stages,
        earlier: earlier.filter_map(|stage| stages.decode_stage(stage).ok()).collect(),
        first_bad,
        last: stages.decode_stage(last).ok().filter(|_| last != bad),
    };
    let mut differences: [Option<Difference>; 2] =
        [&column[bad], &column[last]].map(get_difference);
    let shrunk: Option<Trial> =
        if options.is_brief { None } else { context.shrink(case, &mut differences)? };
    let case @ Trial { input, .. }: &Trial = shrunk.as_ref().unwrap_or(case);
    let thread: usize =
        differences[0].map_or(input.exec.trailing_zeros() as usize, |found| found.thread);
    let unchecked: &[Stage] = &all[last_good.map_or(0, |stage| stage + 1)..bad];
    let before: &Snapshot =
        last_good.map_or(&stages.timeline.entries[0].before, |stage| all[stage].code);
    let (decisions, untried_flip_count) = if options.is_brief {
        (Vec::new(), 0)
    } else {
        context.find_fixing_flips(&all[bad], case, options)?
    };
    Ok(Some(Miscompile {
        pass: all[bad].pass.id.clone(),
        unchecked_before: unchecked.iter().map(|stage| stage.pass.id.clone()).collect(),
        input: input.clone(),
        is_kernel: subject.is_kernel(),
        thread,
        lane: thread % subject.wave(),
        arguments: input.scalars(subject, thread),
        memory: case.memory_read_by(subject, thread).take(MAX_LISTED_READS + 1).collect(),
        differences,
        address: differences[0].and_then(|difference| match difference.output {
            Output::Memory(key) => Some(input.name_of(key, subject, thread)),
            Output::Returned { .. } => None,
        }),
        ends_in_machine_code: all[last].code.language == Language::Mir,
        first_value: differences[0].filter(|_| !options.is_brief).and_then(|difference| {
            let programs =
                [context.earlier.last().unwrap_or(&stages.reference), &context.first_bad];
            let recordings = programs.map(|program| case.record(subject, program).0);
            find_first_value(&recordings, [before, all[bad].code], &difference, subject.wave())
        }),
        decisions,
        untried_flip_count,
    }))
}

impl MiscompileContext<'_> {
    /// Returns a checker that has run the good snapshots, or `None` if `case` is wrong in the last.
    fn start_checker<'t>(&'t self, case: &'t Trial) -> Option<Follower<'t>> {
        let mut checker: Follower = Follower::new(&self.stages.subject, case);
        let last: Option<Judgement> =
            self.earlier.iter().map(|program| checker.judge(program)).last();
        last.is_none_or(|last| last.has_run() && !last.is_plainly_bad()).then_some(checker)
    }

    /// Returns the differences in the first bad and in the last snapshot, if `case` shows the bug.
    fn reproduce(&self, case: &Trial) -> Option<[Difference; 2]> {
        let mut checker: Follower = self.start_checker(case)?;
        let first: Difference = get_difference(&checker.judge(&self.first_bad))?;
        checker.only = Some(first.output);
        let Some(last) = &self.last else { return Some([first; 2]) };
        Some([first, get_difference(&checker.judge(last))?])
    }

    /// Returns a smaller test case that shows the bug, if there is one, and updates `differences`.
    fn shrink(
        &self,
        start: &Trial,
        differences: &mut [Option<Difference>; 2],
    ) -> Result<Option<Trial>, Error> {
        let Stages { subject, reference, arguments, .. } = self.stages;
        let mut attempts: u64 =
            (MAX_SHRINK_STEPS / start.steps().max(1)).clamp(6, MAX_SHRINK_ATTEMPTS);
        let mut best: Option<Trial> = None;
        'shrink: while let [Some(Difference { thread, .. }), Some(_)] = *differences {
            let current = best.as_ref().unwrap_or(start).input.clone();
            let inputs =
                [current.narrower(subject, thread), current.plainer(subject, thread, arguments)];
            for input in inputs.into_iter().flatten().take(attempts as usize) {
                self.stages.check_cancelled()?;
                attempts -= 1;
                if let Ok(case) = Trial::new(subject, reference, input, 2 * start.steps() + 100)
                    && case.input != current
                    && let Some(found) = self.reproduce(&case)
                {
                    (best, *differences) = (Some(case), found.map(Some));
                    continue 'shrink;
                }
            }
            break;
        }
        Ok(best)
    }

    /// Also returns the number of decisions that were not tried.
    fn find_fixing_flips(
        &self,
        stage: &Stage,
        case: &Trial,
        options: &RunOptions,
    ) -> Result<(Vec<FixingDecision>, usize), Error> {
        let Stages { compilation, function, .. } = *self.stages;
        let compile = |flip: Option<&DecisionId>| -> Compilation {
            let mut what_if: WhatIf = compilation.what_if().clone();
            flip.inspect(|flip| what_if.toggle_flip(flip));
            Compilation::new(&compilation.module, &what_if, &compilation.cancel)
                .for_function(function)
        };
        let check = |flip: Option<&DecisionId>| -> Result<Option<Judgement>, Error> {
            let Some(text) = optional(compile(flip).emit_module(stage.pass, Side::After))? else {
                return Ok(None);
            };
            let output: ModuleState = match stage.code.language {
                Language::Ir => ModuleState::from_ir(text),
                Language::Mir => ModuleState::from_mir_file(stage.pass.writes, text),
            };
            let program = output
                .get_snapshot(function)
                .and_then(|code| self.stages.decode(stage.entry, &code).ok());
            Ok(program.and_then(|program| Some(self.start_checker(case)?.judge(&program))))
        };
        // A stepper that does not reproduce LLVM's bug has no decision to blame for it.
        let has_bug = compilation.find_stepper(stage.pass).is_some()
            && check(None)?.is_some_and(|r| r.is_bad());
        let traced =
            has_bug.then(|| optional(compile(None).get_trace(function, stage.pass))).transpose()?;
        let Some(traced) = traced.flatten() else { return Ok((Vec::new(), 0)) };
        // A transformation that was made is a likelier cause than one that was not.
        let mut decisions =
            traced.trace.decisions().sorted_by_key(|(_, d)| (!d.flipped, !d.taken()));
        let default_count: usize =
            (MAX_FLIPPED_LINES / stage.code.lines.len().max(1)).clamp(8, MAX_FLIPS);
        let mut fixing: Vec<FixingDecision> = Vec::new();
        for (step, decision) in decisions.by_ref().take(options.max_flips.unwrap_or(default_count))
        {
            if matches!(check(Some(&decision.id))?, Some(Judgement::Same)) {
                let text: String = traced.trace.steps[step].text.clone();
                fixing.push(FixingDecision { id: decision.id.clone(), step, text });
            }
        }
        Ok((fixing, decisions.len()))
    }
}
