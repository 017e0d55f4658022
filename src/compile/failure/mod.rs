//! What follows from a failure of LLVM: the pass at fault, a reproducer and the remaining assembly.

mod attribution;
mod illegal_copy;
mod partial_assembly;
mod reproduction;
mod verifier;

pub use attribution::{
    FailureAttribution, attribute_error, attribute_in_timeline, compile_to_assembly, find_failure,
};
pub use partial_assembly::{PartialAssembly, compile_partial_assembly};
pub use reproduction::find_failing_invocation;
pub use verifier::verify_function;
