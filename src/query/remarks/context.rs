//! One function of one compilation, with access to its steppers' traces.

use std::sync::Arc;

use crate::code::ir::Function;
use crate::compile::{Compilation, Error, ModuleState, PassTrace, optional};
use crate::llvm::Side;
use crate::trace::Topic;

#[derive(Clone, Copy)]
pub struct FunctionContext<'a> {
    pub compilation: &'a Compilation,
    pub function: &'a str,
}

impl FunctionContext<'_> {
    /// Returns the trace of the first stepper that makes remarks on `topic`.
    pub fn find_trace(self, topic: Topic) -> Result<Option<Arc<PassTrace>>, Error> {
        let Self { compilation, function } = self;
        let pass = compilation.module.list_stepped_passes().find(|pass| {
            compilation.find_stepper(pass).is_some_and(|stepper| stepper.topics().contains(&topic))
        });
        pass.map_or(Ok(None), |pass| optional(compilation.get_trace(function, pass)))
    }

    pub fn parse_input(self, traced: &PassTrace) -> Option<Function> {
        let state: Arc<ModuleState> =
            self.compilation.capture_module(&traced.pass, Side::Before).ok()?;
        Function::parse(state.get_code(self.function)?.text, &state.module).ok()
    }
}
