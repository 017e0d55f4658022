//! Seeded random IR modules. The functions are valid, but are never run and need not end.

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;

const VECTORS: [(u32, u32); 10] =
    [(4, 8), (4, 8), (2, 8), (3, 8), (5, 8), (8, 8), (1, 8), (2, 16), (3, 16), (8, 4)];

/// Functions that carry a vector of narrow integers through PHIs and past all kinds of users.
pub fn byte_vectors(seed: u64, count: usize) -> String {
    module(seed, count, 7, |random| {
        let (lanes, bits) = random.choice(VECTORS).unwrap();
        (format!("<{lanes} x i{bits}>"), vector_statement)
    })
}

/// Functions with tangled branches and loops, irreducible ones included.
pub fn random_cfgs(seed: u64, count: usize) -> String {
    module(seed, count, 14, |_| ("i32".to_owned(), scalar_statement))
}

/// Functions that index an alloca by a byte offset, of which some low bits may be known.
pub fn byte_offsets(seed: u64, count: usize) -> String {
    let mut random = Rng::with_seed(seed);
    let mut text = "target triple = \"amdgcn-amd-amdhsa\"\n".to_owned();
    for index in 0..count {
        let mut lines = Vec::new();
        let start = write_expression(&mut random, &mut lines, "%x", 2);
        let entry = lines.join("\n");
        let first_line = lines.len();
        let next = write_expression(&mut random, &mut lines, "%carried", 2);
        let depth = random.u32(1..5);
        let leaf = random.choice(["%x", "%carried"]).unwrap();
        let offset = write_expression(&mut random, &mut lines, leaf, depth);
        let element = random.choice(["i16", "i32", "i32", "i64"]).unwrap();
        let stride = random.choice([1, 1, 1, 2, 3]).unwrap();
        write!(
            text,
            "define {element} @f{index}(i32 %x, i1 %flag) \"target-cpu\"=\"gfx90a\" {{\nentry:\n\
             %array = alloca [4 x {element}], addrspace(5)\n{entry}\nbr label %loop\nloop:\n\
             %carried = phi i32 [ {start}, %entry ], [ {next}, %loop ]\n{}\n\
             %at = getelementptr [{stride} x i8], ptr addrspace(5) %array, i32 {offset}\n\
             %value = load {element}, ptr addrspace(5) %at\n\
             br i1 %flag, label %loop, label %exit\nexit:\nret {element} %value\n}}\n",
            lines[first_line..].join("\n")
        )
        .unwrap();
    }
    text
}

/// Appends an `i32` expression over `leaf` to `lines`, and returns its result.
fn write_expression(random: &mut Rng, lines: &mut Vec<String>, leaf: &str, depth: u32) -> String {
    if depth == 0 {
        return leaf.to_owned();
    }
    let left_depth = random.u32(depth / 2..depth);
    let left = write_expression(random, lines, leaf, left_depth);
    let right = match random.u32(..4) {
        0 => write_expression(random, lines, leaf, depth - 1),
        _ => random.choice([1, 2, 3, 4, 6, 8, 12, 16, 24]).unwrap().to_string(),
    };
    let name = format!("%v{}", lines.len());
    let opcodes = ["add", "sub", "mul", "mul", "shl", "shl", "and", "or", "xor", "lshr", "urem"];
    lines.push(match random.u32(..10) {
        0 => format!("{name} = select i1 %flag, i32 {left}, i32 {right}"),
        1 => format!("{name}.low = trunc i32 {left} to i8\n{name} = sext i8 {name}.low to i32"),
        _ => format!("{name} = {} i32 {left}, {right}", random.choice(opcodes).unwrap()),
    });
    name
}

/// Writes instructions, and says whether they define `name`.
type Statement = fn(&mut Writer, name: &str, values: &[String]) -> bool;

struct Writer {
    random: Rng,
    ty: String,
    lines: Vec<String>,
    /// The function's `DISubprogram`, if it has debug locations.
    scope: Option<usize>,
}

impl Writer {
    fn pick(&mut self, values: &[String]) -> String {
        // Recent values are likelier, which makes chains.
        let back = self.random.usize(..values.len()).min(self.random.usize(..values.len()));
        values[values.len() - 1 - back].clone()
    }

    fn emit(&mut self, text: &str) {
        let line = self.lines.len();
        let location = |scope| format!(", !dbg !DILocation(line: {line}, scope: !{scope})");
        self.lines.push(format!("  {text}{}", self.scope.map_or_default(location)));
    }
}

fn vector_statement(writer: &mut Writer, name: &str, values: &[String]) -> bool {
    let (a, b, ty) = (writer.pick(values), writer.pick(values), writer.ty.clone());
    let element = ty.trim_end_matches('>').rsplit(' ').next().unwrap();
    let text = match writer.random.u32(..10) {
        0 | 1 => format!("{name} = load volatile {ty}, ptr addrspace(1) %p"),
        2 => format!("{name} = add {ty} {a}, {b}"),
        3 => format!("{name} = mul {ty} {a}, {b}"),
        4 => format!("{name} = insertelement {ty} {a}, {element} 1, i32 0"),
        5 => format!("{name} = select i1 %flag, {ty} {a}, {ty} {b}"),
        6 => format!("{name} = call {ty} @llvm.umin({ty} {a}, {ty} {b})"),
        7 => format!("call void @opaque({ty} {a})"),
        8 => format!("store {ty} {a}, ptr addrspace(1) %p"),
        _ => {
            writer.emit(&format!("{name}.lane = extractelement {ty} {a}, i32 0"));
            format!("store {element} {name}.lane, ptr addrspace(1) %p")
        }
    };
    writer.emit(&text);
    text.starts_with('%')
}

fn scalar_statement(writer: &mut Writer, name: &str, values: &[String]) -> bool {
    let (a, b) = (writer.pick(values), writer.pick(values));
    let text = match writer.random.u32(..6) {
        0 | 1 => format!("{name} = extractvalue [16 x i32] %row, {}", writer.random.u32(..16)),
        2 => format!("{name} = freeze i32 {a}"),
        3 => format!("{name} = mul i32 {a}, {b}"),
        4 => format!("{name} = load volatile i32, ptr addrspace(1) %p"),
        _ => format!("store volatile i32 {a}, ptr addrspace(1) %p"),
    };
    writer.emit(&text);
    text.starts_with('%')
}

/// The successors of each block. Block 0 reaches all, and all reach the last.
fn graph(random: &mut Rng, size: usize) -> Vec<Vec<usize>> {
    let mut edges: Vec<Vec<usize>> = vec![Vec::new(); size];
    for block in 1..size {
        let has_room = (0..block).filter(|&source| edges[source].len() < 2);
        let sources: Vec<_> = has_room.rev().take(3).collect();
        edges[random.choice(sources).unwrap()].push(block);
    }
    let has_loops = random.bool();
    for (block, targets) in edges.iter_mut().enumerate().take(size - 1) {
        if targets.is_empty() {
            targets.push(random.usize(block + 1..size.min(block + 4)));
        }
        let other = random.usize(if has_loops { 1 } else { block + 1 }..size);
        if targets.len() == 1 && targets[0] != other && random.u32(..3) == 0 {
            targets.push(other);
        }
        random.shuffle(targets);
    }
    edges
}

/// The blocks that strictly dominate `block`. They all come before it.
fn dominators(edges: &[Vec<usize>], block: usize) -> Vec<usize> {
    let cuts_off = |&avoided: &usize| {
        let (mut reached, mut open) = (BTreeSet::from([0]), vec![0]);
        while let Some(at) = open.pop() {
            open.extend(edges[at].iter().filter(|&&next| at != avoided && reached.insert(next)));
        }
        !reached.contains(&block)
    };
    (0..block).filter(cuts_off).collect()
}

fn write_terminator(writer: &mut Writer, block: usize, targets: &[usize]) {
    let text = match *targets {
        [] => "ret void".to_owned(),
        [only] => format!("br label %b{only}"),
        [on_true, on_false, ..] => {
            let mut condition = format!("%c{block}");
            match writer.random.u32(..12) {
                0 => "%flag".clone_into(&mut condition),
                1 => writer.emit(&format!("{condition} = xor i1 %flag, true")),
                2 => writer.emit(&format!("{condition} = fcmp olt float %real, {block}.0")),
                3..=5 => {
                    writer.emit(&format!("{condition} = icmp ult i32 %uniform, {}", block + 1));
                }
                _ => writer.emit(&format!("{condition} = icmp sgt i32 %divergent, {block}")),
            }
            let weights = if writer.random.u32(..4) == 0 { ", !prof !3" } else { "" };
            format!("br i1 {condition}, label %b{on_true}, label %b{on_false}{weights}")
        }
    };
    writer.emit(&text);
}

fn write_body(writer: &mut Writer, edges: &[Vec<usize>], statement: Statement) {
    let ty = writer.ty.clone();
    let mut at_end: Vec<Vec<String>> = Vec::new();
    let mut phis = Vec::new();
    for (block, targets) in edges.iter().enumerate() {
        writer.lines.push(format!("b{block}:"));
        let mut values =
            dominators(edges, block).last().map_or(Vec::new(), |&above| at_end[above].clone());
        let sources: Vec<_> =
            (0..edges.len()).filter(|&from| edges[from].contains(&block)).collect();
        if block == 0 {
            writer.emit(&format!("%first = load volatile {ty}, ptr addrspace(1) %p"));
            values.push("%first".to_owned());
        }
        for index in 0..if sources.len() > 1 { writer.random.usize(1..3) } else { 0 } {
            values.push(format!("%phi{block}.{index}"));
            phis.push((writer.lines.len(), sources.clone()));
            writer.emit(&format!("%phi{block}.{index} = phi {ty} ENTRIES"));
        }
        for index in 0..writer.random.usize(..4) {
            let name = format!("%v{block}.{index}");
            if statement(writer, &name, &values) {
                values.push(name);
            }
        }
        write_terminator(writer, block, targets);
        at_end.push(values);
    }
    for (line, mut sources) in phis {
        writer.random.shuffle(&mut sources);
        let entry = |source: usize| match writer.random.u32(..24) {
            0 => format!("[ %given, %b{source} ]"),
            1 => format!("[ poison, %b{source} ]"),
            2..=4 => format!("[ zeroinitializer, %b{source} ]"),
            5..=14 => format!("[ {}, %b{source} ]", at_end[source].last().unwrap()),
            _ => format!("[ {}, %b{source} ]", writer.pick(&at_end[source])),
        };
        let entries: Vec<_> = sources.into_iter().map(entry).collect();
        writer.lines[line] = writer.lines[line].replace("ENTRIES", &entries.join(", "));
    }
}

fn module(
    seed: u64,
    count: usize,
    most_blocks: usize,
    kind: fn(&mut Rng) -> (String, Statement),
) -> String {
    let mut random = Rng::with_seed(seed);
    let mut parts = vec![PREAMBLE.to_owned()];
    for index in 0..count {
        let (ty, statement) = kind(&mut random);
        let scope = (index % 3 == 2).then_some(index + 10);
        let located = scope.map_or_default(|scope| format!("!dbg !{scope} "));
        let header = format!(
            "define void @f{index}(ptr addrspace(1) %p, {ty} %given, [16 x i32] %row, i1 %flag, \
             float %real, i32 %divergent, i32 inreg %uniform) #{} {located}{{",
            index % 2
        );
        let size = random.usize(3..=most_blocks);
        let edges = graph(&mut random, size);
        let mut writer = Writer { random: random.fork(), ty, lines: vec![header], scope };
        write_body(&mut writer, &edges, statement);
        parts.push(writer.lines.join("\n") + "\n}");
        parts.extend(scope.map(|scope| {
            format!("!{scope} = distinct !DISubprogram(name: \"f{index}\", type: !4, unit: !0, spFlags: DISPFlagDefinition)")
        }));
    }
    parts.join("\n\n") + "\n"
}

const PREAMBLE: &str = r#"target triple = "amdgcn-amd-amdhsa"

declare void @opaque(...)

attributes #0 = { nounwind "target-cpu"="gfx900" }
attributes #1 = { nounwind "target-cpu"="gfx1100" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "random.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DISubroutineType(types: !{})
!3 = !{!"branch_weights", i32 7, i32 2}"#;
