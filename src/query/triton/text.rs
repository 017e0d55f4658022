//! The sentences for a user of Triton.

use std::fmt;

use super::comparison::TritonNote;

impl fmt::Display for TritonNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::NoAssembly => "Triton has an LLVM of its own, and no .amdgcn is here to hold this compile against".into(),
            Self::Same(function) => format!("@{function} has the instructions of Triton's own .amdgcn"),
            Self::Differs { function, expected, actual } => format!(
                "this is not Triton's compile of @{function}: Triton has an LLVM of its own\n  Triton: {expected}\n  here:   {}",
                actual.as_ref().map_or("no code".into(), ToString::to_string)
            ),
            Self::LaunchLdsBytes(bytes) => format!("Triton gives {bytes} bytes of LDS at launch, which the assembly's figures leave out; the report counts them"),
        })
    }
}
