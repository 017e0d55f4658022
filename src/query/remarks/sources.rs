//! Finds the source lines of a remark's subjects, since clang leaves most loads unnamed.

use std::sync::Arc;

use super::context::FunctionContext;
use super::result::{ExplainedRemark, SourceSubject};
use super::waits::WaitMapping;
use crate::code::asm::SourceLine;
use crate::code::ir::{Function, InstId};
use crate::compile::{Error, ModuleState};
use crate::llvm::Side;
use crate::trace::{Conclusion, Subject, Topic};

type Sources = Vec<(SourceSubject, SourceLine)>;

pub fn find_sources(
    context: FunctionContext,
    explained: &ExplainedRemark,
) -> Result<Sources, Error> {
    let remark: &Conclusion = explained.get_remark();
    Ok(match remark.topic {
        _ if !context
            .compilation
            .module
            .source_module
            .module
            .has_debug_locations(context.function) =>
        {
            Vec::new()
        }
        Topic::Wait => WaitMapping::compute(context)?.map_or_default(|mapping| {
            let locate = |access: &Subject| {
                let source =
                    mapping.assembly.lines[mapping.get_line(access.line)?].source.clone()?;
                Some((SourceSubject::Access(Arc::clone(&access.name)), source))
            };
            remark.because.iter().filter_map(locate).collect()
        }),
        Topic::Load | Topic::Uniformity => find_ir_sources(context, explained).unwrap_or_default(),
        _ => Vec::new(),
    })
}

/// Locates the remark's subject, and the causes at the end of its chain.
fn find_ir_sources(context: FunctionContext, explained: &ExplainedRemark) -> Option<Sources> {
    let input: Arc<ModuleState> =
        context.compilation.capture_module(&explained.traced.pass, Side::Before).ok()?;
    let function: Function = context.parse_input(&explained.traced)?;
    let locate = |subject: &Subject| {
        let inst: InstId =
            function.all_insts().find(|&id| function.line_of(id) == subject.line.0)?;
        let kind: SourceSubject = match function.value_named(&subject.name) {
            Some(_) => SourceSubject::Value(Arc::clone(&subject.name)),
            None => SourceSubject::Instruction(function.opcode(inst)),
        };
        Some((kind, function.source_line(inst, &input.module)?))
    };
    let root: &Conclusion = explained.iter_chain().last()?;
    let subjects =
        [&explained.get_remark().subject, &root.subject].into_iter().chain(&root.because);
    Some(subjects.filter_map(locate).collect())
}
