//! `report`: each function's resource usage, what limits it, and where that arose.

mod causes;
mod result;
pub mod text;

pub use result::{Caveat, JumpTarget, Report};

use super::allocation::{Allocation, compute_allocations};
use super::assembly::find_loops;
use super::occupancy::{Occupancy, compute_occupancies};
use crate::code::Language;
use crate::code::asm::Resources;
use crate::compile::{Compilation, Error, map_batches, optional};
use crate::llvm::{Pass, PassRole};
use crate::parallel::{join, parallel_map};

/// Omits the `functions` for which LLVM emits no code. Also returns LLVM's failure, if any.
pub fn compute_reports(
    compilation: &Compilation,
    functions: &[&str],
) -> Result<(Vec<Report>, Option<Error>), Error> {
    let mut reports: Vec<Report> = Vec::new();
    let mut failure: Option<Error> = None;
    let work = |compilation: &Compilation, batch: &[&str]| {
        let (found, error): (Vec<Report>, Option<Error>) = match report_batch(compilation, batch) {
            Ok(found) => (found, compilation.compile_partial_assembly()?.failure),
            Err(error @ Error::Llvm(_)) => (Vec::new(), Some(error)),
            Err(error) => return Err(error),
        };
        let mut found = found.into_iter().peekable();
        let take = |name: &&str| {
            (found.next_if(|report| report.allocation.function == *name), error.clone())
        };
        Ok(batch.iter().map(take).collect())
    };
    map_batches(compilation, functions, work, |_, (report, error)| {
        reports.extend(report);
        failure = failure.take().or(error);
        Ok::<(), Error>(())
    })?;
    Ok((reports, failure))
}

fn report_batch(compilation: &Compilation, functions: &[&str]) -> Result<Vec<Report>, Error> {
    let compute_occupancies = || {
        let assembly = compilation.compile_partial_assembly()?.finished.get_assembly();
        let emitted =
            functions.iter().filter_map(|&name| Some((name, &assembly.function(name)?.resources)));
        compute_occupancies(compilation, &emitted.collect::<Vec<(&str, &Resources)>>())
    };
    let (occupancies, allocations) =
        join(compute_occupancies, || compute_allocations(compilation, functions));
    let baseline = compilation
        .is_what_if()
        .then(|| optional(compilation.get_baseline().compile_to_assembly()));
    let baseline = baseline.transpose()?.flatten().map(|compiled| compiled.get_assembly());
    let mut reports: Vec<Report> = Vec::new();
    for (index, allocation) in allocations?.into_iter().enumerate() {
        let (occupancy, mut caveats): (Option<Occupancy>, Vec<Caveat>) = match &occupancies {
            Ok(occupancies) => (occupancies[index].clone(), Vec::new()),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => (None, vec![Caveat::UnknownLimits(error.clone())]),
        };
        caveats.extend(find_caveats(compilation, &allocation, occupancy.is_some()));
        let baseline = baseline.as_ref().and_then(|file| file.function(&allocation.function));
        let (baseline, loops) = (baseline.cloned(), find_loops(&allocation.code));
        reports.push(Report { allocation, baseline, occupancy, loops, causes: vec![], caveats });
    }
    let stepped: Vec<&Pass> = compilation.module.list_stepped_passes().collect();
    let shared: Compilation = compilation.with_shared_capture(&stepped);
    let causes = parallel_map(&reports, |report| causes::find_avoidable_causes(&shared, report));
    for (report, causes) in reports.iter_mut().zip(causes) {
        match causes {
            Ok(causes) => report.causes = causes,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => report.caveats.push(Caveat::UnknownCauses(error)),
        }
    }
    Ok(reports)
}

/// Lists what the report cannot show, since an empty section reads as "nothing found".
fn find_caveats(
    compilation: &Compilation,
    allocation: &Allocation,
    is_kernel: bool,
) -> Vec<Caveat> {
    let Allocation { code, peak, spilled, scratch, has_names, .. } = allocation;
    let Resources { instructions, vgprs, spills, scratch_bytes, .. } = code.resources;
    let lacks = |role: PassRole| compilation.module.pipeline.describe_missing_role(role);
    let bytes: u32 = scratch_bytes.unwrap_or(0);
    // The spills of a callable function include its callee-saved registers.
    let lacks_spills: bool = is_kernel && spills > Some(0) && spilled.is_empty() && peak.is_none();
    let lacks_scratch: bool = bytes > 0 && scratch.is_empty();
    let lacks_names: bool = !has_names && compilation.module.language == Language::Ir;
    let caveats: [(bool, Caveat); 6] = [
        // A function of one instruction may have only the wait on entry.
        (peak.is_none() && instructions > 1, Caveat::NoPeak),
        (peak.is_some() && lacks_names, Caveat::NoNames),
        (vgprs.is_none() || scratch_bytes.is_none(), Caveat::IncompleteResources),
        (lacks_scratch, Caveat::UnknownScratch(bytes, lacks(PassRole::FrameLowering))),
        (lacks_spills, Caveat::UnknownSpills(lacks(PassRole::Allocator))),
        (code.has_dynamic_stack, Caveat::DynamicStack),
    ];
    caveats.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat)).collect()
}
