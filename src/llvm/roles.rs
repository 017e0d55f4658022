//! What a pass is for, under each name that a release of LLVM gives it.

/// The renames that do more than insert hyphens: the old name, then the new one.
const RENAMED_PASSES: [(&str, &str); 2] =
    [("processimpdefs", "process-implicit-defs"), ("callbrprepare", "inline-asm-prepare")];

/// A part of code generation that gfxstep must find in the pipeline to answer some question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::Display)]
pub enum PassRole {
    #[strum(to_string = "the end of instruction selection")]
    IselFinalization,
    #[strum(to_string = "the fixing of SGPR copies")]
    SgprCopyFixup,
    /// Gives each call the registers that its callee was seen to use.
    #[strum(to_string = "the propagation of register usage")]
    RegisterUsagePropagation,
    #[strum(to_string = "the register coalescer")]
    Coalescer,
    /// One instance for each register class: SGPRs, whole-wave VGPRs, the other VGPRs.
    #[strum(to_string = "the register allocator")]
    Allocator,
    #[strum(to_string = "the virtual register rewriter")]
    Rewriter,
    #[strum(to_string = "frame lowering")]
    FrameLowering,
}

impl PassRole {
    /// The names of the passes that can have this role, as any supported release spells them.
    pub fn get_pass_names(self) -> &'static [&'static str] {
        match self {
            Self::IselFinalization => &["finalize-isel"],
            Self::SgprCopyFixup => &["si-fix-sgpr-copies"],
            Self::RegisterUsagePropagation => &["reg-usage-propagation"],
            Self::Coalescer => &["register-coalescer"],
            Self::Allocator => &["greedy", "regallocbasic", "regallocfast"],
            Self::Rewriter => &["virt-reg-rewriter"],
            Self::FrameLowering => &["prolog-epilog"],
        }
    }
}

/// A key for the pass called `name` that is equal in every release.
pub fn get_canonical_pass_name(name: &str) -> String {
    iter_canonical_name(name).collect()
}

pub(super) fn iter_canonical_name(name: &str) -> impl Iterator<Item = char> {
    let renamed: Option<&(&str, &str)> = RENAMED_PASSES.iter().find(|(old, _)| *old == name);
    renamed.map_or(name, |(_, new)| new).chars().filter(|&character: &char| character != '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_is_recognised_under_its_name_in_each_release() {
        for (old, new) in [
            ("prologepilog", "prolog-epilog"),
            ("virtregrewriter", "virt-reg-rewriter"),
            ("processimpdefs", "process-implicit-defs"),
            ("inline-asm-prepare", "callbrprepare"),
        ] {
            assert_eq!(get_canonical_pass_name(old), get_canonical_pass_name(new));
        }
        assert_ne!(get_canonical_pass_name("sink"), get_canonical_pass_name("machine-sink"));
    }
}
