//! `gfxstep emit`.

use anyhow::Result;

use super::context::Context;
use super::output::Output;
use super::status::Status;
use crate::compile::{Compilation, Request, WhatIf};
use crate::llvm::Side;
use crate::query::emit::{Emitted, emit_assembly, emit_module, emit_run_line_output};

pub fn execute(context: &Context, is_asm: bool, side: Side, out: &mut Output) -> Result<Status> {
    out.show_spinner("compiling")?;
    let compiles_at_once: bool = is_asm && context.what_if == WhatIf::default();
    let request: Request =
        Request { compiles_at_once, ..context.build_request(Some(context.get_file()?))? };
    // Labels and line numbers are those of the whole module, also with `--function`.
    let compilation: Compilation = context.compile_module(&request, out)?;
    let follows_run_line: bool = request.run_line.is_some() && request.pass.is_none();
    if !is_asm {
        context.check_in_background(&compilation);
    }
    let Emitted { code, warnings, failure } = if is_asm {
        emit_assembly(&compilation, context.get_function(&compilation.module)?)?
    } else if follows_run_line && side == Side::After && !compilation.is_what_if() {
        emit_run_line_output(&compilation)?
    } else {
        emit_module(&compilation, context.get_pass(&compilation.module)?, side)?
    };
    out.print_raw(&code)?;
    warnings.iter().try_for_each(|warning| out.warn(warning))?;
    failure.map_or(Ok(Status::Done), |failure| Err(failure.into()))
}
