//! Writing one instruction from its typed parts, as LLVM spells it.

use std::fmt::{Result, Write};

use super::operation::HOLE;
use super::{Call, Detail, Opcode, Operation, Type};

pub(super) struct Spelling<'a> {
    pub operation: &'a Operation,
    pub ty: &'a Type,
}

/// Each with its type and its text.
pub(super) trait Operands<'a>: Iterator<Item = (&'a Type, &'a str)> {}

impl<'a, I: Iterator<Item = (&'a Type, &'a str)>> Operands<'a> for I {}

impl Spelling<'_> {
    /// From the opcode to the attachments, or in a PHI to the first entry.
    pub fn write<'o>(&self, out: &mut String, mut operands: impl Operands<'o>) -> Result {
        let (&Operation { opcode, flags, ref detail }, ty) = (self.operation, self.ty);
        match detail {
            Detail::Text(text) => return fill_holes(out, text, operands),
            Detail::Call(call) => call.tail.iter().try_for_each(|tail| write!(out, "{tail} "))?,
            _ => {}
        }
        out.push_str(opcode.into());
        write!(out, "{flags}")?;
        match detail {
            Detail::Call(call) => return write_call(out, call, ty, operands),
            Detail::Compare(predicate) => write!(out, " {predicate}")?,
            Detail::Access(access) => {
                access.update.iter().try_for_each(|it| write!(out, " {it}"))?;
            }
            Detail::Source(source) => write!(out, " {source},")?,
            Detail::Alloca { allocated, .. } => write!(out, " {allocated}")?,
            _ => {}
        }
        match opcode {
            Opcode::Phi => return write!(out, " {ty}"),
            Opcode::Switch => return write_switch(out, operands),
            Opcode::Load => write!(out, " {ty},")?,
            _ => {}
        }
        let lead = if opcode == Opcode::Alloca { ", " } else { " " };
        if opcode.is_binary() || opcode.is_compare() {
            write_list(out, lead, operands.by_ref().take(1))?;
            operands.try_for_each(|(_, value)| write!(out, ", {value}"))?;
        } else if write_list(out, lead, operands)? == 0 && opcode == Opcode::Ret {
            out.push_str(" void");
        }
        self.write_end(out)
    }

    /// What follows the operands.
    fn write_end(&self, out: &mut String) -> Result {
        let (opcode, ty) = (self.operation.opcode, self.ty);
        let write_alignment = |out: &mut String, alignment: Option<u64>| {
            alignment.iter().try_for_each(|bytes| write!(out, ", align {bytes}"))
        };
        match &self.operation.detail {
            Detail::Access(access) => {
                access.scope.iter().try_for_each(|scope| write!(out, " syncscope(\"{scope}\")"))?;
                let mut orderings = access.ordering.iter().chain(&access.failure_ordering);
                orderings.try_for_each(|ordering| write!(out, " {ordering}"))?;
                write_alignment(out, access.alignment)
            }
            Detail::Alloca { alignment, .. } => {
                write_alignment(out, *alignment)?;
                let Type::Pointer { space: space @ 1.. } = ty else { return Ok(()) };
                write!(out, ", addrspace({space})")
            }
            Detail::Indices(indices) => indices.iter().try_for_each(|at| write!(out, ", {at}")),
            _ if opcode.is_cast() => write!(out, " to {ty}"),
            _ if opcode == Opcode::VaArg => write!(out, ", {ty}"),
            _ => Ok(()),
        }
    }
}

/// `lead` goes before the first. Returns how many there were.
fn write_list<'o>(
    out: &mut String,
    lead: &str,
    mut operands: impl Operands<'o>,
) -> std::result::Result<usize, std::fmt::Error> {
    operands.try_fold(0, |count, (ty, value)| {
        out.push_str(if count == 0 { lead } else { ", " });
        write!(out, "{ty}")?;
        out.extend([" ", value]);
        Ok(count + 1)
    })
}

fn fill_holes<'o>(out: &mut String, text: &str, mut operands: impl Operands<'o>) -> Result {
    let mut pieces = text.split(HOLE);
    out.extend(pieces.next());
    pieces.try_for_each(|piece| write!(out, "{}{piece}", operands.next().map_or("", |it| it.1)))
}

fn write_switch<'o>(out: &mut String, operands: impl Operands<'o>) -> Result {
    let mut operands = operands.peekable();
    write_list(out, " ", operands.by_ref().take(2))?;
    out.push_str(" [");
    while operands.peek().is_some() {
        write_list(out, "\n    ", operands.by_ref().take(2))?;
    }
    out.write_str("\n  ]")
}

fn write_call<'o>(
    out: &mut String,
    call: &Call,
    ty: &Type,
    mut operands: impl Operands<'o>,
) -> Result {
    call.convention.iter().try_for_each(|convention| write!(out, " {convention}"))?;
    write!(out, "{} {ty}", call.result)?;
    call.signature.iter().try_for_each(|signature| write!(out, " ({signature})"))?;
    write!(out, " {}(", operands.next().map_or("", |(_, callee)| callee))?;
    for (at, (attributes, (ty, value))) in call.arguments.iter().zip(&mut operands).enumerate() {
        out.push_str(if at == 0 { "" } else { ", " });
        let comment: Option<&(usize, Box<str>)> =
            call.argument_comments.iter().find(|comment: &&(usize, Box<str>)| comment.0 == at);
        write!(
            out,
            "{}{ty}{attributes} {value}",
            comment.map_or("", |(_, text): &(usize, Box<str>)| text)
        )?;
    }
    write!(out, "){}", call.attributes)?;
    for (at, (tag, count)) in call.bundles.iter().enumerate() {
        write!(out, "{}\"{tag}\"(", if at == 0 { " [ " } else { ", " })?;
        write_list(out, "", operands.by_ref().take(*count))?;
        out.push(')');
    }
    out.write_str(if call.bundles.is_empty() { "" } else { " ]" })
}
