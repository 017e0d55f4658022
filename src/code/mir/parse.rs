//! Reading a function's document: the YAML around the body, blocks, and edges left unsaid.

use std::fmt::Write;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::parse_inst::code_of;
use super::{Block, BlockId, Bundling, Function, Inst, InstId, Operand, RegId, Register};
use crate::code::ParseError;
use crate::gpu::Trait;

/// Every `&'a str` here is a slice of `text`, which is how an error finds its position.
pub(super) struct Parser<'a> {
    text: &'a str,
    pub function: Function,
    registers: FxHashMap<Arc<str>, RegId>,
    first_mentions: Vec<(RegId, &'a str)>,
    pub block_mentions: Vec<(u32, &'a str)>,
    blocks: FxHashMap<u32, BlockId>,
    /// The blocks that a `successors:` line names, where there is one.
    stated_successors: SecondaryMap<BlockId, Option<Vec<u32>>>,
    open_bundle: Option<&'a str>,
}

impl Function {
    /// Reads one YAML document of a MIR file.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let mut parser = Parser::new(text);
        let body = parser.split_document()?;
        parser.function.yaml.find_info();
        parser.read_register_table();
        for line in body {
            parser.read_body_line(line)?;
        }
        parser.finish()
    }

    /// Reads a body alone, as `-print-after` shows it or as it stands in a document. Also gives the
    /// index of each instruction's line.
    pub fn parse_dump(
        lines: &[impl AsRef<str>],
    ) -> Result<(Self, SecondaryMap<InstId, usize>), ParseError> {
        Self::parse_lines(lines, true)
    }

    /// The same for some lines of a body, which may name registers and blocks that they do not have.
    pub fn parse_fragment(lines: &[&str]) -> Result<Self, ParseError> {
        Ok(Self::parse_lines(lines, false)?.0)
    }

    /// Gives `take` each of these instructions, with a function that has only the registers named
    /// so far. That saves building use lists for one who needs none.
    pub fn parse_each(
        lines: &[&str],
        mut take: impl FnMut(&Self, &Inst),
    ) -> Result<(), ParseError> {
        let text = lines.join("\n");
        let mut parser = Parser::new(&text);
        text.lines().try_for_each(|line| {
            parser.read_inst(code_of(line).trim()).map(|inst| take(&parser.function, &inst))
        })
    }

    fn parse_lines(
        lines: &[impl AsRef<str>],
        is_whole: bool,
    ) -> Result<(Self, SecondaryMap<InstId, usize>), ParseError> {
        let text: String = lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect();
        let (mut parser, mut places) = (Parser::new(&text), SecondaryMap::new());
        for (index, line) in text.split_inclusive('\n').enumerate() {
            if let Some(inst) = parser.read_body_line(line)? {
                places[inst] = index;
            }
        }
        if !is_whole {
            parser.first_mentions.clear();
            parser.block_mentions.clear();
        }
        Ok((parser.finish()?, places))
    }
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            function: Function::default(),
            registers: FxHashMap::default(),
            first_mentions: Vec::new(),
            block_mentions: Vec::new(),
            blocks: FxHashMap::default(),
            stated_successors: SecondaryMap::new(),
            open_bundle: None,
        }
    }

    fn finish(mut self) -> Result<Function, ParseError> {
        self.check_names()?;
        self.connect_blocks();
        self.function.start_listing();
        Ok(self.function)
    }

    pub fn error(&self, at: &str, message: impl Into<String>) -> ParseError {
        ParseError::at(self.text, at, message)
    }

    /// The register called `name`, which is a slice of the document.
    pub fn register(&mut self, name: &'a str) -> RegId {
        self.registers.get(name).copied().unwrap_or_else(|| {
            let reg = self.declare(name);
            self.first_mentions.push((reg, name));
            reg
        })
    }

    fn declare(&mut self, name: &str) -> RegId {
        if let Ok(number) = name[1..].parse::<u32>() {
            self.function.next_number = self.function.next_number.max(u64::from(number) + 1);
        }
        let reg = self.function.registers.push(Register::named(name));
        self.registers.insert(Arc::clone(&self.function[reg].name), reg);
        reg
    }

    /// Stores the YAML above and below the body, and returns the body's lines.
    fn split_document(&mut self) -> Result<Vec<&'a str>, ParseError> {
        let is_comment = |line: &&str| line.trim_start().starts_with('#');
        let mut lines = self.text.split_inclusive('\n').peekable();
        for line in lines.by_ref().filter(|line| !is_comment(line)) {
            self.function.yaml.head.push_str(line);
            if let Some(value) = line.strip_prefix("body:").map(str::trim_start) {
                if !value.starts_with('|') && !value.is_empty() && !value.starts_with("''") {
                    return Err(self.error(value, "expected `|` and then the body, indented"));
                }
                break;
            }
        }
        let is_body = |line: &&str| line.starts_with([' ', '\t']) || line.trim().is_empty();
        let body = std::iter::from_fn(|| lines.next_if(is_body)).collect();
        let mut follows_key = false;
        for line in lines.filter(|line| !is_comment(line)) {
            let code = line.trim();
            let is_key = line
                .split_once(':')
                .is_some_and(|(key, _)| key.chars().all(|c| c.is_alphabetic() || c == '_'));
            follows_key |= is_key || code == "...";
            if !follows_key && line.starts_with(' ') && !code.is_empty() {
                return Err(
                    self.error(code, "the body has ended, at a `#` comment above this line")
                );
            } else if !(follows_key || code.is_empty()) {
                return Err(self.error(line, "a line of the body must be indented"));
            }
            self.function.yaml.tail.push_str(line);
        }
        Ok(body)
    }

    fn read_register_table(&mut self) {
        for (number, place) in self.function.yaml.register_entries() {
            let reg = self.declare(&format!("%{number}"));
            self.function.registers[reg].set_class(&self.function.yaml.head[place.clone()]);
            self.function.yaml.classes.push((reg, place));
        }
    }

    /// Returns the instruction, if the line has one.
    fn read_body_line(&mut self, line: &'a str) -> Result<Option<InstId>, ParseError> {
        let code = code_of(line).trim();
        if code.starts_with("bb.") {
            return self.open_block(code).map(|()| None);
        }
        let block = self.function.blocks.last().map(|(id, _)| id);
        if code.is_empty() {
            if let Some(block) = block.filter(|_| line.trim().is_empty()) {
                self.function.blocks[block].trailer.push_str(line);
            }
            return Ok(None);
        }
        let block =
            block.ok_or_else(|| self.error(code, "expected a block label such as `bb.0:`"))?;
        self.function.blocks[block].trailer.clear();
        if let Some(list) = code.strip_prefix("successors:") {
            self.read_successors(block, list)?;
        } else if !code.starts_with("liveins:") {
            let inst = self.read_bundled(code, line)?;
            return Ok(Some(self.function.append(block, inst)));
        }
        self.function.blocks[block].attributes.push(code.to_owned());
        Ok(None)
    }

    fn open_block(&mut self, label: &'a str) -> Result<(), ParseError> {
        self.check_bundle_closed()?;
        let number = self.block_number(&label["bb.".len()..])?;
        if !label.ends_with(':') {
            return Err(self.error(&label[label.len()..], "expected `:` after the block's label"));
        }
        let mut block = Block::default();
        (block.number, block.label) = (number, label.to_owned());
        if self.blocks.insert(number, self.function.blocks.push(block)).is_some() {
            return Err(self.error(label, format!("bb.{number} is defined twice")));
        }
        Ok(())
    }

    /// The number that `text` starts with.
    pub fn block_number(&self, text: &str) -> Result<u32, ParseError> {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        text[..digits].parse().map_err(|_| self.error(text, "expected a block's number"))
    }

    fn read_successors(&mut self, block: BlockId, list: &'a str) -> Result<(), ParseError> {
        let mut numbers = Vec::new();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let number = item.strip_prefix("%bb.");
            let number =
                number.ok_or_else(|| self.error(item, "expected a block such as `%bb.1`"))?;
            let number = self.block_number(number)?;
            self.block_mentions.push((number, item));
            numbers.push(number);
        }
        self.stated_successors[block].get_or_insert_default().extend(numbers);
        Ok(())
    }

    fn read_bundled(&mut self, code: &'a str, line: &str) -> Result<Inst, ParseError> {
        if code == "}" && self.open_bundle.take().is_some() {
            return Ok(Inst { bundling: Bundling::Closes, ..Inst::new("}", []) });
        }
        // A dump has the brace after the comment that gives the place in the source.
        let has_late_brace = code.contains("debug-location") && line.trim_end().ends_with(" {");
        let head = code.strip_suffix('{').or(has_late_brace.then_some(code));
        let (code, bundling) = match (head, self.open_bundle) {
            (_, Some(_)) => (code, Bundling::Inside),
            (None, None) => (code, Bundling::Alone),
            (Some(head), None) => {
                self.open_bundle = Some(code);
                (head.trim_end(), Bundling::Opens)
            }
        };
        Ok(Inst { bundling, ..self.read_inst(code)? })
    }

    fn check_bundle_closed(&self) -> Result<(), ParseError> {
        self.open_bundle.map_or(Ok(()), |head| Err(self.error(head, "this bundle has no `}`")))
    }

    fn check_names(&self) -> Result<(), ParseError> {
        self.check_bundle_closed()?;
        let mut registers = self.first_mentions.iter();
        if let Some((_, name)) =
            registers.find(|(reg, _)| self.function[*reg].class_name.is_empty())
        {
            return Err(self.error(name, format!("{name} has no register class")));
        }
        match self.block_mentions.iter().find(|(number, _)| !self.blocks.contains_key(number)) {
            Some((number, at)) => Err(self.error(at, format!("there is no bb.{number}"))),
            None => Ok(()),
        }
    }

    fn connect_blocks(&mut self) {
        let mut blocks = self.function.blocks().peekable();
        while let Some(block) = blocks.next() {
            let numbers = self.stated_successors[block].take().unwrap_or_else(|| {
                let numbers = self.implied_successors(block, blocks.peek().copied());
                if !numbers.is_empty() {
                    self.function.blocks[block].attributes.insert(0, successors_line(&numbers));
                }
                numbers
            });
            let successors = numbers.iter().filter_map(|number| self.blocks.get(number).copied());
            self.function.blocks[block].successors = successors.collect();
        }
    }

    /// The targets of a block's branches, then the block that it falls into.
    fn implied_successors(&self, block: BlockId, next: Option<BlockId>) -> Vec<u32> {
        let function = &self.function;
        let insts = || function.insts(block).map(|inst| &function[inst]);
        let operands = insts().filter(|inst| !inst.is("PHI")).flat_map(|inst| &inst.operands);
        let targets = operands.filter_map(|operand| match operand {
            Operand::Block(number) => Some(*number),
            _ => None,
        });
        let last = insts().filter(|inst| inst.is_walked()).last();
        let ends = last.is_some_and(|last| last.opcode.has(Trait::Barrier));
        let next = next.filter(|_| !ends).map(|next| function[next].number);
        targets.chain(next).collect::<indexmap::IndexSet<u32>>().into_iter().collect()
    }
}

/// Equally likely successors, as llc would print them.
fn successors_line(numbers: &[u32]) -> String {
    let count = numbers.len() as u64;
    let probability = (0x8000_0000 + count / 2) / count;
    let mut line = String::from("successors:");
    for number in numbers {
        let _ = write!(line, " %bb.{number}({probability:#010x}),");
    }
    line.pop();
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::{Class, PhysReg};

    const BY_HAND: &str = "---
name: f   # a note
registers:
  - { id: 7, class: sreg_32 }
body: |
  bb.0:
    ; CHECK: %7:sreg_32 = S_MOV_B32 1
    %7 = S_MOV_B32 1 ; one
    %sum:vgpr_32 = V_ADD_U32_e32 killed %7:sreg_32, undef %x.sub1:vreg_64, implicit $exec
    S_CBRANCH_SCC1 %bb.2, implicit undef $scc

  bb.1:
  bb.2:
    S_ENDPGM 0, implicit %sum
...
";

    #[test]
    fn prints_hand_written_mir_as_llc_would() {
        let printed = Function::parse(BY_HAND).unwrap().print();
        let body = "  bb.0:
    successors: %bb.2(0x40000000), %bb.1(0x40000000)
  \n    %7:sreg_32 = S_MOV_B32 1
    %sum:vgpr_32 = V_ADD_U32_e32 killed %7, undef %x.sub1:vreg_64, implicit $exec
    S_CBRANCH_SCC1 %bb.2, implicit undef $scc

  bb.1:
    successors: %bb.2(0x80000000)
  bb.2:
    S_ENDPGM 0, implicit %sum
...
";
        assert_eq!(printed.split_once("body: |\n").unwrap().1, body);
        assert_eq!(Function::parse(&printed).unwrap().print(), printed);
    }

    #[test]
    fn the_register_table_follows_edits() {
        let mut function = Function::parse(BY_HAND).unwrap();
        let seven = function.registers().next().unwrap();
        function.set_class(seven, Class::named("sgpr_32").unwrap());
        function.new_register(Class::scalar(64), Some(PhysReg::VCC));
        let table = "  - { id: 7, class: sgpr_32 }
  - { id: 8, class: sreg_64, preferred-register: '$vcc' }\nbody:";
        assert!(function.print().contains(table), "{}", function.print());
    }

    #[test]
    fn use_lists_follow_edits() {
        let mut function = Function::parse(BY_HAND).unwrap();
        let [seven, sum, _] = function.registers().collect::<Vec<_>>()[..] else { panic!() };
        function.replace_uses(sum, seven);
        function.erase(function.def(sum).unwrap());
        let readers: Vec<_> =
            function.uses(seven).map(|at| function[at.inst].opcode.to_string()).collect();
        assert_eq!(readers, ["S_ENDPGM"]);
        assert_eq!((function.uses(sum).len(), function.def(sum)), (0, None));
    }

    #[test]
    fn a_dumped_bundle_opens_after_its_place_in_the_source() {
        let lines = [
            "bb.0:",
            "  BUNDLE implicit-def $sgpr0, debug-location !7; blur.cl:4:11 {",
            "    $sgpr0 = S_MOV_B32 1, debug-location !7; blur.cl:4:11",
            "  }",
        ];
        let (function, _) = Function::parse_dump(&lines).unwrap();
        let found: Vec<_> = function.all_insts().map(|inst| function[inst].bundling).collect();
        assert_eq!(found, [Bundling::Opens, Bundling::Inside, Bundling::Closes]);
    }

    #[test]
    fn the_operand_forms_of_llvm_23_print_back_and_name_only_real_registers() {
        for (line, register_count) in [
            ("frame-setup CFI_INSTRUCTION llvm_register_pair $pc_reg, $sgpr30, 32, $sgpr31, 32", 0),
            ("CFI_INSTRUCTION escape 0x0f, 0x09, debug-location !7", 0),
            ("S_WAITCNT .Vmcnt_0_Lgkmcnt_1", 0),
            ("$vgpr1 = lr-split COPY $vgpr0", 2),
            (
                "INLINEASM &\"\", sideeffect attdialect, regdef:VGPR_32, def $vgpr0, reguse tiedto:$0, $vgpr0(tied-def 3)",
                2,
            ),
        ] {
            let function = Function::parse_fragment(&["bb.0:", line]).unwrap();
            let inst = &function[function.all_insts().next().unwrap()];
            assert_eq!((function.line(inst).trim(), inst.regs().count()), (line, register_count));
        }
    }

    #[test]
    fn errors_point_at_the_mistake() {
        for (good, bad, expected) in [
            ("%bb.2,", "%bb.9,", "10:20: there is no bb.9"),
            ("%sum:vgpr_32", "%sum", "9:5: %sum has no register class"),
            ("%7:sreg_32, u", "%7:vgpr_32, u", "9:44: %7 already has the class sreg_32"),
            (".sub1", ".top", "9:62: there is no subregister `top`"),
            ("bb.1:", "bb.1", "12:7: expected `:` after the block's label"),
            ("bb.1:", "bb.0:", "12:3: bb.0 is defined twice"),
            ("= S_MOV_B32 1 ;", "= ;", "8:9: expected an opcode"),
            ("S_MOV_B32 1 ;", "COPY ;", "8:10: COPY needs a result and a source"),
            ("S_ENDPGM 0,", "S_ENDPGM 0,,", "14:16: expected an operand"),
            ("S_ENDPGM 0,", "S_ENDPGM 0", "14:15: expected `,` after 0"),
            ("  bb.2:", "bb.2:", "13:1: a line of the body must be indented"),
        ] {
            let error = Function::parse(&BY_HAND.replace(good, bad)).unwrap_err();
            assert_eq!(error.to_string(), expected);
        }
    }
}
