//! Stepping a pass, and comparing the stepper's outcome with LLVM's output.

mod cross_function_state;
mod traces;
mod validator;

pub use traces::trace_pass;
