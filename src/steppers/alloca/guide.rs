//! Alloca promotion, in plain words.

use crate::steppers::Guide;

pub static GUIDE: Guide = Guide {
    introduction: [
        "A private array that stays an alloca lives in scratch, which is slow. This",
        "pass offers each, most used first, a vector in VGPRs, or else a slice of LDS.",
    ],
    terms: &[
        (
            "Scores",
            "Each alloca's score: 1 for a use, and 4 more for each loop around that use. Size plays no part.",
        ),
        (
            "Uses",
            "The uses of the alloca being scored, and of the pointers made from it, with what each adds.",
        ),
        (
            "Allocas",
            "The allocas that wait for their turn. The last has the highest score, and is next.",
        ),
        (
            "VectorizationBudget",
            "What is left for vectors. It starts at a quarter of the VGPRs that the function may have.",
        ),
        (
            "CurrentLocalMemUsage",
            "The LDS taken so far, and the most that keeps the occupancy that is possible now. The \
             limit is known to a byte for each lane.",
        ),
        (
            "vector-type",
            "Is it an array of scalars or a vector? From LLVM 21 nested arrays and arrays of vectors do too.",
        ),
        (
            "vector-size",
            "Does it have at least two elements, and no more than the cap on one vector?",
        ),
        ("vector-uses", "Can every use become an insertelement, an extractelement or a shuffle?"),
        ("budget", "Is enough of the budget left, after the allocas with higher scores?"),
        ("lds-allowed", "Is this a kernel whose use of LDS is known, and leaves some over?"),
        (
            "lds-room",
            "Does a copy for each lane of the largest workgroup fit in LDS without costing a wave?",
        ),
        ("lds-uses", "Can every use take a pointer into LDS instead?"),
        ("NO_VECTOR", "No vector has the layout of this type, as with a struct."),
        ("TOO_SMALL", "It has fewer than two elements."),
        ("TOO_LARGE", "It is over the cap on one vector, however much of the budget is left."),
        ("OVER_BUDGET", "It is larger than what is left of the budget."),
        (
            "NO_INDEX",
            "A pointer into it is not a whole number of elements from its start, by one variable at most.",
        ),
        (
            "ACCESS_TYPE",
            "A load or store moves something other than an element, several elements or the whole.",
        ),
        ("NOT_SIMPLE", "An access is volatile or atomic."),
        (
            "BULK",
            "A memset covers only a part, or a memcpy has another object at one end or a variable index.",
        ),
        ("CHOICE", "A select, PHI or compare has a pointer into it as one of its operands."),
        ("ESCAPES", "Its address goes somewhere that the pass cannot follow."),
        ("OTHER_USE", "An instruction that the pass cannot rewrite uses its address."),
        ("NO_LDS", "This function cannot put allocas in LDS."),
        ("NO_ROOM", "A copy for each lane would take more LDS than is free at this occupancy."),
        ("NOT_INBOUNDS", "A GEP without inbounds could leave this lane's slice of LDS."),
    ],
};
