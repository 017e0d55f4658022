//! LiveRegOptimizer and load widening, in plain words.

use crate::steppers::Guide;

pub static GUIDE: Guide = Guide {
    introduction: [
        "A byte vector that lives across blocks takes a register for each element. This",
        "pass packs (coerces) it into dwords, trying each value in turn as the root.",
    ],
    terms: &[
        (
            "Worklist",
            "The values still to be looked at for this root: the root itself, then the PHIs that \
             it feeds or is fed by.",
        ),
        (
            "Visited",
            "The values that have been taken off the worklist, so that a loop of PHIs is not \
             followed for ever.",
        ),
        (
            "PhiNodes",
            "The PHIs that will carry the packed form. Each gets a packed twin, named with .tc.",
        ),
        (
            "Defs",
            "The values that will be packed where they are defined, each by a bitcast named with \
             .bc.",
        ),
        (
            "Uses",
            "The instructions that still need the vector, and will get an unpacked copy in their \
             own block.",
        ),
        ("ValMap", "For each value that has been packed, its packed form."),
        (
            "BBUseValMap",
            "For each block and packed value, the unpacked copy that all its users in that block \
             share.",
        ),
        ("DeadInsts", "What is to be deleted at the end of the pass, if nothing uses it by then."),
        (
            "UserList",
            "The users still to be tried in the search for one that gains from the packed form.",
        ),
        ("CVisited", "The users that this search has already tried."),
        (
            "PHIWorklist",
            "Packed PHIs that lack an input, and the PHIs that use them. All of them are given \
             up.",
        ),
        ("VisitedPhis", "The packed PHIs that have been given up so far."),
        (
            "profitable",
            "Does any user gain from the packed form? LLVM calls such a user a sink: a store, an \
             intrinsic or, from LLVM 22, arithmetic that works on the bytes of a register in \
             place (SDWA). The search follows instructions that only move elements about. \
             \"coerce\" packs the value.",
        ),
        (
            "same-block",
            "Does the search count a user in the value's own block? Only if one of the two merely \
             moves elements about (LLVM says look-through): a PHI, cast, shuffle, insert, extract \
             or perm. Which of the two is asked depends on the rule lro.same-block-filter.",
        ),
        (
            "illegal-element",
            "Does the GPU lack 16-bit integers? If it has them, it already keeps two to a \
             register, and packing gains nothing.",
        ),
        (
            "phi-input",
            "Can this input of a PHI be packed? Only an instruction or zero can. For any other, \
             the root is abandoned before anything is edited.",
        ),
        (
            "widenable",
            "May this load from constant memory be replaced by a load of the whole dword? It must \
             be plain, naturally aligned and under 4 bytes.",
        ),
        (
            "worth-widening",
            "Would a dword load help? Only if all lanes load the same address, and the GPU's \
             scalar loads read nothing smaller than a dword.",
        ),
        (
            "base-aligned",
            "Is the pointer, less its constant offset, a multiple of 4? Only then is it known \
             which dword holds the bytes.",
        ),
        (
            "NO_SINK",
            "No user gains from the packed form, so packing and unpacking would only add work. \
             The search may have left out a user in the value's own block.",
        ),
        ("element-width", "Does the width of an element divide 32? LLVM asks this from 23 on."),
        ("ODD_WIDTH", "No number of these elements fills a dword, so the vector is left alone."),
        ("LEGAL_ELEMENT", "The GPU has 16-bit integers, so this vector is held packed already."),
        (
            "PHI_INPUT",
            "A PHI takes an argument or a constant other than zero, which the pass cannot pack. \
             All the values that are joined with it stay as they are.",
        ),
        ("NOT_SIMPLE", "A volatile or atomic load must read exactly the bytes that it names."),
        (
            "AGGREGATE",
            "Only a scalar or a vector can be cut out of a dword, not a struct or an array.",
        ),
        ("TOO_WIDE", "The load reads a dword or more already."),
        ("MISALIGNED", "The load is less aligned than its type, so it might straddle two dwords."),
        ("WIDENING_OFF", "An option given to LLVM has turned the widening of loads off."),
        (
            "SUBWORD_LOADS",
            "This GPU has scalar loads of bytes and shorts, so nothing needs widening.",
        ),
        (
            "DIVERGENT",
            "Lanes may load different addresses. That takes a vector load, which can read single \
             bytes.",
        ),
        (
            "BASE_UNALIGNED",
            "The pointer is not known to be a multiple of 4. An align attribute on it would tell \
             LLVM.",
        ),
    ],
};
