//! Runs every test case on every snapshot, on two threads.

use std::cmp::Reverse;

use itertools::Itertools;
use parking_lot::Mutex;

use super::stages::{Stages, run_on_two_threads};
use crate::compile::Error;
use crate::exec::{Follower, Judgement, Program, Stop, Trial};
use crate::parallel::parallel_map;

/// The approximate total size of the snapshots that are held decoded at once.
const MAX_DECODED_LINES: usize = 40_000;

type Decoded = Result<Program, Stop>;

/// One test case, with its results on the decoded snapshots.
struct Column<'a> {
    checker: Follower<'a>,
    step_count: u64,
    results: Vec<Judgement>,
}

/// Returns one row for each snapshot, with one result for each test case.
pub fn check_snapshots(
    stages: &Stages,
    cases: &[Trial],
    on_progress: &(dyn Fn(f64) + Sync),
) -> Result<Vec<Vec<Judgement>>, Error> {
    let build_column = |case| Column {
        checker: Follower::new(&stages.subject, case),
        step_count: case.steps(),
        results: vec![],
    };
    let mut columns: Vec<Column> = cases.iter().map(build_column).collect();
    let max_lines: usize = stages.all.iter().fold(1, |max, stage| max.max(stage.code.lines.len()));
    let total_steps =
        stages.all.len() as f64 * cases.iter().map(Trial::steps).sum::<u64>().max(1) as f64;
    let (mut rows, mut nonterminating, done) = (Vec::new(), None, Mutex::new(0.0));
    for chunk in (0..stages.all.len()).collect_vec().chunks((MAX_DECODED_LINES / max_lines).max(4))
    {
        let decoded: Vec<Decoded> = parallel_map(chunk, |&stage| stages.decode_stage(stage));
        let groups: Vec<&[Decoded]> = decoded.chunk_by(|left, right| left == right).collect();
        // A column stops at the step limit, since what follows depends on the other test cases.
        let queue =
            Mutex::new(columns.iter_mut().sorted_by_key(|column| Reverse(column.step_count)));
        let pop_column = || queue.lock().next();
        run_on_two_threads(&|| {
            while let Some(column) = pop_column() {
                column.results.clear();
                for group in groups.iter().take_while(|_| stages.check_cancelled().is_ok()) {
                    column.results.push(check(&mut column.checker, &group[0]));
                    let mut done = done.lock();
                    *done += (column.step_count * group.len() as u64) as f64 / total_steps;
                    on_progress(*done);
                    if let Some(Judgement::Endless) = column.results.last() {
                        break;
                    }
                }
            }
        });
        drop(queue);
        for (group_index, group) in groups.iter().enumerate() {
            stages.check_cancelled()?;
            let row =
                columns.iter_mut().enumerate().map(|(case, Column { checker, results, .. })| {
                    let known: Option<Judgement> = results.get(group_index).cloned();
                    match known.unwrap_or_else(|| check(checker, &group[0])) {
                        Judgement::Endless => {
                            confirm_nontermination(checker, &group[0], case, &mut nonterminating)
                        }
                        result => result,
                    }
                });
            rows.extend(std::iter::repeat_n(row.collect(), group.len()));
        }
    }
    Ok(rows)
}

fn check(checker: &mut Follower, program: &Decoded) -> Judgement {
    program
        .as_ref()
        .map_or_else(|stop| Judgement::Unchecked(stop.clone()), |code| checker.judge(code))
}

/// The extended step limit is slow, so it is only used until one test case is `confirmed`.
fn confirm_nontermination(
    checker: &mut Follower,
    program: &Decoded,
    case: usize,
    confirmed: &mut Option<usize>,
) -> Judgement {
    if let Some(confirmed) = *confirmed {
        return if confirmed == case { Judgement::Endless } else { checker.retire() };
    }
    checker.is_patient = true;
    let result: Judgement = check(checker, program);
    if matches!(result, Judgement::Endless) {
        (*confirmed, checker.is_patient) = (Some(case), false);
    }
    result
}
