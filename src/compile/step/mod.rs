//! Running steppers on a pass's real input, and resuming LLVM on their output.

mod analyses;
mod execute;
mod segments;

pub use analyses::collect_analyses;
pub use segments::{
    build_assembly_request, capture_assembly, capture_module, capture_ordered_input, capture_stop,
    create_stepper, find_segment, get_pass_result, is_cut_at, list_cuts_before,
};
