//! What differs between LLVM releases in this pass.

use crate::steppers::Rule;

pub static ALL: [&Rule; 5] =
    [&SIZE_CAP, &NESTED_ARRAYS, &GEP_CHAINS, &BYTE_OFFSETS, &REFUSED_KEEPS_LDS];

pub static SIZE_CAP: Rule = Rule {
    name: "alloca.size-cap",
    values: &["16-elements", "16-registers", "32-registers"],
    defaults: &[(19, "16-elements"), (21, "16-registers"), (22, "32-registers")],
    upstream: "",
    about: "The largest vector that an alloca may become, where no option or attribute says otherwise.",
};

pub static NESTED_ARRAYS: Rule = Rule {
    name: "alloca.nested-arrays",
    values: &["off", "on"],
    defaults: &[(19, "off"), (21, "on")],
    upstream: "",
    about: "Whether arrays of arrays and of vectors are flattened into one vector.",
};

pub static GEP_CHAINS: Rule = Rule {
    name: "alloca.gep-chains",
    values: &["off", "on"],
    defaults: &[(19, "off"), (21, "on")],
    upstream: "",
    about: "Whether an index may come from several GEPs, and be a variable times a stride plus a constant.",
};

pub static BYTE_OFFSETS: Rule = Rule {
    name: "alloca.byte-offsets",
    values: &["off", "on"],
    defaults: &[(19, "off"), (23, "on")],
    upstream: "",
    about: "Whether a GEP's stride may be less than an element, if the known bits of its index make up the rest.",
};

pub static REFUSED_KEEPS_LDS: Rule = Rule {
    name: "alloca.refused-keeps-lds",
    values: &["on", "off"],
    defaults: &[(19, "on"), (22, "off")],
    upstream: "",
    about: "Whether an alloca that fits in LDS but is refused for its uses still takes that room from the others.",
};
