//! Reading a function: first its lines and names, then its operands, then the order of its uses.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::edit::Journal;
use super::function::{Argument, Block, COMMON_CONSTANTS, Inst, Role};
use super::names::Names;
use super::operation::HOLE;
use super::parse_inst::{Parts, first_type};
use super::syntax::{
    bracketed, fields, name_length, offset_in, parameters, split_comment, unquoted, words,
};
use super::{Attributes, BlockId, Constant, Detail, Function, InstId, Module, Opcode, Type, Value};
use crate::code::{ParseError, splice};

type Parsed<T> = Result<T, ParseError>;

struct Parser<'t> {
    text: &'t str,
    lines: Vec<&'t str>,
    module: &'t Module,
    func: Function,
    /// Each instruction from its opcode on, without attachments.
    bodies: Vec<(InstId, &'t str)>,
}

impl Function {
    /// `text` runs from `define` to the closing brace. `module` supplies the named types.
    pub fn parse(text: &str, module: &Module) -> Parsed<Self> {
        let lines: Vec<&str> = text.lines().collect();
        let func = Self {
            header: lines.first().copied().unwrap_or("").to_owned(),
            footer: String::new(),
            footer_line: 0,
            arguments: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            insts: PrimaryMap::with_capacity(lines.len()),
            constants: COMMON_CONSTANTS
                .map(|text| ((text.into(), None), Constant::parse(&Type::Void, text)))
                .into_iter()
                .collect(),
            types: IndexSet::default(),
            names: Names::default(),
            uses: FxHashMap::default(),
            journal: Journal::after_lines(lines.len() as u32),
        };
        let mut parser = Parser { text, lines, module, func, bodies: Vec::new() };
        if let Some(at) = text.find(HOLE) {
            return Err(parser.error(&text[at..], "a null byte"));
        }
        parser.read_arguments()?;
        parser.read_body()?;
        for (inst, body) in std::mem::take(&mut parser.bodies) {
            parser.read_operands(inst, body)?;
        }
        let mut func = parser.func;
        func.list_uses();
        Ok(func)
    }
}

fn is_note(line: &str) -> bool {
    let line = line.trim_start();
    line.is_empty() || line.starts_with([';', '#'])
}

fn label(line: &str) -> Option<&str> {
    let name = split_comment(line).0.strip_suffix(':')?;
    (!name.is_empty() && name_length(name) == name.len()).then_some(name)
}

/// Whether `line` carries on the `switch`, `invoke`, `callbr` or `landingpad` above it.
fn continues(line: &str) -> bool {
    let code = line.trim_start();
    let is_case = code.starts_with('i') && code[1..].starts_with(|c: char| c.is_ascii_digit());
    let is_clause: bool = ["]", "to label ", "cleanup", "catch ", "filter "]
        .iter()
        .any(|start| code.starts_with(start) && !code.starts_with("cleanupret"));
    // A block can be called `i1` or `cleanup`.
    (is_case || is_clause) && label(line).is_none()
}

impl<'t> Parser<'t> {
    /// `at` is a slice of the text.
    fn error(&self, at: &str, message: impl Into<String>) -> ParseError {
        ParseError::at(self.text, at, message)
    }

    fn define(&mut self, name: &str, at: &str, value: Value) -> Parsed<std::sync::Arc<str>> {
        let defined = self.func.names.define(name, value);
        defined.ok_or_else(|| self.error(at, format!("{name} is defined twice")))
    }

    fn read_arguments(&mut self) -> Parsed<()> {
        let header = self.lines.first().copied().filter(|line| line.starts_with("define "));
        let declarations = header.and_then(parameters);
        for declaration in
            declarations.ok_or_else(|| self.error(self.text, "expected a `define` line"))?
        {
            if let Some(name) = words(declaration).last().filter(|word| word.starts_with('%')) {
                let declared = Type::leading(&declaration[..offset_in(declaration, name)])
                    .map(|(ty, attributes)| (ty, Attributes::new(attributes)));
                let name =
                    self.define(name, name, Value::Argument(self.func.arguments.next_key()))?;
                self.func.arguments.push(Argument { name, declared });
            }
        }
        Ok(())
    }

    fn read_body(&mut self) -> Parsed<()> {
        let is_footer =
            |line: &&str| line.starts_with('}') || line.trim_start().starts_with("uselistorder");
        let unclosed =
            || self.error(&self.text[self.text.trim_end().len()..], "expected a closing brace");
        let end = self.lines.iter().position(is_footer).ok_or_else(unclosed)?;
        let mut block = None;
        let mut next = 1;
        // Notes wait for the line below them: those above a label belong to the new block.
        while let Some(at) = (next..end).find(|&at| !is_note(self.lines[at])) {
            if let Some(name) = label(self.lines[at]) {
                self.close_block(block)?;
                block = Some(self.open_block(Some(name), next..at + 1, block)?);
                next = at + 1;
                continue;
            }
            let current = block.map_or_else(|| self.open_block(None, 1..1, None), Ok)?;
            block = Some(current);
            for note in next..at {
                self.read_inst(current, Role::Note, note..note + 1)?;
            }
            next = (at + 1..end).find(|&below| !continues(self.lines[below])).unwrap_or(end);
            self.read_inst(current, Role::Plain, at..next)?;
        }
        self.func.footer = self.lines[next..].join("\n");
        self.func.footer_line = next as u32;
        if block.is_none() {
            return Err(self.error(self.lines[end], "the function has no blocks"));
        }
        self.close_block(block)
    }

    fn open_block(
        &mut self,
        label: Option<&str>,
        lines: Range<usize>,
        previous: Option<BlockId>,
    ) -> Parsed<BlockId> {
        let block = self.func.blocks.next_key();
        let name = match label {
            Some(label) => self.define(&format!("%{label}"), label, block.into())?,
            None => self.func.names.fresh(None, block.into()),
        };
        let (label, lead) = self.lines[lines.clone()].split_last().unzip();
        if let Some(previous) = previous {
            self.func.blocks[previous].next = Some(block);
        }
        Ok(self.func.blocks.push(Block {
            name,
            lead: lead.unwrap_or(&[]).iter().flat_map(|line| [line, "\n"]).collect(),
            label: label.map(|&line| line.into()),
            lines: lines.start as u32..lines.end as u32,
            first: None,
            last: None,
            previous,
            next: None,
        }))
    }

    /// Whatever ends a block is its terminator, so that one from a newer LLVM passes.
    fn close_block(&mut self, block: Option<BlockId>) -> Parsed<()> {
        let Some(block) = block else { return Ok(()) };
        let last = self.func.blocks[block].last.filter(|&last| !self.func.is_phi(last));
        let Some(last) = last else {
            let message = format!("block {} has no terminator", self.func.name(block));
            return Err(self.error(self.lines[self.func.line_of(block) as usize], message));
        };
        self.func.insts[last].role = Role::Terminator;
        Ok(())
    }

    fn read_inst(&mut self, block: BlockId, role: Role, lines: Range<usize>) -> Parsed<()> {
        let (first, last) = (self.lines[lines.start], self.lines[lines.end - 1]);
        let text = &self.text[offset_in(self.text, first)..offset_in(self.text, last) + last.len()];
        let (code, comment) = text.split_at(text.len() - split_comment(last).1.len());
        let (indent, mut body) = code.split_at(code.len() - code.trim_start().len());
        let inst = self.func.insts.next_key();
        let mut data = Inst::blank(role, block, lines.start as u32..lines.end as u32);
        data.indent = (indent != "  ").then(|| indent.into());
        data.comment = comment.into();
        if let Some(name) = body.strip_prefix('%') {
            let (name, rest) = body.split_at(1 + name_length(name));
            data.name = Some(self.define(name, name, inst.into())?);
            body = rest.strip_prefix(" = ").ok_or_else(|| self.error(rest, "expected ` = `"))?;
        }
        let is_attachment = |&(at, byte, depth): &(usize, u8, usize)| {
            byte == b',' && depth == 0 && body[at..].starts_with(", !")
        };
        let cut = body.contains('!').then(|| unquoted(body).find(is_attachment)).flatten();
        let cut = cut.map_or(body.len(), |(at, ..)| at);
        let (body, attachments) = body.split_at(cut);
        data.attachments = attachments.into();
        data.operation.opcode = Opcode::from_instruction(body);
        if data.name.is_some() && data.operation.opcode == Opcode::Phi {
            data.role = Role::Phi;
        }
        let last = self.func.blocks[block].last;
        self.func.insts.push(data);
        self.func.link_below(inst, block, last);
        self.bodies.push((inst, body));
        Ok(())
    }

    fn read_operands(&mut self, inst: InstId, body: &'t str) -> Parsed<()> {
        if self.func.is_phi(inst) {
            return self.read_phi(inst, body);
        }
        let texts = self.read_operation(inst, body);
        let mut operands = Vec::with_capacity(texts.len());
        for (index, text) in texts.into_iter().enumerate() {
            let value = self.parse_operand(inst, index, text)?;
            if value.block().is_some() && !self.func.is_terminator(inst) {
                return Err(self.error(text, "only a block's last instruction can name a block"));
            }
            operands.push(value);
        }
        self.func.insts[inst].operands = operands;
        Ok(())
    }

    /// Returns the text of each operand.
    fn read_operation(&mut self, inst: InstId, body: &'t str) -> Vec<&'t str> {
        let Some(Parts { operation, ty, operands }) = Parts::read(body, self.module) else {
            return self.carry_as_text(inst, body);
        };
        let texts = operands.iter().map(|&(_, text)| text).collect();
        let ty = Some(self.func.type_id(ty));
        let types = operands.into_iter().map(|(ty, _)| self.func.type_id(ty)).collect();
        let data = &mut self.func.insts[inst];
        (data.operation, data.ty, data.operand_types) = (operation, ty, types);
        texts
    }

    fn carry_as_text(&mut self, inst: InstId, body: &'t str) -> Vec<&'t str> {
        let opcode = self.func.opcode(inst);
        let names = if self.func.is_phi(inst) { vec![] } else { self.local_operands(opcode, body) };
        let ranges =
            names.iter().map(|name| offset_in(body, name)..offset_in(body, name) + name.len());
        let text = splice(body, ranges.collect::<Vec<_>>().iter().map(|range| (range, HOLE)));
        self.func.insts[inst].operation.detail = Detail::Text(text.into());
        self.func.insts[inst].ty = first_type(opcode, body).map(|ty| self.func.type_id(ty));
        names
    }

    fn read_phi(&mut self, phi: InstId, body: &'t str) -> Parsed<()> {
        let (.., entries) = Type::find(body).ok_or_else(|| self.error(body, "expected a type"))?;
        self.read_operation(phi, body[..offset_in(body, entries)].trim_end());
        for entry in fields(entries) {
            let pair: Vec<_> =
                bracketed(entry).into_iter().flat_map(|(pair, _)| fields(pair)).collect();
            let source = pair.get(1).and_then(|name| self.func.value_named(name)?.block());
            let source = source.ok_or_else(|| self.error(entry, "expected `[ value, block ]`"))?;
            let value = self.parse_operand(phi, 0, pair[0])?;
            if value.block().is_some() {
                return Err(self.error(entry, "a block is no value"));
            }
            self.func.insts[phi].operands.push(value);
            self.func.insts[phi].sources.push(source);
            self.func.insts[phi].capacity += 1;
        }
        Ok(())
    }

    fn parse_operand(&mut self, inst: InstId, index: usize, text: &str) -> Parsed<Value> {
        if !text.starts_with('%') {
            let ty: Option<&Type> = self.func.operand_type(inst, index);
            let scalar_float: Option<Type> =
                ty.filter(|ty: &&Type| matches!(ty, Type::Float { .. })).cloned();
            return Ok(self.func.intern_constant(&scalar_float.unwrap_or(Type::Void), text));
        }
        self.func
            .value_named(text)
            .ok_or_else(|| self.error(text, format!("{text} is not defined")))
    }

    /// The `%names` in `body` that are neither types nor part of a `blockaddress`.
    fn local_operands(&self, opcode: Opcode, body: &'t str) -> Vec<&'t str> {
        let (mut braces, mut in_address) = (0_usize, false);
        let mut in_first_field = true;
        let mut names = Vec::new();
        for (at, byte, depth) in unquoted(body) {
            match byte {
                b'{' => braces += 1,
                b'}' => braces = braces.saturating_sub(1),
                b'(' | b')' => in_address = byte == b'(' && body[..at].ends_with("blockaddress"),
                b',' if depth == 0 => in_first_field = false,
                b'%' if !in_address => {
                    let (name, after) = body[at..].split_at(1 + name_length(&body[at + 1..]));
                    // A type and a value may have the same name; then only the place tells.
                    let is_type = self.module.entity(name).is_some()
                        && (self.func.value_named(name).is_none()
                            || braces > 0
                            || in_first_field
                                && matches!(
                                    opcode,
                                    Opcode::Load | Opcode::Alloca | Opcode::GetElementPtr
                                )
                            || body[..at].ends_with('(')
                            || body[..at].ends_with(" x ")
                            || after.starts_with(' ') && !after.starts_with(" to "));
                    if !is_type {
                        names.push(name);
                    }
                }
                _ => {}
            }
        }
        names
    }
}
