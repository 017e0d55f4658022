//! Uniformity analysis, in plain words.

use crate::steppers::Guide;

pub static GUIDE: Guide = Guide {
    introduction: [
        "A value is divergent if it may differ between the lanes of a wave, and then it",
        "needs a VGPR. All start uniform; marks spread from sources, by use and branch.",
    ],
    terms: &[
        (
            "Worklist",
            "The values and branches that have been marked, and whose effects are still to follow.",
        ),
        ("DivergentValues", "The result so far: the values that may differ between lanes."),
        ("DivergentTermBlocks", "The blocks at whose end the lanes may go different ways."),
        (
            "UniformOverrides",
            "What is uniform whatever its operands, such as readfirstlane. It is never marked.",
        ),
        (
            "DivergentExitCycles",
            "The cycles that lanes leave in different iterations, each by its header. A value from \
             inside may be uniform there and still differ afterwards.",
        ),
        (
            "AssumedDivergent",
            "The irreducible cycles that lanes enter at different blocks. LLVM gives up on them, and \
             marks all that is inside.",
        ),
        (
            "BlockLabels",
            "For the branch being followed, the path by which each block is reached. A block that \
             two paths reach becomes a label itself.",
        ),
        ("FreshLabels", "The blocks that have yet to hand their label on, the next one first."),
        (
            "JoinDivBlocks",
            "The blocks where two paths from this branch meet. Their PHIs are divergent.",
        ),
        (
            "CycleDivBlocks",
            "The exits by which some lanes leave a cycle around this branch while others go on.",
        ),
        (
            "source",
            "Does this value differ between lanes by its nature? Work-item ids, atomics, calls and \
             private loads do. Flipped, it stays uniform.",
        ),
        (
            "data",
            "Does it use a divergent value? LLVM does no algebra, so even x - x is divergent.",
        ),
        (
            "sync",
            "Is it a PHI that different lanes reach by different paths? Then even constants give a divergent result.",
        ),
        (
            "temporal",
            "Does it use a value from a loop that lanes leave at different times? Each lane sees its own last value.",
        ),
        ("irreducible", "Does it lie in a cycle that lanes enter at different blocks?"),
    ],
};
