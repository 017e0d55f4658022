//! What differs between LLVM releases in this pass.

use crate::steppers::Rule;

pub static ALL: [&Rule; 9] = [
    &IMPLICIT_OPERANDS,
    &DMA_FALLBACK,
    &DMA_SLOTS,
    &LDS_FLUSH,
    &LDS_PREFETCH_FLUSH,
    &DEBUG_READS,
    &FREE_VGPRS,
    &COUNT_WRITEBACK,
    &SEPARATE_HALVES,
];

pub static IMPLICIT_OPERANDS: Rule = Rule {
    name: "waits.implicit-operands",
    values: &["on", "off"],
    defaults: &[(19, "on"), (20, "off")],
    upstream: "",
    about: "Whether the implicit vector operands of a memory instruction or bundle are scored and waited for.",
};

pub static DMA_FALLBACK: Rule = Rule {
    name: "waits.dma-fallback",
    values: &["on", "off"],
    defaults: &[(19, "on"), (21, "off")],
    upstream: "",
    about: "Whether an access of LDS that aliases no tracked LDS DMA load waits for them all.",
};

pub static DMA_SLOTS: Rule = Rule {
    name: "waits.dma-slots",
    values: &["eight", "all"],
    defaults: &[(19, "eight"), (22, "all")],
    upstream: "",
    about: "How many differently tagged writes of LDS are tracked.",
};

pub static LDS_FLUSH: Rule = Rule {
    name: "waits.lds-flush",
    values: &["off", "on"],
    defaults: &[(19, "off"), (22, "on")],
    upstream: "",
    about: "Whether a preheader on gfx12 also waits for the LDS reads that its loop uses.",
};

pub static DEBUG_READS: Rule = Rule {
    name: "waits.debug-reads",
    values: &["on", "off"],
    defaults: &[(19, "on"), (22, "off")],
    upstream: "PR 160818",
    about: "Whether a DBG_VALUE in a loop counts as a read when its preheader is judged, so that -g moves waits.",
};

pub static FREE_VGPRS: Rule = Rule {
    name: "waits.free-vgprs",
    values: &["always", "if-limited"],
    defaults: &[(19, "always"), (20, "if-limited")],
    upstream: "",
    about: "Whether a kernel on gfx11 or later frees its VGPRs early even where they do not limit occupancy.",
};

pub static LDS_PREFETCH_FLUSH: Rule = Rule {
    name: "waits.lds-prefetch-flush",
    values: &["off", "on"],
    defaults: &[(19, "off"), (23, "on")],
    upstream: "",
    about: "Whether that preheader also waits if its single-block loop uses some of its own LDS reads and leaves later ones in flight.",
};

pub static COUNT_WRITEBACK: Rule = Rule {
    name: "waits.count-writeback",
    values: &["off", "on"],
    defaults: &[(19, "off"), (23, "on")],
    upstream: "",
    about: "Whether BUFFER_WBL2 counts in vmcnt. If not, a release can lose its wait for the L2 writeback.",
};

pub static SEPARATE_HALVES: Rule = Rule {
    name: "waits.separate-halves",
    values: &["off", "on"],
    defaults: &[(19, "off"), (23, "on")],
    upstream: "",
    about: "Whether a memory instruction may use one half of a VGPR while a load into the other half is in flight, on GPUs where VALU instructions may not.",
};
