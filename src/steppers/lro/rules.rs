//! What differs between LLVM releases in this pass.

use crate::steppers::Rule;

pub static ALL: [&Rule; 7] = [
    &VISITED,
    &PROFITABILITY,
    &SAME_BLOCK_FILTER,
    &SDWA_SINK,
    &ELEMENT_WIDTH,
    &WIDEN_I1,
    &WIDEN_METADATA,
];

pub static VISITED: Rule = Rule {
    name: "lro.visited",
    values: &["shared", "per-root"],
    defaults: &[(19, "shared"), (21, "per-root")],
    upstream: "PR 147522",
    about: "Whether all roots share one Visited set, so that an abandoned root leaves marks behind.",
};

pub static PROFITABILITY: Rule = Rule {
    name: "lro.profitability",
    values: &["off", "on"],
    defaults: &[(19, "off"), (21, "on")],
    upstream: "",
    about: "Whether a value is coerced only if it reaches a user that gains from the packed form.",
};

pub static SAME_BLOCK_FILTER: Rule = Rule {
    name: "lro.same-block-filter",
    values: &["def", "user"],
    defaults: &[(19, "def"), (22, "user")],
    upstream: "PR 160909",
    about: "Whether the tested value or its user must be look-through for a same-block use to count.",
};

pub static SDWA_SINK: Rule = Rule {
    name: "lro.sdwa-sink",
    values: &["off", "on"],
    defaults: &[(19, "off"), (22, "on")],
    upstream: "",
    about: "Whether add, sub, and, or and xor on up to 32 bits of i8 or i16 are sinks on GPUs with SDWA.",
};

pub static ELEMENT_WIDTH: Rule = Rule {
    name: "lro.element-width",
    values: &["any", "divides-32"],
    defaults: &[(19, "any"), (23, "divides-32")],
    upstream: "",
    about: "Which element widths are coerced; one that does not divide 32 can give an invalid bitcast.",
};

pub static WIDEN_I1: Rule = Rule {
    name: "lro.widen-i1",
    values: &["bitcast", "trunc"],
    defaults: &[(19, "bitcast"), (20, "trunc")],
    upstream: "",
    about: "How a widened load gets back to a type that does not fill its bytes; the bitcast is invalid IR.",
};

pub static WIDEN_METADATA: Rule = Rule {
    name: "lro.widen-metadata",
    values: &["copy", "drop"],
    defaults: &[(19, "copy"), (23, "drop")],
    upstream: "",
    about: "Whether a widened load keeps metadata that describes only the original bytes, such as !tbaa and !noundef.",
};
