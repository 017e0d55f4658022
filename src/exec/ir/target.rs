//! The steps of the `llvm.amdgcn` intrinsics.

use std::ops::Range;

use super::access::{Access, BUFFER, Kind};
use super::decode::{Decoder, Rows};
use super::exchange::Exchange;
use super::instructions::format_of;
use super::intrinsics::int;
use super::pure::Pure;
use super::{Op, Row, ZERO};
use crate::code::ir::{Flags, InstId, Update};
use crate::exec::alu::Alu;
use crate::exec::atomic::commutes;
use crate::exec::cell::{Cell, Marks};
use crate::exec::float::{EQUAL, Format, GREATER, LESS, UNORDERED};
use crate::exec::memory::{DISPATCH, KERNEL_ARGUMENTS, LDS, QUEUE, SCRATCH};
use crate::exec::shape::{Leaf, Scalar};
use crate::exec::{Stop, lanes};

/// They matter only to timing, to caches or to the compiler.
const IDLE: [&str; 16] = [
    "asyncmark",
    "wait.asyncmark",
    "end.cf",
    "unreachable",
    "wave.barrier",
    "sched.",
    "iglp.opt",
    "s.wait",
    "s.setprio",
    "s.sleep",
    "s.nop",
    "s.dcache.",
    "buffer.wbinvl1",
    "s.incperflevel",
    "s.decperflevel",
    "s.prefetch.",
];

/// Those that stand for one instruction. `*` is the type of the first argument.
const INSTRUCTIONS: [(&str, &str); 35] = [
    ("rcp", "RCP_*"),
    ("rsq", "RSQ_*"),
    ("sqrt", "SQRT_*"),
    ("exp2", "EXP_*"),
    ("log", "LOG_*"),
    ("sin", "SIN_*"),
    ("cos", "COS_*"),
    ("fract", "FRACT_*"),
    ("frexp.mant", "FREXP_MANT_*"),
    ("frexp.exp", "FREXP_EXP_I32_*"),
    ("fmed3", "MED3_*"),
    ("fmad.ftz", "MAD_*"),
    ("fmul.legacy", "MUL_LEGACY_*"),
    ("div.fixup", "DIV_FIXUP_*"),
    ("cvt.pkrtz", "CVT_PKRTZ_F16_F32"),
    ("cvt.pk", "CVT_PK_I16_I32"),
    ("cvt.pk.u16", "CVT_PK_U16_U32"),
    ("mulhi.u24", "MUL_HI_U32_U24"),
    ("mul.u24", "MUL_U64_U24"),
    ("perm", "PERM_B32"),
    ("alignbyte", "ALIGNBYTE_B32"),
    ("lerp", "LERP_U8"),
    ("sad.u8", "SAD_U8"),
    ("sad.hi.u8", "SAD_HI_U8"),
    ("sad.u16", "SAD_U16"),
    ("sffbh", "FFBH_I32"),
    ("mbcnt.lo", "MBCNT_LO_U32_B32"),
    ("mbcnt.hi", "MBCNT_HI_U32_B32"),
    ("sdot2", "DOT2_I32_I16"),
    ("udot2", "DOT2_U32_U16"),
    ("sdot4", "DOT4_I32_I8"),
    ("udot4", "DOT4_U32_U8"),
    ("sdot8", "DOT8_I32_I4"),
    ("udot8", "DOT8_U32_U4"),
    ("fdot2", "DOT2_F32_F16"),
];

impl Decoder<'_> {
    /// `name` is without `llvm.amdgcn.` and types.
    pub fn target_intrinsic(
        &mut self,
        inst: InstId,
        name: &str,
        results: &Rows,
        sources: &[Rows],
    ) -> Result<(), Stop> {
        let is_whole_workgroup = || self.immediate(inst, 1) == Ok(u32::MAX.into());
        match name {
            "s.barrier.signal" if is_whole_workgroup() => return Ok(()),
            "s.barrier" => self.effect(Op::Barrier, &[]),
            "s.barrier.wait" if self.immediate(inst, 1) == Ok(0xffff) => {
                self.effect(Op::Barrier, &[]);
            }
            _ if IDLE.iter().any(|idle| name.starts_with(idle)) => {}
            _ if name.starts_with("raw.") => return self.buffer(inst, name, results, sources),
            _ => {
                let result = results.first().ok_or_else(|| self.unknown(inst))?.0;
                let is_done = self.control(name, results, sources)?
                    || self.launch(name, result)
                    || self.exchange(inst, name, results, sources)?
                    || self.addresses(name, result, sources);
                if !is_done {
                    return self.one_instruction(inst, name, results, sources);
                }
            }
        }
        Ok(())
    }

    /// Each lane holds only its own bit of a mask.
    fn control(&mut self, name: &str, results: &Rows, sources: &[Rows]) -> Result<bool, Stop> {
        match (name, &results[..]) {
            ("if" | "else", [taken, mask]) => {
                self.each(&[*taken], sources, |_, from, to| Ok(int(|i| (i.a, false), from, to)))?;
                self.each(&[*mask], sources, |_, from, to| {
                    Ok(int(|i| (i.a ^ 1, false), from, to))
                })?;
            }
            ("if.break" | "loop", _) => self
                .each(results, sources, |_, from, to| Ok(int(|i| (i.a | i.b, false), from, to)))?,
            ("strict.wwm" | "wwm", _) => self.copy(results, &sources.concat()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// What the launch tells a thread.
    fn launch(&mut self, name: &str, result: Row) -> bool {
        let axis = |start: &str| {
            ["x", "y", "z"].iter().position(|axis| name.strip_prefix(start) == Some(axis))
        };
        let subject = self.subject;
        if let Some(op) =
            axis("workitem.id.").map(Op::ThreadId).or(axis("workgroup.id.").map(Op::GroupId))
        {
            self.step(op, result, &[]);
            return true;
        }
        if let Some(axis) = axis("read.local.size.") {
            let pointer = self.number((DISPATCH + 4 + 2 * axis as u64).into());
            let access = Access {
                kind: Kind::Load,
                space: 4,
                scalar: Scalar::Int(16),
                offset: 0,
                alignment: 1,
            };
            self.step(Op::Access(access), result, &[pointer]);
            return true;
        }
        let (value, marks) = match name {
            "kernarg.segment.ptr" if subject.is_kernel() => (KERNEL_ARGUMENTS, Marks::empty()),
            "implicitarg.ptr" => (subject.implicit_arguments(), Marks::empty()),
            "dispatch.ptr" => (DISPATCH, Marks::empty()),
            "queue.ptr" => (QUEUE, Marks::empty()),
            "wavefrontsize" => (subject.wave() as u64, Marks::empty()),
            "dispatch.id" => (0, Marks::LOOSE),
            "groupstaticsize" => (subject.globals.end_of_static_lds(), Marks::PLACED),
            "lds.kernel.id" => match self
                .modules
                .lowered
                .and_then(|it| it.attached_numbers(&subject.name, "!llvm.amdgcn.lds.kernel.id"))
                .as_deref()
            {
                Some(&[id]) => (id as u64, Marks::empty()),
                _ => return false,
            },
            _ => return false,
        };
        let constant = self.constant(Cell::known(value.into()).marked(marks));
        self.step(Op::Pure(Pure::Copy), result, &[constant]);
        true
    }

    fn addresses(&mut self, name: &str, result: Row, sources: &[Rows]) -> bool {
        let rows: Vec<Row> = sources.iter().filter_map(|rows| Some(rows.first()?.0)).collect();
        match (name, &rows[..]) {
            ("is.shared", _) => self.step(Op::Pure(Pure::IsIn(LDS)), result, &rows),
            ("is.private", _) => self.step(Op::Pure(Pure::IsIn(SCRATCH)), result, &rows),
            ("make.buffer.rsrc", &[base, stride, size, flags]) => {
                let pieces =
                    [(base, 0, 48, 0), (stride, 0, 16, 48), (size, 0, 32, 64), (flags, 0, 32, 96)];
                self.step(Op::Repack(pieces.into()), result, &[]);
            }
            _ => return false,
        }
        true
    }

    fn buffer(
        &mut self,
        inst: InstId,
        name: &str,
        results: &Rows,
        sources: &[Rows],
    ) -> Result<(), Stop> {
        let (kind, value, rest) = match (name.rsplit_once("buffer."), sources) {
            (Some(("raw." | "raw.ptr.", "load")), rest) => (Kind::Load, results, rest),
            (Some(("raw." | "raw.ptr.", "store")), [value, rest @ ..]) => {
                (Kind::Store, value, rest)
            }
            _ => return Err(self.unknown(inst)),
        };
        let [descriptor, offset, scalar_offset, _] = rest else { return Err(self.unknown(inst)) };
        // The higher bits of the policy ask for a swizzle.
        if self.immediate(inst, sources.len())? & 0x48 != 0 {
            return Err(self.unknown(inst));
        }
        let descriptor = self.packed(descriptor)?.0;
        let address: [Row; 3] = [descriptor, offset[0].0, scalar_offset[0].0];
        let get_range = |(_, leaf): &(Row, Leaf)| {
            leaf.offset.map(|start: u64| start..start + u64::from(leaf.scalar.bytes()))
        };
        let ranges: Option<Vec<Range<u64>>> = value.iter().map(get_range).collect();
        let ranges: Vec<Range<u64>> = ranges.ok_or_else(|| self.unknown(inst))?;
        let value_size: u64 = ranges.last().map_or(0, |last: &Range<u64>| last.end);
        for (&element, range) in value.iter().zip(ranges) {
            self.access_buffer_element(kind, address, element, range.start, value_size);
        }
        Ok(())
    }

    /// Loads or stores `element`, which is at byte `start` of a value of `value_size` bytes.
    /// `address` is the descriptor and both offsets. The hardware checks the range of each dword of
    /// the value, regardless of the element size.
    fn access_buffer_element(
        &mut self,
        kind: Kind,
        address: [Row; 3],
        element: (Row, Leaf),
        start: u64,
        value_size: u64,
    ) {
        let (bit_count, is_store): (u32, bool) = (element.1.scalar.bits(), kind == Kind::Store);
        let is_split: bool = bit_count > 32;
        let parts: Rows = if is_split {
            let create_part = |low_bit: u32| {
                let scalar: Scalar = Scalar::Int((bit_count - low_bit).min(32));
                (self.new_row(), Leaf { scalar, ..element.1 })
            };
            (0..bit_count).step_by(32).map(create_part).collect()
        } else {
            vec![element]
        };
        if is_split && is_store {
            self.repack(&parts, &[element]);
        }
        for (&(row, Leaf { scalar, .. }), offset) in parts.iter().zip((start..).step_by(4)) {
            let dword_offset: u64 = offset & !3;
            let locate: Access = Access {
                kind: Kind::Locate,
                space: BUFFER,
                scalar: Scalar::Int(8 * (value_size - dword_offset).min(4) as u32),
                offset: dword_offset,
                alignment: 1,
            };
            let pointer: Row = self.temporary(Op::Access(locate), &address);
            let alignment: u64 = scalar.bytes().into();
            let access: Access =
                Access { kind, space: BUFFER, scalar, offset: offset - dword_offset, alignment };
            self.step(Op::Access(access), row, &[pointer, if is_store { row } else { ZERO }]);
        }
        if is_split && !is_store {
            self.repack(&[element], &parts);
        }
    }

    fn exchange(
        &mut self,
        inst: InstId,
        name: &str,
        results: &Rows,
        sources: &[Rows],
    ) -> Result<bool, Stop> {
        let field = |index| self.immediate(inst, index).map(|value| value as u32);
        let dpp = |at| {
            Ok::<_, Stop>(lanes::Exchange::Dpp {
                control: field(at)?,
                rows: field(at + 1)?,
                banks: field(at + 2)?,
                zeroes: field(at + 3)? != 0,
            })
        };
        let pattern = |pattern: lanes::Exchange| {
            pattern
                .is_known()
                .then_some(Exchange::Pattern(pattern))
                .ok_or_else(|| self.unknown(inst))
        };
        let mut sources = sources.to_vec();
        let exchange = match name {
            "readfirstlane" => Exchange::ReadFirst,
            "readlane" => Exchange::Read,
            "writelane" => Exchange::Write,
            "ballot" => Exchange::Ballot,
            "inverse.ballot" => Exchange::InverseBallot,
            "set.inactive" => Exchange::SetInactive,
            "ds.bpermute" => Exchange::Gather,
            "ds.permute" => Exchange::Scatter,
            "update.dpp" => pattern(dpp(3)?)?,
            "mov.dpp" | "ds.swizzle" | "permlane64" => {
                let exchange = pattern(match name {
                    "mov.dpp" => dpp(2)?,
                    "ds.swizzle" => lanes::Exchange::Swizzle(field(2)?),
                    _ => lanes::Exchange::Halves,
                })?;
                let leaf = results[0].1;
                sources.insert(0, vec![(self.poison(leaf.scalar), leaf)]);
                exchange
            }
            "permlane16" | "permlanex16" => {
                let (reads_inactive, zeroes) = (field(5)? != 0, field(6)? != 0);
                sources[2] = vec![self.packed(&sources[2..4].concat())?];
                Exchange::Pattern(lanes::Exchange::Rows {
                    selectors: 0,
                    crosses: name == "permlanex16",
                    reads_inactive,
                    zeroes,
                })
            }
            "icmp" | "fcmp" => {
                let compare = numbered_comparison(field(3)?, sources[0][0].1.scalar)
                    .ok_or_else(|| self.unknown(inst))?;
                let holds = self.temporary(Op::Pure(compare), &[sources[0][0].0, sources[1][0].0]);
                sources = vec![vec![(holds, results[0].1)]];
                Exchange::Ballot
            }
            _ => {
                match name.strip_prefix("wave.reduce.").and_then(|operation| operation.parse().ok())
                {
                    Some(update) if commutes(update) && update != Update::Sub => {
                        Exchange::Reduce(update)
                    }
                    _ => return Ok(false),
                }
            }
        };
        sources.truncate(3);
        self.each(results, &sources, |_, _, to| Ok(Op::Exchange(exchange, to.bits())))?;
        Ok(true)
    }

    fn one_instruction(
        &mut self,
        inst: InstId,
        name: &str,
        results: &Rows,
        sources: &[Rows],
    ) -> Result<(), Stop> {
        let packed =
            sources.iter().map(|rows| self.packed(rows)).collect::<Result<Vec<(Row, Leaf)>, _>>();
        let mut sources = packed.map_err(|_| self.unknown(inst))?;
        let (first, result) =
            (sources.first().ok_or_else(|| self.unknown(inst))?.1.scalar, results[0]);
        let full_name = self.func.callee(inst).map_or_default(|callee| callee.name());
        let stem = match (name, first, result.1.scalar) {
            ("addrspacecast.nonnull", Scalar::Pointer(from), Scalar::Pointer(to)) => {
                self.step(Op::CastSpace { from, to }, result.0, &[sources[0].0]);
                return Ok(());
            }
            ("class", ..) if sources.len() == 2 => {
                self.step(
                    Op::Pure(Pure::IsClass(format_of(first)?)),
                    result.0,
                    &[sources[0].0, sources[1].0],
                );
                return Ok(());
            }
            // Their last word looks like a type.
            ("mul", ..) if full_name.contains(".i24") => "MUL_I64_I24".to_owned(),
            ("mulhi", ..) => "MUL_HI_I32_I24".to_owned(),
            ("ubfe", Scalar::Int(32), _) => "BFE_U32".to_owned(),
            ("sbfe", Scalar::Int(32), _) => "BFE_I32".to_owned(),
            _ => {
                let (_, stem) = INSTRUCTIONS
                    .iter()
                    .find(|(known, _)| *known == name)
                    .ok_or_else(|| self.unknown(inst))?;
                let is_brain = first == Scalar::Float(Format::Brain);
                stem.replace('*', &format!("{}F{}", if is_brain { "B" } else { "" }, first.bits()))
            }
        };
        let mut alu = Alu::named(&stem, false).ok_or_else(|| self.unknown(inst))?;
        if name.contains("dot") {
            alu.clamps = self.immediate(inst, 4)? != 0;
        }
        if matches!(first, Scalar::Float(_)) {
            self.count_rounding(&stem);
        }
        sources.truncate(alu.arity);
        let whole = (self.new_row(), Leaf { scalar: Scalar::Int(64), offset: None, element: None });
        self.step(
            Op::Pure(Pure::Machine(alu)),
            whole.0,
            &sources.iter().map(|(row, _)| *row).collect::<Vec<_>>(),
        );
        self.repack(results, &[whole]);
        Ok(())
    }
}

/// By the number that LLVM gives the predicate.
fn numbered_comparison(number: u32, scalar: Scalar) -> Option<Pure> {
    let relations = match number {
        0..16 => [EQUAL, GREATER, LESS, UNORDERED]
            .into_iter()
            .zip(0..)
            .filter(|(_, bit)| number >> bit & 1 == 1)
            .map(|(it, _)| it)
            .sum(),
        32 => EQUAL,
        33 => LESS | GREATER,
        34..42 => [GREATER, GREATER | EQUAL, LESS, LESS | EQUAL][(number as usize - 34) % 4],
        _ => return None,
    };
    Some(Pure::Compare { scalar, is_signed: number >= 38, relations, flags: Flags::empty() })
}
