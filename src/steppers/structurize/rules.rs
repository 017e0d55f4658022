//! What differs between LLVM releases in this pass, and what was proposed for it.

use crate::steppers::Rule;

pub static ALL: [&Rule; 11] = [
    &ORDER_BY_SCORE,
    &HOIST,
    &FILLER,
    &PHI_SHARING,
    &OWN_PREDICATE,
    &CONDITIONS,
    &PHI_REMOVAL,
    &WEIGHTS,
    &FLOW_LOCATION,
    &CALLBR,
    &EQUAL_TARGETS,
];

pub static ORDER_BY_SCORE: Rule = Rule {
    name: "structurize.order-by-score",
    values: &["off", "copies", "zero-cost"],
    defaults: &[(19, "off")],
    upstream: "PR 139605",
    about: "Whether the arm of a diamond that scores higher runs first, and which values score.",
};

pub static HOIST: Rule = Rule {
    name: "structurize.hoist",
    values: &["off", "on", "diamonds"],
    defaults: &[(19, "off"), (22, "on"), (23, "diamonds")],
    upstream: "PR 149744",
    about: "Whether free PHI inputs move out of the arm that runs second: anywhere, or in plain diamonds.",
};

pub static FILLER: Rule = Rule {
    name: "structurize.filler",
    values: &["undef", "poison"],
    defaults: &[(19, "undef"), (21, "poison")],
    upstream: "",
    about: "What a PHI takes on an edge that carries no value for it.",
};

pub static PHI_SHARING: Rule = Rule {
    name: "structurize.phi-sharing",
    values: &["off", "on"],
    defaults: &[(19, "off"), (20, "on")],
    upstream: "",
    about: "Whether a PHI and one that feeds it are rebuilt from one list of values, if they never disagree.",
};

pub static OWN_PREDICATE: Rule = Rule {
    name: "structurize.own-predicate",
    values: &["any", "sole"],
    defaults: &[(19, "any"), (20, "sole"), (21, "any")],
    upstream: "",
    about: "Whether a branch takes its own block's predicate always, or only if there is no other.",
};

pub static CONDITIONS: Rule = Rule {
    name: "structurize.conditions",
    values: &["single", "bulk"],
    defaults: &[(19, "single"), (22, "bulk")],
    upstream: "",
    about: "Whether the PHIs of branch conditions are simplified as each is made, or all at the end.",
};

pub static PHI_REMOVAL: Rule = Rule {
    name: "structurize.phi-removal",
    values: &["shift", "swap"],
    defaults: &[(19, "shift"), (22, "swap")],
    upstream: "",
    about: "Whether a PHI's later entries move up when one is removed, or its last fills the hole.",
};

pub static WEIGHTS: Rule = Rule {
    name: "structurize.weights",
    values: &["off", "on"],
    defaults: &[(19, "off"), (20, "on")],
    upstream: "",
    about: "Whether a rebuilt branch that keeps its condition keeps its !prof weights too.",
};

pub static FLOW_LOCATION: Rule = Rule {
    name: "structurize.flow-location",
    values: &["inherit", "none"],
    defaults: &[(19, "inherit"), (21, "none")],
    upstream: "",
    about: "Whether the branch of a Flow block takes the debug location of its dominator's branch.",
};

pub static CALLBR: Rule = Rule {
    name: "structurize.callbr",
    values: &["crash", "ignore"],
    defaults: &[(19, "crash"), (22, "ignore")],
    upstream: "",
    about: "Whether a callbr in a region breaks the pass, or its edges are passed over.",
};

pub static EQUAL_TARGETS: Rule = Rule {
    name: "structurize.equal-targets",
    values: &["both", "true"],
    defaults: &[(19, "both"), (23, "true")],
    upstream: "",
    about: "Which edges of a branch with two equal targets give a predicate.",
};
