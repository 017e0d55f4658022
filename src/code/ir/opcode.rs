//! The keywords of an instruction: its opcode, flags, predicate and atomic ordering.

use bitflags::bitflags;
use strum::{Display, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Opcode {
    Ret,
    Br,
    Switch,
    IndirectBr,
    Invoke,
    CallBr,
    Unreachable,
    FNeg,
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    PtrToInt,
    PtrToAddr,
    IntToPtr,
    BitCast,
    AddrSpaceCast,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
    Alloca,
    Load,
    Store,
    Fence,
    CmpXchg,
    AtomicRmw,
    GetElementPtr,
    ICmp,
    FCmp,
    Phi,
    Select,
    Freeze,
    Call,
    #[strum(serialize = "va_arg")]
    VaArg,
    LandingPad,
    /// Any other word.
    Unknown,
}

impl Opcode {
    /// The word that names it in `text`, an instruction without its `%name = `.
    pub(super) fn word_in(text: &str) -> &str {
        text.split_whitespace().find(|word| word.parse::<Tail>().is_err()).unwrap_or("")
    }

    pub(in crate::code) fn from_instruction(text: &str) -> Self {
        Self::word_in(text).parse().unwrap_or(Self::Unknown)
    }

    pub fn is_binary(self) -> bool {
        self.is_integer_division()
            || matches!(self, Self::Add | Self::Sub | Self::Mul)
            || matches!(self, Self::Shl | Self::LShr | Self::AShr)
            || matches!(self, Self::And | Self::Or | Self::Xor)
            || matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }

    /// Remainders count.
    pub fn is_integer_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    pub fn is_compare(self) -> bool {
        matches!(self, Self::ICmp | Self::FCmp)
    }

    pub fn is_cast(self) -> bool {
        matches!(self, Self::Trunc | Self::ZExt | Self::SExt | Self::FpTrunc | Self::FpExt)
            || matches!(self, Self::FpToUi | Self::FpToSi | Self::UiToFp | Self::SiToFp)
            || matches!(self, Self::PtrToInt | Self::PtrToAddr | Self::IntToPtr)
            || matches!(self, Self::BitCast | Self::AddrSpaceCast)
    }

    /// Whether all that it does is to work out a result from its operands. A division counts.
    pub fn only_computes(self) -> bool {
        self.is_binary()
            || self.is_compare()
            || self.is_cast()
            || matches!(self, Self::FNeg | Self::Freeze | Self::Select | Self::GetElementPtr)
            || matches!(self, Self::ExtractElement | Self::InsertElement | Self::ShuffleVector)
            || matches!(self, Self::ExtractValue | Self::InsertValue)
    }
}

bitflags! {
    /// The words after an opcode. Each is spelled as its name, and they are printed in this order.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// All seven that follow.
        const FAST = 0x7f;
        const REASSOC = 1;
        const NNAN = 1 << 1;
        const NINF = 1 << 2;
        const NSZ = 1 << 3;
        const ARCP = 1 << 4;
        const CONTRACT = 1 << 5;
        const AFN = 1 << 6;
        /// Implies `NUSW`.
        const INBOUNDS = 0b11 << 7;
        const NUSW = 1 << 8;
        const NUW = 1 << 9;
        const NSW = 1 << 10;
        const EXACT = 1 << 11;
        const DISJOINT = 1 << 12;
        const NNEG = 1 << 13;
        const SAMESIGN = 1 << 14;
        const ATOMIC = 1 << 15;
        const WEAK = 1 << 16;
        const VOLATILE = 1 << 17;
        const INALLOCA = 1 << 18;
        const SWIFTERROR = 1 << 19;
        const ELEMENTWISE = 1 << 20;
    }
}

impl Flags {
    /// The flags that open `text`, and what follows them.
    pub(super) fn leading(mut text: &str) -> (Self, &str) {
        use bitflags::Flags;
        let mut flags = Self::empty();
        while let Some((word, rest)) = text.split_once(' ')
            && let Some(flag) = Self::FLAGS.iter().find(|it| it.name().eq_ignore_ascii_case(word))
        {
            flags |= *flag.value();
            text = rest;
        }
        (flags, text)
    }
}

/// Each word has a space before it.
impl std::fmt::Display for Flags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))
    }
}

/// `Ugt`, `Uge`, `Ult` and `Ule` are unsigned in an `icmp`, and unordered in an `fcmp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Predicate {
    Eq,
    Ne,
    Sgt,
    Sge,
    Slt,
    Sle,
    Ugt,
    Uge,
    Ult,
    Ule,
    Ueq,
    Une,
    Uno,
    Oeq,
    One,
    Ogt,
    Oge,
    Olt,
    Ole,
    Ord,
    True,
    False,
}

impl Predicate {
    /// The one that holds just when this one does not, in a compare of this kind.
    pub fn opposite(self, compare: Opcode) -> Option<Self> {
        let pairs: &[[Self; 2]] = match compare {
            Opcode::ICmp => &[
                [Self::Eq, Self::Ne],
                [Self::Ugt, Self::Ule],
                [Self::Ult, Self::Uge],
                [Self::Sgt, Self::Sle],
                [Self::Slt, Self::Sge],
            ],
            Opcode::FCmp => &[
                [Self::Oeq, Self::Une],
                [Self::One, Self::Ueq],
                [Self::Ogt, Self::Ule],
                [Self::Oge, Self::Ult],
                [Self::Olt, Self::Uge],
                [Self::Ole, Self::Ugt],
                [Self::Ord, Self::Uno],
                [Self::True, Self::False],
            ],
            _ => &[],
        };
        pairs.iter().find(|pair| pair.contains(&self))?.iter().copied().find(|&it| it != self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Ordering {
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// What an `atomicrmw` does to the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Update {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    Umax,
    Umin,
    Fadd,
    Fsub,
    Fmax,
    Fmin,
    Fmaximum,
    Fminimum,
    Fmaximumnum,
    Fminimumnum,
    UincWrap,
    UdecWrap,
    UsubCond,
    UsubSat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Tail {
    Tail,
    MustTail,
    NoTail,
}
