//! Compiles the changes that a stepper suggests against a remark's outcome.

use super::context::FunctionContext;
use super::result::SuggestionResult;
use crate::compile::{Compilation, Error, PassTrace, Verdict, optional};
use crate::trace::{Conclusion, Lever};

pub fn try_suggestions(
    FunctionContext { compilation, function }: FunctionContext,
    traced: &PassTrace,
    remark: &Conclusion,
) -> Result<Vec<(Lever, SuggestionResult)>, Error> {
    let mut outcomes: Vec<String> = vec![remark.result.clone()];
    let mut try_change = |change: &Lever| -> Result<Option<SuggestionResult>, Error> {
        let changed: Compilation = compilation.apply_suggestion(function, &traced.pass, change)?;
        let new_trace = changed.get_trace(function, &traced.pass)?;
        let mut remarks = new_trace.trace.conclusions.iter();
        let new_remark: Option<&Conclusion> =
            remarks.find(|r| r.subject.name == remark.subject.name);
        let Some(new_remark) = new_remark.filter(|_| new_trace.verdict == Verdict::Match) else {
            return Ok(None);
        };
        if outcomes.contains(&new_remark.result) {
            return Ok(Some(SuggestionResult::NoEffect));
        }
        outcomes.push(new_remark.result.clone());
        let [old, new] =
            [compilation, &changed].map(|side| optional(side.get_function_assembly(function)));
        let usage = old?.zip(new?).map(|(old, new)| [old.resources.clone(), new.resources.clone()]);
        Ok(Some(SuggestionResult::Effective(new_remark.brief.clone(), usage)))
    };
    let results = remark.levers.iter().filter(|change| !change.is_empty()).map(|change| {
        let result: Option<SuggestionResult> = optional(try_change(change))?.flatten();
        Ok((change.clone(), result.unwrap_or(SuggestionResult::Unconfirmed)))
    });
    results.collect()
}
