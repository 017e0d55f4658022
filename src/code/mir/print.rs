//! Printing in llc's layout.

use std::fmt::Write;

use super::{Bundling, Flags, Function, Inst, Operand, Reg, RegOperand};

impl Function {
    /// The whole YAML document.
    pub fn print(&self) -> String {
        let mut out = String::new();
        self.print_head(&mut out);
        for id in self.blocks() {
            let block = &self[id];
            let _ = writeln!(out, "  {}", block.label);
            for attribute in &block.attributes {
                let _ = writeln!(out, "    {attribute}");
            }
            if !block.attributes.is_empty() && self.insts(id).next().is_some() {
                out.push_str("  \n");
            }
            for inst in self.insts(id) {
                let _ = writeln!(out, "  {}", self.line(&self[inst]));
            }
            out.push_str(&block.trailer);
        }
        out + &self.yaml.tail
    }

    /// An instruction, indented as it is within the body.
    pub fn line(&self, inst: &Inst) -> String {
        let mut out = String::with_capacity(96);
        out.push_str(if inst.bundling == Bundling::Inside { "    " } else { "  " });
        let (results, rest) = inst.operands.split_at(inst.result_count());
        for (index, result) in results.iter().enumerate() {
            self.print_operand(&mut out, result, true);
            out.push_str(if index + 1 < results.len() { ", " } else { " = " });
        }
        for flag in &inst.flags {
            let _ = write!(out, "{flag} ");
        }
        let _ = write!(out, "{}", inst.opcode);
        let mut separator = " ";
        for operand in rest {
            out.push_str(std::mem::replace(&mut separator, ", "));
            self.print_operand(&mut out, operand, false);
        }
        for attachment in &inst.attachments {
            out.push_str(std::mem::replace(&mut separator, ", "));
            out.push_str(attachment);
        }
        if let Some(memory) = &inst.memory {
            let _ = write!(out, " :: {memory}");
        }
        if inst.bundling == Bundling::Opens {
            out.push_str(" {");
        }
        out
    }

    /// An operand as a sentence would name it, without flags or class: `%4.sub1`, `$vcc`, `64`.
    pub fn spell(&self, operand: &Operand) -> String {
        let mut out = String::new();
        match operand {
            Operand::Reg(reg) => self.print_name(&mut out, reg),
            _ => self.print_operand(&mut out, operand, false),
        }
        out
    }

    fn print_operand(&self, out: &mut String, operand: &Operand, is_result: bool) {
        let _ = match operand {
            Operand::Reg(reg) => return self.print_register(out, reg, is_result),
            Operand::Imm(value) => write!(out, "{value}"),
            Operand::Lanes(lanes) => write!(out, "%subreg.{lanes}"),
            Operand::Block(number) => write!(out, "%bb.{number}"),
            Operand::Frame(text)
            | Operand::Global(text)
            | Operand::RegMask(text)
            | Operand::Other(text) => out.write_str(text),
        };
    }

    fn print_register(&self, out: &mut String, operand: &RegOperand, is_result: bool) {
        let mut unsaid = operand.flags;
        if is_result {
            unsaid.set(Flags::DEF, false);
        }
        for (word, flag) in Flags::WORDS {
            if unsaid.has(flag) {
                unsaid.set(flag, false);
                let _ = write!(out, "{word} ");
            }
        }
        self.print_name(out, operand);
        if let Some(reg) = operand.id() {
            let is_only_chance = operand.is_def() && self.yaml.classes.is_empty();
            if is_result || is_only_chance || self.defs(reg).is_empty() {
                let _ = write!(out, ":{}", self[reg].class_name);
            }
        }
        if let Some(def) = operand.tied_to {
            let _ = write!(out, "(tied-def {def})");
        }
        if let Some(ty) = operand.id().and_then(|reg| self[reg].ty.as_deref()) {
            out.push_str(ty);
        }
    }

    fn print_name(&self, out: &mut String, operand: &RegOperand) {
        let _ = match &operand.reg {
            Reg::Virtual(reg) => out.write_str(&self[*reg].name),
            Reg::Physical(reg) => write!(out, "{reg}"),
            Reg::Other(name) => out.write_str(name),
        };
        if let Some(lanes) = operand.lanes {
            let _ = write!(out, ".{lanes}");
        }
    }
}
