//! Seeded random functions that can be run: they end, and most inputs give them a defined result.

use std::fmt::Write;

use fastrand::Rng;

const INTEGERS: [&str; 12] = [
    "i8",
    "i16",
    "i32",
    "i32",
    "i32",
    "i64",
    "i64",
    "i24",
    "<4 x i8>",
    "<2 x i16>",
    "<3 x i16>",
    "<2 x i32>",
];
const FLOATS: [&str; 6] = ["float", "float", "double", "half", "<2 x half>", "<2 x float>"];
const SCALAR_INTEGERS: [&str; 7] = ["i8", "i16", "i32", "i64", "i64", "i24", "i128"];
const SCALAR_FLOATS: [&str; 2] = ["float", "double"];
/// The bytes that each thread has in a buffer.
const SLOT: u32 = 256;

const HELPER: &str = "define internal i32 @helper(i32 %a, <2 x i16> %b) noinline {
  %wide = bitcast <2 x i16> %b to i32
  %product = mul i32 %a, %wide
  ret i32 %product
}
@shared = internal addrspace(3) global [64 x i32] poison, align 4
@table = internal addrspace(4) constant [4 x i32] [i32 7, i32 -1, i32 65536, i32 255], align 4
";

/// Functions and kernels that mix integer widths, floats, vectors, memory and divergent loops.
pub fn programs(seed: u64, count: usize) -> String {
    let mut random = Rng::with_seed(seed);
    let functions = (0..count).map(|index| Writer::new(random.fork(), false).function(index));
    format!("target triple = \"amdgcn-amd-amdhsa\"\n{HELPER}{}", functions.collect::<String>())
}

/// Functions `i64 @fN(i64, i64)` on scalars alone, which any target can run.
pub fn scalar_programs(seed: u64, count: usize) -> String {
    let mut random = Rng::with_seed(seed);
    (0..count).map(|index| Writer::new(random.fork(), true).function(index)).collect()
}

/// How many lanes a type has, and the type of one.
fn lanes_of(ty: &str) -> (u32, &str) {
    let vector = ty.strip_prefix('<').and_then(|inner| inner.strip_suffix('>')?.split_once(" x "));
    vector.map_or((1, ty), |(lanes, element)| (lanes.parse().unwrap(), element))
}

fn element_bits(ty: &str) -> u32 {
    match lanes_of(ty).1 {
        "half" => 16,
        "float" => 32,
        "double" => 64,
        integer => integer[1..].parse().unwrap(),
    }
}

fn is_float(ty: &str) -> bool {
    !lanes_of(ty).1.starts_with('i')
}

/// `element`, in as many lanes as `ty` has.
fn like(ty: &str, element: &str) -> String {
    match lanes_of(ty).0 {
        1 => element.to_owned(),
        lanes => format!("<{lanes} x {element}>"),
    }
}

fn splat(ty: &str, value: impl std::fmt::Display) -> String {
    match lanes_of(ty) {
        (1, _) => value.to_string(),
        (_, element) => format!("splat ({element} {value})"),
    }
}

struct Writer {
    random: Rng,
    is_scalar: bool,
    is_kernel: bool,
    text: String,
    /// The values that may be used here, each with its type.
    values: Vec<(String, String)>,
    block: String,
    names: usize,
    stores: u32,
}

impl Writer {
    fn new(random: Rng, is_scalar: bool) -> Self {
        let (text, values, block) = (String::new(), Vec::new(), "%entry".to_owned());
        Self { random, is_scalar, is_kernel: false, text, values, block, names: 0, stores: 0 }
    }

    fn function(mut self, index: usize) -> String {
        self.is_kernel = !self.is_scalar && self.random.bool();
        let count = if self.is_scalar { 2 } else { self.random.usize(2..5) };
        let types: Vec<String> = (0..count)
            .map(|_| if self.is_scalar { "i64".to_owned() } else { self.any_type() })
            .collect();
        self.values =
            types.iter().enumerate().map(|(at, ty)| (ty.clone(), format!("%a{at}"))).collect();
        let mut parameters: Vec<String> =
            self.values.iter().map(|(ty, name)| format!("{ty} {name}")).collect();
        if !self.is_scalar {
            parameters.extend([
                "ptr addrspace(1) noalias %from".to_owned(),
                "ptr addrspace(1) noalias %to".to_owned(),
            ]);
            self.prologue();
        }
        let statements = self.random.usize(4..11);
        self.statements(statements, 0);
        let result = if self.is_scalar { "i64".to_owned() } else { self.recent().0 };
        (0..2).for_each(|_| self.store());
        let (start, end) = if self.is_kernel {
            ("amdgpu_kernel void".to_owned(), "void".to_owned())
        } else {
            (result.clone(), format!("{result} {}", self.folded(&result)))
        };
        let group = if self.is_kernel { " \"amdgpu-flat-work-group-size\"=\"1,64\"" } else { "" };
        format!(
            "define {start} @f{index}({}){group} {{\nentry:\n{}  ret {end}\n}}\n",
            parameters.join(", "),
            self.text
        )
    }

    fn prologue(&mut self) {
        self.line("%stack = alloca [4 x i32], align 4, addrspace(5)");
        self.line("store <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr addrspace(5) %stack, align 4");
        let id =
            if self.is_kernel { "call i32 @llvm.amdgcn.workitem.id.x()" } else { "add i32 0, 0" };
        self.line(&format!("%id = {id}"));
        for (own, all) in [("%in", "%from"), ("%out", "%to")] {
            self.line(&format!(
                "{own} = getelementptr inbounds [{SLOT} x i8], ptr addrspace(1) {all}, i32 %id"
            ));
        }
        if self.is_kernel {
            self.load();
        }
    }

    /// The most recent value, with a few earlier ones mixed in if it is an `i64`.
    fn folded(&mut self, ty: &str) -> String {
        let last: Vec<_> =
            self.values.iter().rev().take(if ty == "i64" { 4 } else { 1 }).cloned().collect();
        let parts: Vec<String> = last.iter().map(|value| self.converted(value, ty)).collect();
        parts.into_iter().reduce(|a, b| self.hidden(&format!("xor i64 {a}, {b}"))).unwrap()
    }

    fn line(&mut self, text: &str) {
        writeln!(self.text, "  {text}").unwrap();
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("%{stem}{}", self.names)
    }

    fn hidden(&mut self, text: &str) -> String {
        let name = self.name("v");
        self.line(&format!("{name} = {text}"));
        name
    }

    fn define(&mut self, ty: &str, text: &str) {
        let name = self.hidden(text);
        self.values.push((ty.to_owned(), name));
    }

    fn open(&mut self, block: &str) {
        writeln!(self.text, "{}:", &block[1..]).unwrap();
        block.clone_into(&mut self.block);
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn integer_type(&mut self) -> &'static str {
        self.pick(if self.is_scalar { &SCALAR_INTEGERS } else { &INTEGERS })
    }

    fn float_type(&mut self) -> &'static str {
        self.pick(if self.is_scalar { &SCALAR_FLOATS } else { &FLOATS })
    }

    fn any_type(&mut self) -> String {
        if self.random.u32(..4) == 0 { self.float_type() } else { self.integer_type() }.to_owned()
    }

    /// Recent values are likelier, which makes chains.
    fn recent(&mut self) -> (String, String) {
        let back =
            self.random.usize(..self.values.len()).min(self.random.usize(..self.values.len()));
        self.values[self.values.len() - 1 - back].clone()
    }

    fn value(&mut self, ty: &str) -> String {
        let value = self.recent();
        self.converted(&value, ty)
    }

    fn value_or_constant(&mut self, ty: &str) -> String {
        if self.random.u32(..3) > 0 {
            self.value(ty)
        } else if is_float(ty) {
            splat(ty, self.pick(&["0.0", "1.0", "-1.0", "0.5", "2.0", "4.0", "-3.25", "1024.0"]))
        } else {
            let (wild, spare) = (self.random.i64(..), 64 - element_bits(ty).min(64));
            let number = self.random.choice([
                0, 1, -1, 2, 3, 8, 16, 24, 127, 255, 0xff00, 0xffff, 0xff_ffff, -256, wild,
            ]);
            splat(ty, number.unwrap() << spare >> spare)
        }
    }

    fn converted(&mut self, (from, name): &(String, String), to: &str) -> String {
        let ([(lanes, element), (wanted, to_element)], signs) =
            ([from.as_str(), to].map(lanes_of), self.pick(&["s", "u"]));
        let (bits, to_bits) = (element_bits(from), element_bits(to));
        let text = match (is_float(from), is_float(to)) {
            _ if from == to => return name.clone(),
            _ if lanes * bits == wanted * to_bits && self.random.bool() => {
                format!("bitcast {from} {name} to {to}")
            }
            _ if lanes != wanted && lanes > 1 => {
                let index = self.random.u32(..lanes);
                let lane = self.hidden(&format!("extractelement {from} {name}, i32 {index}"));
                return self.converted(&(element.to_owned(), lane), to);
            }
            _ if lanes != wanted => {
                let own = self.converted(&(from.clone(), name.clone()), to_element);
                let rest = splat(to, if is_float(to) { "1.5" } else { "77" });
                format!(
                    "insertelement {to} {rest}, {to_element} {own}, i32 {}",
                    self.random.u32(..wanted)
                )
            }
            (false, false) if bits > to_bits => format!("trunc {from} {name} to {to}"),
            (false, false) => format!("{}ext {from} {name} to {to}", signs.replace('u', "z")),
            (false, true) => format!("{signs}itofp {from} {name} to {to}"),
            (true, false) => format!("call {to} @llvm.fpto{signs}i.sat({from} {name})"),
            (true, true) => format!(
                "{} {from} {name} to {to}",
                if bits > to_bits { "fptrunc" } else { "fpext" }
            ),
        };
        self.hidden(&text)
    }

    /// A compare in as many lanes as `ty` has.
    fn compare(&mut self, ty: &str) -> String {
        let (a, b) = (self.value(ty), self.value_or_constant(ty));
        let kind = if is_float(ty) {
            self.pick(&[
                "fcmp olt", "fcmp oeq", "fcmp uge", "fcmp une", "fcmp ogt", "fcmp ord", "fcmp ule",
            ])
        } else {
            self.pick(&[
                "icmp eq", "icmp ne", "icmp ult", "icmp slt", "icmp ugt", "icmp sge", "icmp ule",
            ])
        };
        self.hidden(&format!("{kind} {ty} {a}, {b}"))
    }

    fn condition(&mut self) -> String {
        let ty = self.recent().0;
        let first = self.compare(lanes_of(&ty).1);
        if self.random.u32(..4) > 0 {
            return first;
        }
        let (second, operation) = (self.compare("i32"), self.pick(&["and", "or", "xor"]));
        self.hidden(&format!("{operation} i1 {first}, {second}"))
    }

    fn statements(&mut self, count: usize, depth: u32) {
        for _ in 0..count {
            match self.random.u32(..if self.is_scalar { 16 } else { 24 }) {
                0 | 1 if depth < 2 => self.branch(depth),
                2 if depth < 2 => self.repeat(depth),
                0..8 => self.integer_operation(),
                8..10 => self.integer_intrinsic(),
                10..14 => self.float_operation(),
                14 | 15 => {
                    let ty = self.recent().0;
                    let (condition, a, b) =
                        (self.compare(&ty), self.value(&ty), self.value_or_constant(&ty));
                    self.define(
                        &ty,
                        &format!("select {} {condition}, {ty} {a}, {ty} {b}", like(&ty, "i1")),
                    );
                }
                16 | 17 => self.load(),
                18 => self.store(),
                19 => self.vector_operation(),
                20 | 21 => self.indexed_memory(depth),
                _ => self.target_operation(depth),
            }
        }
    }

    fn integer_operation(&mut self) {
        let own = self.recent().0;
        let ty = &if is_float(&own) || self.random.u32(..3) == 0 {
            self.integer_type().to_owned()
        } else {
            own
        };
        let (a, mut b) = (self.value(ty), self.value_or_constant(ty));
        let operation = self.pick(&[
            "add", "sub", "mul", "and", "or", "xor", "add", "mul", "and", "or", "shl", "lshr",
            "ashr", "shl", "lshr", "div",
        ]);
        let operation = if operation == "div" {
            self.pick(&["udiv", "sdiv", "urem", "srem"])
        } else {
            operation
        };
        if operation.contains("sh") {
            b = self.hidden(&format!(
                "and {ty} {b}, {}",
                splat(ty, (1 << element_bits(ty).ilog2()) - 1)
            ));
        } else if operation.contains("div") || operation.contains("rem") {
            b = self.hidden(&format!("or {ty} {b}, {}", splat(ty, 1)));
        }
        let flag = if matches!(operation, "add" | "sub" | "mul" | "shl") {
            self.pick(&["", "", "", "", "", " nsw", " nuw"])
        } else {
            ""
        };
        self.define(ty, &format!("{operation}{flag} {ty} {a}, {b}"));
    }

    fn integer_intrinsic(&mut self) {
        let ty = self.integer_type();
        let [a, b, c] = [self.value(ty), self.value_or_constant(ty), self.value_or_constant(ty)]
            .map(|operand| format!("{ty} {operand}"));
        let (name, arguments) = match self.random.u32(..6) {
            0 => (self.pick(&["ctpop", "bitreverse"]), a),
            1 => (self.pick(&["ctlz", "cttz", "abs"]), format!("{a}, i1 false")),
            2 => (self.pick(&["fshl", "fshr"]), format!("{a}, {b}, {c}")),
            3 if lanes_of(ty).0 == 1 && ty != "i128" => {
                let name = self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]);
                let pair = self
                    .hidden(&format!("call {{ {ty}, i1 }} @llvm.{name}.with.overflow({a}, {b})"));
                let [sum, overflows] = [0, 1]
                    .map(|at| self.hidden(&format!("extractvalue {{ {ty}, i1 }} {pair}, {at}")));
                return self.define(ty, &format!("select i1 {overflows}, {c}, {ty} {sum}"));
            }
            _ => (
                self.pick(&[
                    "umin", "umax", "smin", "smax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat",
                ]),
                format!("{a}, {b}"),
            ),
        };
        self.define(ty, &format!("call {ty} @llvm.{name}({arguments})"));
    }

    fn float_operation(&mut self) {
        let own = self.recent().0;
        let ty = &if is_float(&own) { own } else { self.float_type().to_owned() };
        let (a, b, c) = (self.value(ty), self.value_or_constant(ty), self.value_or_constant(ty));
        let flags = if self.is_scalar {
            ""
        } else {
            self.pick(&["", "", "", "", " contract", " nnan nsz", " fast"])
        };
        let call = |name: &str, arguments: &[&String]| {
            let arguments: Vec<String> =
                arguments.iter().map(|argument| format!("{ty} {argument}")).collect();
            format!("call{flags} {ty} @llvm.{name}({})", arguments.join(", "))
        };
        let text = match self.random.u32(..8) {
            0 => format!("fneg{flags} {ty} {a}"),
            1 => {
                call(self.pick(&["fabs", "floor", "ceil", "trunc", "rint", "sqrt", "round"]), &[&a])
            }
            2 => call(self.pick(&["minnum", "maxnum", "copysign"]), &[&a, &b]),
            3 => call(self.pick(&["fma", "fmuladd"]), &[&a, &b, &c]),
            _ => format!(
                "{}{flags} {ty} {a}, {b}",
                self.pick(&["fadd", "fsub", "fmul", "fadd", "fmul", "fdiv"])
            ),
        };
        self.define(ty, &text);
    }

    fn vector_operation(&mut self) {
        let ty = self.pick(&["<4 x i8>", "<2 x i16>", "<4 x i16>", "<4 x i32>", "<2 x half>"]);
        let ((lanes, element), a, b, index) =
            (lanes_of(ty), self.value(ty), self.value(ty), self.value("i32"));
        let index = self.hidden(&format!("and i32 {index}, {}", lanes - 1));
        match self.random.u32(..4) {
            0 => self.define(element, &format!("extractelement {ty} {a}, i32 {index}")),
            1 => {
                let new = self.value(element);
                self.define(ty, &format!("insertelement {ty} {a}, {element} {new}, i32 {index}"));
            }
            _ => {
                let mask: Vec<String> =
                    (0..lanes).map(|_| format!("i32 {}", self.random.u32(..2 * lanes))).collect();
                self.define(
                    ty,
                    &format!(
                        "shufflevector {ty} {a}, {ty} {b}, <{lanes} x i32> <{}>",
                        mask.join(", ")
                    ),
                );
            }
        }
    }

    fn load(&mut self) {
        let (ty, offset) = (self.any_type(), 16 * self.random.u32(..SLOT / 16));
        let base = if self.random.u32(..4) == 0 { "%from" } else { "%in" };
        let address = self
            .hidden(&format!("getelementptr inbounds i8, ptr addrspace(1) {base}, i32 {offset}"));
        self.define(&ty, &format!("load {ty}, ptr addrspace(1) {address}"));
    }

    fn store(&mut self) {
        if !self.is_scalar {
            let ((ty, value), offset) = (self.recent(), 16 * self.stores % SLOT);
            self.stores += 1;
            let address = self
                .hidden(&format!("getelementptr inbounds i8, ptr addrspace(1) %out, i32 {offset}"));
            self.line(&format!("store {ty} {value}, ptr addrspace(1) {address}"));
        }
    }

    fn indexed_memory(&mut self, depth: u32) {
        let (index, value) = (self.value("i32"), self.value("i32"));
        let index = self.hidden(&format!("and i32 {index}, 3"));
        let (space, base) =
            [(5, "%stack"), (5, "%stack"), (4, "@table"), (1, "%out")][self.random.usize(..4)];
        let pointer = format!("ptr addrspace({space})");
        let address =
            self.hidden(&format!("getelementptr inbounds i32, {pointer} {base}, i32 {index}"));
        match space {
            5 if self.random.bool() => {
                let volatile = self.pick(&["", "", " volatile"]);
                self.line(&format!("store{volatile} i32 {value}, {pointer} {address}"));
            }
            1 if self.is_kernel && depth == 0 && self.random.bool() => {
                self.exchange_through_lds(&value);
            }
            1 => {
                let operation = self.pick(&["add", "umax", "xor", "xchg", "min"]);
                self.define("i32", &format!("atomicrmw {operation} {pointer} {address}, i32 {value} syncscope(\"agent\") monotonic"));
            }
            _ => self.define("i32", &format!("load i32, {pointer} {address}")),
        }
    }

    /// Each thread reads what the one with half its number wrote.
    fn exchange_through_lds(&mut self, value: &str) {
        let half = self.hidden("lshr i32 %id, 1");
        let [own, other] = ["%id", &half].map(|at| {
            self.hidden(&format!("getelementptr inbounds i32, ptr addrspace(3) @shared, i32 {at}"))
        });
        let barrier = "fence syncscope(\"workgroup\") release\n  call void @llvm.amdgcn.s.barrier()\n  fence syncscope(\"workgroup\") acquire";
        self.line(&format!("store i32 {value}, ptr addrspace(3) {own}\n  {barrier}"));
        self.define("i32", &format!("load i32, ptr addrspace(3) {other}"));
        self.line(barrier);
    }

    fn target_operation(&mut self, depth: u32) {
        let (a, b) = (self.value("i32"), self.value_or_constant("i32"));
        let text = match self.random.u32(..if depth == 0 { 8 } else { 5 }) {
            0 => format!("call i32 @helper(i32 {a}, <2 x i16> {})", self.value("<2 x i16>")),
            1 => format!(
                "call i32 @llvm.amdgcn.perm(i32 {a}, i32 {b}, i32 {})",
                self.random.u32(..) & 0x0f07_0f07
            ),
            2 => format!(
                "call i32 @llvm.amdgcn.{}(i32 {a}, i32 8, i32 {})",
                self.pick(&["ubfe", "sbfe"]),
                self.random.u32(1..20)
            ),
            3 => format!("call i32 @llvm.amdgcn.readfirstlane(i32 {a})"),
            4 => {
                let condition = self.condition();
                return self
                    .define("i64", &format!("call i64 @llvm.amdgcn.ballot(i1 {condition})"));
            }
            5 => format!("call i32 @llvm.amdgcn.ds.bpermute(i32 {a}, i32 {b})"),
            _ => {
                let (control, zeroes) = (
                    self.random.choice([0x1b, 0xb1, 0x101, 0x112, 0x124, 0x140]).unwrap(),
                    self.random.bool(),
                );
                let moved = self.hidden(&format!("call i32 @llvm.amdgcn.update.dpp(i32 0, i32 {a}, i32 {control}, i32 15, i32 15, i1 {zeroes})"));
                format!("add i32 {moved}, {b}")
            }
        };
        self.define("i32", &text);
    }

    /// Runs `count` statements in a new block, and gives a value of them with the block that they end in.
    fn arm(&mut self, block: &str, ty: &str, depth: u32) -> String {
        let (known, count) = (self.values.len(), self.random.usize(1..4));
        self.open(block);
        self.statements(count, depth + 1);
        let value = self.value_or_constant(ty);
        self.values.truncate(known);
        format!("[ {value}, {} ]", self.block)
    }

    fn branch(&mut self, depth: u32) {
        let (ty, [yes, no, join]) =
            (self.any_type(), ["then", "else", "join"].map(|stem| self.name(stem)));
        let (skipped, has_else) = (self.value(&ty), self.random.bool());
        let mut entries = Vec::new();
        if has_else && self.random.u32(..3) == 0 {
            let selector = self.value("i32");
            self.line(&format!("switch i32 {selector}, label {join} [ i32 1, label {yes} i32 3, label {no} i32 -1, label {no} ]"));
            entries.push(format!("[ {skipped}, {} ]", self.block));
        } else {
            let condition = self.condition();
            self.line(&format!(
                "br i1 {condition}, label {yes}, label {}",
                if has_else { &no } else { &join }
            ));
            entries.extend((!has_else).then(|| format!("[ {skipped}, {} ]", self.block)));
        }
        for block in [&yes, &no].into_iter().take(1 + usize::from(has_else)) {
            entries.push(self.arm(block, &ty, depth));
            self.line(&format!("br label {join}"));
        }
        self.open(&join);
        self.define(&ty, &format!("phi {ty} {}", entries.join(", ")));
    }

    /// A loop of up to four rounds, which a lane may also leave in the middle.
    fn repeat(&mut self, depth: u32) {
        let (ty, [head, latch, exit]) =
            (self.any_type(), ["head", "latch", "exit"].map(|stem| self.name(stem)));
        let [round, next_round, carried, next] =
            ["round", "next", "carried", "next"].map(|stem| self.name(stem));
        let (first, rounds) = (self.value_or_constant(&ty), self.value("i32"));
        let (rounds, before) = (self.hidden(&format!("and i32 {rounds}, 3")), self.block.clone());
        self.line(&format!("br label {head}"));
        self.open(&head);
        self.line(&format!("{round} = phi i32 [ 0, {before} ], [ {next_round}, {latch} ]"));
        self.line(&format!("{carried} = phi {ty} [ {first}, {before} ], [ {next}, {latch} ]"));
        self.values.extend([("i32".to_owned(), round.clone()), (ty.clone(), carried.clone())]);
        let count = self.random.usize(1..4);
        self.statements(count, depth + 1);
        let (value, breaks) = (self.value(&ty), self.random.bool().then(|| self.condition()));
        let early = breaks
            .as_ref()
            .map_or_else(String::new, |_| format!(", [ {carried}, {} ]", self.block));
        self.line(&breaks.map_or_else(
            || format!("br label {latch}"),
            |condition| format!("br i1 {condition}, label {exit}, label {latch}"),
        ));
        self.open(&latch);
        self.line(&format!(
            "{next} = {} {ty} {value}, {carried}",
            if is_float(&ty) { "fadd" } else { "add" }
        ));
        self.line(&format!("{next_round} = add nuw i32 {round}, 1"));
        let again = self.hidden(&format!("icmp ult i32 {round}, {rounds}"));
        self.line(&format!("br i1 {again}, label {head}, label {exit}"));
        self.open(&exit);
        self.define(&ty, &format!("phi {ty} [ {next}, {latch} ]{early}"));
    }
}
