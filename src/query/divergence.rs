//! The values that LLVM's uniformity analysis finds divergent, before and after a pass.

use rustc_hash::FxHashSet;

use super::error::QueryError;
use crate::code::ir::Function;
use crate::compile::{Compilation, Error, ModuleState};
use crate::llvm::{Format, Pass, Side};
use crate::parallel::join;
use crate::steppers::{UNIFORMITY, divergent_values};

/// Each side has its own numbering.
pub struct Divergence {
    pub before: FxHashSet<String>,
    /// `None` for machine code.
    pub after: Option<FxHashSet<String>>,
}

/// `stepped` is the function as a stepper leaves it, which may have other names than LLVM's output.
pub fn compute_divergence(
    compilation: &Compilation,
    function: &str,
    pass: &Pass,
    stepped: Option<String>,
) -> Result<Divergence, Error> {
    let analyze = |state: &ModuleState| -> Result<FxHashSet<String>, Error> {
        let results = compilation.collect_analyses(&[UNIFORMITY], state, function, pass)?;
        let names = state.get_code(function).and_then(|code| {
            let parsed: Function = Function::parse(code.text, &state.module).ok()?;
            let values = divergent_values(&parsed, &results)?.into_iter();
            Some(values.map(|value| parsed.name(value).to_owned()).collect())
        });
        Ok(names.ok_or(QueryError::NotAnalyzed)?)
    };
    let analyze_output = || match (compilation.capture_module(pass, Side::After)?, stepped) {
        (state, Some(text)) => {
            analyze(&state.replace_functions(&[(function, text)].into_iter().collect()))
        }
        (state, None) => analyze(&state),
    };
    let (before, after) = join(
        || analyze(&*compilation.capture_module(pass, Side::Before)?),
        || (pass.writes == Format::Ir).then(analyze_output).transpose(),
    );
    Ok(Divergence { before: before?, after: after? })
}
