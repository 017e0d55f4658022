//! The modules that several files of tests use, by their paths from the project's root.

pub const ARM_ORDER: &str = "examples/arm-order.ll";
pub const BYTE_LOOP: &str = "examples/byte-loop.ll";
pub const ONE_MORE_WAVE: &str = "examples/one-more-wave.ll";
pub const SCRATCH_ARRAY: &str = "examples/scratch-array.ll";
pub const VECTOR_LOAD: &str = "examples/vector-load.ll";
pub const WAIT_COUNTS: &str = "examples/wait-counts.ll";
pub const WRONG_BYTE: &str = "examples/wrong-byte.ll";

pub const CALLS: &str = "src/tests/fixtures/pipeline/calls.ll";
pub const EAGER: &str = "src/tests/fixtures/causes/eager.ll";
pub const HEIRS: &str = "src/tests/fixtures/causes/heirs.ll";
pub const MAKERS: &str = "src/tests/fixtures/causes/makers.ll";
pub const SPELLINGS: &str = "src/tests/fixtures/ir/spellings.ll";

pub const BYTE_LOOP_TEXT: &str = include_str!("../../../examples/byte-loop.ll");

/// That kernel with a loop counter that starts at `first`.
pub fn byte_loop_starting_at(first: u32) -> String {
    BYTE_LOOP_TEXT.replace("[ 1, %entry ]", &format!("[ {first}, %entry ]"))
}

/// `module` with enough comments to count as large.
pub fn pad_module(module: &str) -> String {
    module.to_owned() + &"; padding\n".repeat(25_000)
}

/// `module` with a kernel that makes it large. Its instructions are dead, and so cheap to compile.
pub fn append_filler(module: &str) -> String {
    let mut text = format!("{module}\ndefine amdgpu_kernel void @filler(i32 %x) {{\n");
    for index in 0..3600 {
        text.extend([format!("  %v{index} = add i32 %x, {index}\n")]);
    }
    text + "  ret void\n}\n"
}
