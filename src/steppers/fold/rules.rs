//! The switches of this pass.

use crate::steppers::Rule;

const OFF_ON: &[&str] = &["off", "on"];

pub static ALL: &[&Rule] = &[
    &EXISTING_IMMEDIATES,
    &AGPR_PHI_NEEDS_SUBREG,
    &FRAME_INDEX_ADD,
    &SIMPLIFY_AFTER_FOLD,
    &SHARED_LITERAL,
    &NARROW_CLASSES,
    &CONSTANT_REGISTERS,
    &SCALAR_ADDITIONS,
    &OR_ALL_ONES,
];

pub static EXISTING_IMMEDIATES: Rule = Rule {
    name: "fold.existing-immediates",
    values: OFF_ON,
    defaults: &[(19, "off")],
    upstream: "PR 208422",
    about: "Simplify instructions that already hold their constant, scalar additions included, and give -1 for x | -1.",
};

pub static AGPR_PHI_NEEDS_SUBREG: Rule = Rule {
    name: "fold.agpr-phi-needs-subreg",
    values: OFF_ON,
    defaults: &[(18, "off"), (19, "on")],
    upstream: "PR 91267",
    about: "Cache an input that AGPR PHIs share in a VGPR only if they read it through a subregister.",
};

pub static FRAME_INDEX_ADD: Rule = Rule {
    name: "fold.frame-index-add",
    values: OFF_ON,
    defaults: &[(19, "off"), (20, "on")],
    upstream: "",
    about: "Fold frame indices into additions, and move scalar arithmetic on one to the VALU when only a VGPR copy reads it.",
};

pub static SIMPLIFY_AFTER_FOLD: Rule = Rule {
    name: "fold.simplify-after-fold",
    values: OFF_ON,
    defaults: &[(19, "off"), (21, "on")],
    upstream: "",
    about: "Try constant folding again on each instruction that has just received an immediate.",
};

pub static SHARED_LITERAL: Rule = Rule {
    name: "fold.shared-literal",
    values: OFF_ON,
    defaults: &[(19, "off"), (21, "on")],
    upstream: "",
    about: "Let several operands of one instruction hold the same literal.",
};

pub static NARROW_CLASSES: Rule = Rule {
    name: "fold.narrow-classes",
    values: OFF_ON,
    defaults: &[(19, "off"), (22, "on")],
    upstream: "",
    about: "Narrow a register's class where that makes it fit an operand.",
};

pub static CONSTANT_REGISTERS: Rule = Rule {
    name: "fold.constant-registers",
    values: OFF_ON,
    defaults: &[(19, "off"), (22, "on")],
    upstream: "",
    about: "Fold copies of physical registers that never change, such as $src_private_base.",
};

pub static SCALAR_ADDITIONS: Rule = Rule {
    name: "fold.scalar-additions",
    values: OFF_ON,
    defaults: &[(19, "off"), (23, "on")],
    upstream: "",
    about: "Evaluate scalar additions and subtractions of constants, and turn those of 0 into copies.",
};

pub static OR_ALL_ONES: Rule = Rule {
    name: "fold.or-all-ones",
    values: &["operand", "constant"],
    defaults: &[(19, "operand"), (23, "constant")],
    upstream: "PR 189655",
    about: "What x | -1 is simplified to: the operand x, which is wrong, or the constant -1.",
};
