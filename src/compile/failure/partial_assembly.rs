//! The assembly that exists although LLVM fails: what it printed anyway, or the other functions'.

use std::sync::Arc;

use super::attribution::compile_to_assembly;
use crate::code::Language;
use crate::compile::capture::InvocationOutput;
use crate::compile::context::CompileContext;
use crate::compile::error::{Error, optional};
use crate::compile::step::capture_assembly;

/// Each function that LLVM crashes on costs another compile.
const MAX_CRASHING_FUNCTIONS: usize = 8;

pub struct PartialAssembly {
    pub finished: Arc<InvocationOutput>,
    /// The failure, and what is missing because of it.
    pub failure: Option<Error>,
    /// The functions of `finished`, if others had to be left out.
    pub compiled_functions: Option<Vec<String>>,
}

pub fn compile_partial_assembly(context: &CompileContext) -> Result<PartialAssembly, Error> {
    let mut finished: Arc<InvocationOutput> = capture_assembly(context)?;
    let message: String = match compile_to_assembly(context) {
        Ok(finished) => {
            return Ok(PartialAssembly { finished, failure: None, compiled_functions: None });
        }
        Err(Error::Llvm(message)) => message,
        Err(other) => return Err(other),
    };
    let (module, get_error) = (&context.module, || Error::Llvm(message.clone()));
    let (mut crashing, mut survivors): (Vec<String>, Option<Vec<String>>) = (Vec::new(), None);
    while let Some(failure) =
        finished.output.failure.as_ref().filter(|failure| !failure.is_recoverable)
    {
        let can_retry = module.language == Language::Ir && crashing.len() < MAX_CRASHING_FUNCTIONS;
        let function = failure.function.clone().filter(|name| !crashing.contains(name));
        crashing.push(function.filter(|_| can_retry).ok_or_else(get_error)?);
        let dependent = module.source_module.module.referring_to(&crashing);
        let mut independent: Vec<String> = module.functions.clone();
        independent.retain(|name: &String| {
            context.contains_function(name) && !dependent.contains(&**name)
        });
        if independent.is_empty() {
            return Err(get_error());
        }
        let rest: CompileContext = context.with_extracted(survivors.insert(independent).clone());
        finished = optional(capture_assembly(&rest))?.ok_or_else(get_error)?;
    }
    let consequence: String = if crashing.is_empty() {
        "LLVM printed the assembly anyway; where it reports an error, the code is not to be run"
            .to_owned()
    } else {
        let names: String = crashing.join(", @");
        format!("the other functions were compiled without @{names} and its callers")
    };
    let failure: Option<Error> = Some(Error::Llvm(format!("{message}\n{consequence}")));
    Ok(PartialAssembly { finished, failure, compiled_functions: survivors })
}
