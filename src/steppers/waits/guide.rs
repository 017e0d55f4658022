//! Wait counts, in plain words.

use crate::steppers::Guide;

pub static GUIDE: Guide = Guide {
    introduction: [
        "The GPU counts memory instructions in flight, and a wait for N stalls until at",
        "most N remain. This pass waits before each first use, with the highest safe N.",
    ],
    terms: &[
        ("vmcnt", "The vector memory loads in flight, oldest first. Up to gfx9 stores count too."),
        ("vscnt", "The vector memory stores in flight, oldest first."),
        ("lgkmcnt", "The LDS accesses, scalar loads and messages in flight, oldest first."),
        (
            "expcnt",
            "The exports, and the stores of old GPUs, that have yet to read their registers.",
        ),
        ("loadcnt", "The vector memory loads in flight, oldest first."),
        ("storecnt", "The vector memory stores in flight, oldest first."),
        ("dscnt", "The LDS accesses in flight, oldest first."),
        ("kmcnt", "The scalar loads and messages in flight, oldest first."),
        ("samplecnt", "The image samples in flight, oldest first."),
        ("bvhcnt", "The ray queries in flight, oldest first."),
        (
            "PendingEvents",
            "The kinds of instruction issued since their counter last waited for 0. A counter with \
             two kinds, or with a scalar load, finishes out of order, and only 0 is safe on it.",
        ),
        (
            "BlockInfos",
            "The blocks in reverse postorder. One is dirty until it has been visited with all that \
             can be in flight at its start.",
        ),
        (
            "LDSDMAStores",
            "One write of LDS for each set of alias tags. A tagged access of LDS waits only for the \
             LDS DMA loads here that it may alias.",
        ),
        (
            "SLoadAddresses",
            "The pointers that scalar loads have read through. A store through one waits for them.",
        ),
        (
            "PreheadersToFlush",
            "For each block that leads into a loop, whether it waits for the loop.",
        ),
        (
            "ReleaseVGPRInsts",
            "The ends of the kernel at which only stores are in flight, so that its VGPRs could go \
             to another wave.",
        ),
        (
            "wait",
            "Must this instruction wait, and for what count? The count is the number of younger \
             instructions that may stay in flight. Flipped, the program is wrong.",
        ),
        (
            "soft-wait",
            "Does a wait that the memory legalizer wrote for a fence, an atomic or a volatile \
             access have anything to wait for?",
        ),
        (
            "flush",
            "Should the block before a loop wait for the loads that the loop reads? A wait inside \
             the loop would also wait for what each turn issues.",
        ),
        ("aliases", "Can this access of LDS touch what an LDS DMA load in flight will write?"),
        (
            "free-vgprs",
            "Should the kernel give its VGPRs back while its last stores finish? It pays only \
             where VGPRs limit occupancy.",
        ),
    ],
};
