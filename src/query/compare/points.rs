//! The points at which one pipeline can be stopped and the other resumed.

use itertools::Itertools;

use crate::compile::Compilation;
use crate::llvm::{Pass, PassKind, PassRole, get_canonical_pass_name};
use crate::timeline::find_common_subsequence;

pub fn get_transforms(side: &Compilation) -> Vec<&Pass> {
    side.module.get_passes().iter().filter(|pass| pass.kind != PassKind::Analysis).collect()
}

/// Returns each point as the pass that follows it on each side.
pub fn find_switch_points(sides: [&Compilation; 2]) -> Vec<[&Pass; 2]> {
    let [left, right]: [Vec<&Pass>; 2] = sides.map(get_transforms);
    let [left_names, right_names] =
        [&left, &right].map(|passes| passes.iter().map(|pass| get_canonical_pass_name(&pass.name)));
    // After a pass that both run, each may continue with one that the other lacks.
    let pairs = find_common_subsequence(left_names, right_names)
        .into_iter()
        .flat_map(|(l, r)| [(l, r), (l + 1, r + 1)]);
    let points = pairs
        .dedup()
        .filter_map(|(l, r)| Some([get_resumable(&left, l)?, get_resumable(&right, r)?]));
    points.filter(|[left, right]| left.reads == right.reads).collect()
}

fn get_resumable<'a>(passes: &[&'a Pass], index: usize) -> Option<&'a Pass> {
    let pass: &Pass = passes.get(index).filter(|pass| index > 0 && pass.can_start_pipeline())?;
    // An allocator's assignment is in no dump and no file until the rewriter has run.
    let last = passes[..index]
        .iter()
        .rfind(|pass| pass.needs_rewriter() || pass.has_role(PassRole::Rewriter));
    last.is_none_or(|last| !last.needs_rewriter()).then_some(pass)
}
