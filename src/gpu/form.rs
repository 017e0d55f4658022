//! An opcode's operands, implicit registers and traits, read from `opcodes.txt`.

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::{Class, Gpu, PhysReg, Type, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    Salu,
    Valu,
    Vop3,
    Sdwa,
    Dpp,
    /// It takes more operands than are listed.
    Variadic,
    /// Control does not go on to the next instruction.
    Barrier,
    Terminator,
    MovesConstant,
    Loads,
    Stores,
    /// It may raise a floating-point exception.
    Traps,
    Commutes,
    ClampsFloat,
    ClampsInteger,
    ClampsLowHalf,
    ClampsHighHalf,
    /// It leaves no code in the assembly.
    Meta,
    Returns,
    Calls,
    ScalarMemory,
    /// It may count in lgkmcnt, or from gfx12 on in dscnt or kmcnt.
    CountsAsLds,
    /// It writes part of a register, and does not read the rest from its tied operand.
    IgnoresTied,
}

impl Trait {
    pub const NAMES: [(&str, Self); 23] = [
        ("salu", Self::Salu),
        ("valu", Self::Valu),
        ("vop3", Self::Vop3),
        ("sdwa", Self::Sdwa),
        ("dpp", Self::Dpp),
        ("variadic", Self::Variadic),
        ("barrier", Self::Barrier),
        ("terminator", Self::Terminator),
        ("moves-constant", Self::MovesConstant),
        ("loads", Self::Loads),
        ("stores", Self::Stores),
        ("traps", Self::Traps),
        ("commutes", Self::Commutes),
        ("clamps-float", Self::ClampsFloat),
        ("clamps-integer", Self::ClampsInteger),
        ("clamps-low", Self::ClampsLowHalf),
        ("clamps-high", Self::ClampsHighHalf),
        ("meta", Self::Meta),
        ("returns", Self::Returns),
        ("calls", Self::Calls),
        ("scalar-memory", Self::ScalarMemory),
        ("counts-as-lds", Self::CountsAsLds),
        ("ignores-tied", Self::IgnoresTied),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constants {
    None,
    Inline,
    /// Inline constants too.
    Literal,
    /// A literal that is part of the instruction, like the K of `V_FMAAK_F32`.
    Embedded,
}

/// An operand's register class on each kind of GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes {
    pub plain: Class,
    pub gfx90a: Class,
    pub wave32: Class,
}

impl Classes {
    pub(super) fn like(plain: Class) -> Self {
        Self { plain, gfx90a: plain.aligned_if(true), wave32: plain }
    }

    pub fn on(self, gpu: &Gpu) -> Class {
        match gpu.wave() {
            32 => self.wave32,
            _ if gpu.has_unified_agprs() => self.gfx90a,
            _ => self.plain,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut names = text.split('/');
        let usual = Self::like(Class::named(names.next()?)?);
        let mut next =
            |usual| names.next().filter(|name| !name.is_empty()).map_or(Some(usual), Class::named);
        Some(Self { gfx90a: next(usual.gfx90a)?, wave32: next(usual.wave32)?, ..usual })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// A field of the encoding, a block, or a register of any class.
    Anything,
    /// The `neg`, `abs` and `op_sel` bits of the next operand.
    Modifiers,
    EmbeddedLiteral,
    Register(Classes),
    /// A register, or constants of this type.
    Value(Classes, Constants, Type),
}

/// One explicit operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub takes: Takes,
    /// The result whose register it must share.
    pub tied_to: Option<u8>,
}

impl Field {
    fn parse(text: &str) -> Option<Self> {
        let (text, tie) = text.split_once('@').unwrap_or((text, ""));
        let value = |(classes, ty), constants| {
            Some(Takes::Value(Classes::parse(classes)?, constants, Type::named(ty)?))
        };
        let takes = match (text, text.split_once(':'), text.split_once('~')) {
            ("_", ..) => Takes::Anything,
            ("m", ..) => Takes::Modifiers,
            ("k", ..) => Takes::EmbeddedLiteral,
            (_, Some(parts), _) => value(parts, Constants::Literal)?,
            (.., Some(parts)) => value(parts, Constants::Inline)?,
            _ => Takes::Register(Classes::parse(text)?),
        };
        Some(Self { takes, tied_to: tie.parse().ok() })
    }
}

#[derive(Debug)]
pub struct Form {
    pub results: usize,
    /// The results come first. An image instruction lists none, as it has a form for every count of
    /// address and data registers.
    pub fields: Vec<Field>,
    pub reads: Vec<PhysReg>,
    pub writes: Vec<PhysReg>,
    traits: u32,
}

impl Form {
    pub fn is(&self, wanted: Trait) -> bool {
        self.traits >> wanted as u32 & 1 == 1
    }

    /// Whether a clamp means the same on the results of both.
    pub fn clamps_like(&self, other: &Self) -> bool {
        use Trait::{ClampsFloat, ClampsHighHalf, ClampsInteger, ClampsLowHalf};
        let kinds = [ClampsFloat, ClampsInteger, ClampsLowHalf, ClampsHighHalf];
        kinds.into_iter().all(|kind| self.is(kind) == other.is(kind))
    }

    fn parse(heading: &str, operands: &str) -> Option<Self> {
        let [traits, reads, writes] = table::fields(heading);
        let is_listed = |name: &str| traits.split(' ').any(|own| own == name);
        let traits = Trait::NAMES.iter().filter(|(name, _)| is_listed(name));
        let registers =
            |list: &str| list.split_whitespace().map(PhysReg::parse).collect::<Option<_>>();
        let mut form = Self {
            results: 0,
            fields: Vec::new(),
            reads: registers(reads)?,
            writes: registers(writes)?,
            traits: traits.map(|&(_, listed)| 1 << listed as u32).sum(),
        };
        for word in operands.split_whitespace() {
            let (field, count) = word.split_once('*').unwrap_or((word, "1"));
            if field == "=" {
                form.results = form.fields.len();
            } else {
                form.fields.extend(std::iter::repeat_n(Field::parse(field)?, count.parse().ok()?));
            }
        }
        Some(form)
    }
}

/// The opcodes that have one form in some releases. A run meets few, so each is read when needed.
pub(super) struct Row {
    pub releases: RangeInclusive<u32>,
    heading: &'static str,
    operands: &'static str,
    form: OnceLock<Option<Form>>,
}

impl Row {
    pub fn form(&self) -> Option<&Form> {
        self.form.get_or_init(|| Form::parse(self.heading, self.operands)).as_ref()
    }
}

pub(super) struct Table {
    pub rows: Vec<Row>,
    /// Each opcode's places in `rows`.
    pub opcodes: FxHashMap<Arc<str>, Vec<u16>>,
}

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (mut rows, mut opcodes) = (Vec::new(), FxHashMap::<Arc<str>, Vec<u16>>::default());
    opcodes.reserve(12_000);
    let (mut heading, mut name) = ("", String::new());
    for line in table::lines(include_str!("opcodes.txt")) {
        let [releases, operands, patterns] = table::fields(line);
        let Some(releases) = table::releases(releases) else {
            heading = line;
            continue;
        };
        let mut list = |name: &str| opcodes.entry(name.into()).or_default().push(rows.len() as u16);
        patterns.split(' ').for_each(|pattern| table::expand(&mut name, pattern, &mut list));
        rows.push(Row { releases, heading, operands, form: OnceLock::new() });
    }
    Table { rows, opcodes }
});
