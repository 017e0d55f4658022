//! SIFoldOperands, in plain words.

use crate::steppers::Guide;

pub static GUIDE: Guide = Guide {
    introduction: [
        "Instruction selection leaves constants in moves, and copies between registers.",
        "This pass folds each one's source into its readers, if their encodings allow.",
    ],
    terms: &[
        (
            "Def",
            "The move or copy whose source is being offered to the instructions that read its \
             result.",
        ),
        (
            "UsesToProcess",
            "Each operand that reads the move's result, with what came of the offer.",
        ),
        (
            "FoldList",
            "The folds that were accepted. They are applied together once every use has been \
             asked, and checked again then.",
        ),
        (
            "fold",
            "Does this operand take the source in place of the register? Once no operand reads \
             the register, the move goes. The same question is asked of a clamp or a \
             multiplication by 0.5, 2 or 4 that could become a modifier of the instruction before \
             it.",
        ),
        (
            "simplify",
            "Is this instruction replaced by a simpler one, now that its operands are known?",
        ),
        (
            "agpr",
            "Does this value go straight into the matrix accumulator registers (AGPRs), rather \
             than through VGPRs?",
        ),
        (
            "legal",
            "Can the instruction be encoded that way, and would it still compute the same? The \
             refusal's code says why not.",
        ),
        (
            "CONSTANT_BUS",
            "All scalar inputs of a vector instruction share one path, the constant bus: SGPRs, a \
             literal, and an implicit vcc or m0. It carries one value, or two from gfx10 on. \
             Combine uniform values in scalar code first, or use an inline constant.",
        ),
        (
            "NO_LITERAL",
            "The constant needs a literal, an extra dword after the instruction, and this operand \
             cannot have one. The long encoding (VOP3, _e64) has none before gfx10. Inline \
             constants need none: -16 to 64, ±0.5, ±1, ±2, ±4 and 1/(2π).",
        ),
        (
            "SECOND_LITERAL",
            "An instruction has room for one literal, and it is taken. A stack slot or an address \
             counts as one. Make one constant inline or, from LLVM 21 on, make the two equal.",
        ),
        (
            "LITERAL_64",
            "A literal has 32 bits. In a 64-bit operand it can stand for 0 to 2³¹-1, or for a \
             double whose low half is zero.",
        ),
        (
            "NO_INLINE",
            "Scalar half-precision functions misread inline constants, so LLVM gives them none.",
        ),
        (
            "REGISTER_ONLY",
            "This operand must be a register, as the address and the data of a memory access \
             must.",
        ),
        (
            "BANK",
            "This operand takes no register of that kind: SGPR, VGPR or AGPR. The second source \
             of the short encoding (_e32) takes only a VGPR.",
        ),
        ("WIDTH", "The register is wider or narrower than the operand."),
        (
            "ALIGNMENT",
            "From gfx90a on, a group of VGPRs must start at an even one, and this part of a \
             larger group does not. Keep 64-bit values at even offsets in a vector.",
        ),
        (
            "CLASS",
            "The register may be one that the operand cannot take. LLVM 22 narrows the choice to \
             fit; earlier releases give up.",
        ),
        (
            "TIED",
            "The operand shares its register with the result, so it must stay a register that can \
             be overwritten.",
        ),
        (
            "NO_OPERAND_CLASS",
            "The reader is a PHI, inline assembly or a return, whose operands the pass leaves \
             alone. The register coalescer may still remove a copy.",
        ),
        (
            "IMPLICIT",
            "The instruction reads the register without naming it in its encoding, so there is \
             nowhere to put anything else.",
        ),
        (
            "SDWA",
            "The reader picks bytes or halves out of its registers (SDWA), and the pass folds \
             nothing into those.",
        ),
        (
            "SUBREG_USE",
            "Only a part of the value is read, and the pass cannot take that part of this source.",
        ),
        (
            "NO_LANE_READER",
            "A REG_SEQUENCE builds a group of registers and takes no constants. No instruction \
             reads this element of the group alone.",
        ),
        (
            "NOT_SPLAT",
            "A group of registers can be replaced by a constant only if every element is the same \
             inline constant. Start an accumulator at one, such as 0.",
        ),
        (
            "PHYS_COPY",
            "The copy goes to a fixed register, such as an argument or a result of a call. That \
             is left to the register coalescer.",
        ),
        (
            "NO_MOV",
            "The copy would have to become a move, and no move writes this source to that kind of \
             register.",
        ),
        (
            "COPY_HAS_EXEC",
            "The move writes only the active lanes, and a copy of its source would lose that.",
        ),
        (
            "EXEC_MAY_CHANGE",
            "The move writes only the active lanes, and other lanes may be active at the use. \
             LLVM assumes so for a use in another block, after a write of exec, or over 20 \
             instructions away.",
        ),
        (
            "VCC_LIVE",
            "The constant fits only the short encoding, which overwrites vcc, and vcc may still \
             be needed.",
        ),
        (
            "NOT_STACK_ACCESS",
            "A stack slot can be folded only into a buffer access that uses the stack's own \
             descriptor and no other offset.",
        ),
        (
            "RECHECK",
            "An earlier fold has rewritten the instruction. The second run of the pass tries \
             again.",
        ),
        (
            "SCC_LIVE",
            "The instruction also sets the condition flag, scc, which is not marked as unused. \
             Its simpler form would not set it.",
        ),
        (
            "EXISTING_IMMEDIATE",
            "This LLVM simplifies only instructions that read a move, not those that already hold \
             their constant. The rule fold.existing-immediates tries them all.",
        ),
        (
            "NOT_EVALUATED",
            "This LLVM does not work out additions of constants. The rule \
             fold.existing-immediates does.",
        ),
        (
            "HIGH_BITS_UNKNOWN",
            "The mask can go only if the top 16 bits are zero already. That is known only of \
             16-bit operations on gfx8 and gfx9.",
        ),
        (
            "IEEE_MODE",
            "The hardware ignores an output multiplier (omod) in IEEE mode, which is the default \
             for kernels. \"amdgpu-ieee\"=\"false\" turns it off.",
        ),
        (
            "DENORMALS",
            "The hardware ignores an output multiplier (omod) unless denormals are flushed. \
             \"denormal-fp-math\" sets that.",
        ),
        (
            "NO_NSZ",
            "An output multiplier (omod) turns -0 into 0, so the instruction must have the nsz \
             flag.",
        ),
        (
            "MULTIPLE_USERS",
            "Another instruction reads the value as it is, so its producer cannot be changed.",
        ),
        (
            "FP_EXCEPTION",
            "An instruction may raise a floating-point exception, which merging the two could \
             change. That comes from strictfp.",
        ),
        (
            "MODIFIERS",
            "The clamp or multiplication has modifiers of its own, such as neg or abs, which its \
             producer cannot express.",
        ),
        (
            "ALREADY_SET",
            "The producer has a multiplier or a clamp already. The hardware multiplies first, and \
             clamps last.",
        ),
        ("CLAMP_TYPE", "The producer's clamp works on another type than this one."),
        ("NO_CLAMP_BIT", "The producer has no way to clamp a floating-point result."),
        ("NO_OMOD_FIELD", "The producer has no output multiplier (omod)."),
        (
            "NO_AGPR_INPUT",
            "No input of the PHI comes from an AGPR, so keeping it in AGPRs would save no copy.",
        ),
        ("MIXED_CLASSES", "The inputs of the PHI come from different kinds of register."),
        (
            "NOT_ALL_AGPR",
            "Only some of the inputs come from AGPRs. Keep ordinary arithmetic off the \
             accumulator inside the loop.",
        ),
        ("NEEDS_VGPR", "An instruction that reads the value cannot take it from AGPRs."),
        (
            "NO_SUBREG",
            "PHIs that share an input read it through a VGPR once, with a 32-bit instruction. \
             These read a whole group of registers, which that cannot hold.",
        ),
        (
            "UNKNOWN",
            "gfxstep does not know this opcode or register class, so it cannot tell what LLVM \
             decides.",
        ),
    ],
};
