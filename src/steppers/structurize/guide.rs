//! StructurizeCFG, in plain words.

use crate::steppers::Guide;

pub static GUIDE: Guide = Guide {
    introduction: [
        "The lanes of a wave run together, so both arms of a branch must run in turn.",
        "This pass lines each region up, and adds Flow blocks where lanes skip ahead.",
    ],
    terms: &[
        (
            "Region",
            "The nodes of the region in hand: a part of the CFG with one way in and one way out. \
             A node is a block, or an inner region that is finished.",
        ),
        (
            "Order",
            "The nodes in the order in which they will run, read from the end: the last listed \
             runs first. The CFG numbers them as they will run.",
        ),
        (
            "Scores",
            "For each PHI where two arms join, whether each arm only hands a value on. Running \
             such an arm first frees its registers sooner. No release of LLVM goes by these \
             scores; the rule structurize.order-by-score does.",
        ),
        (
            "Visited",
            "The nodes that this phase has dealt with. An edge to one of them goes backwards, and \
             so closes a loop.",
        ),
        (
            "Predicates",
            "For each node, the condition under which lanes come to it from each earlier node.",
        ),
        (
            "LoopPreds",
            "For each loop, the condition under which lanes leave it at each block that jumps \
             back.",
        ),
        ("Loops", "For the first node of each loop, the last block that jumps back to it."),
        (
            "HoistedValues",
            "The values that were moved out of the arm that runs second, with the block that each \
             went to.",
        ),
        (
            "FlowSet",
            "The Flow blocks made so far. In each, the lanes that skipped a node rejoin those \
             that ran it.",
        ),
        (
            "Conditions",
            "The new branches that enter or skip a node. Their conditions are filled in once all \
             are wired.",
        ),
        (
            "LoopConds",
            "The new branches that close a loop. Their conditions are filled in once all are \
             wired.",
        ),
        (
            "DeletedPhis",
            "The entries that PHIs lost when their edges were cut. Each value must reach its PHI \
             again over the new edges.",
        ),
        (
            "AddedPhis",
            "The new edges into each block. Its PHIs hold a placeholder for each until they are \
             rebuilt.",
        ),
        (
            "AffectedPhis",
            "The PHIs that were rebuilt or made. The clean-up removes those that have only one \
             value.",
        ),
        (
            "arm-order",
            "Which arm of a plain if/else runs first? \"Then\" is the branch's true successor and \
             \"Else\" its false one. While the first runs, the values that the second needs stay \
             in registers.",
        ),
        (
            "hoist-operands",
            "Could this value be computed above both arms? All its operands must be known there.",
        ),
        (
            "hoist",
            "Is the value moved from the arm that runs second to above both? Then it and what the \
             first arm computes can share registers. LLVM moves only what costs nothing, such as \
             an extractelement.",
        ),
        (
            "speculate",
            "The same question as hoist, for a load, call or division. Running it for lanes that \
             did not ask for it may be wrong.",
        ),
        (
            "skip-uniform",
            "Do all lanes go the same way at each branch of the region? Then it needs no \
             rewiring. LLVM asks only with -structurizecfg-skip-uniform-regions.",
        ),
        (
            "SCORES_OFF",
            "The scores would run the other arm first, but LLVM always starts with the false \
             successor. The rule structurize.order-by-score makes them count.",
        ),
        (
            "OPERAND_LATE",
            "An operand is computed inside the arm, so the value cannot move above it.",
        ),
        ("HOISTING_OFF", "LLVM hoists from release 22 on. The rule structurize.hoist switches it."),
        (
            "NO_DIAMOND",
            "Under this rule, values are hoisted only where two arms part at one block and meet \
             at one other.",
        ),
        (
            "NOT_FREE",
            "The instruction takes time, and hoisted it would run even when no lane needs it.",
        ),
        (
            "DIVERGENT",
            "Lanes may go different ways at a branch of this region, so it must be rewired.",
        ),
        (
            "REWIRED_CHILD",
            "An inner region was rewired, and this one has more than one branch of its own, so \
             LLVM rewires it too.",
        ),
    ],
};
