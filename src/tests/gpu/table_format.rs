//! LLVM's tables, put in the words of `src/gpu/opcodes.txt` and `src/gpu/processors.txt`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use gfxstep::gpu::{Feature, Opcode, RELEASES};

use super::table_reader::{OpcodeEntry, OperandEntry, Tables, read_tables};

use crate::support::{find_toolchain, list_llvms, report_missing};

const OPCODES_PREFACE: &str = "\
# What LLVM 19 to 23 say of each opcode. `cargo test write_the_tables -- --ignored` writes this.
#
# heading:  traits | implicit reads | implicit writes
# row:      releases | results = other operands | opcodes
# operand:  CLASS, CLASS:TYPE if it takes a literal, CLASS~TYPE if only inline constants,
#           m for modifiers, k for an embedded literal, _ for anything else;
#           then @N if it is tied to result N, and *N for N of them
# class:    PLAIN/GFX90A/WAVE32; the last two only where they are more than PLAIN, aligned for gfx90a
";
const PROCESSORS_PREFACE: &str = "\
# What LLVM 19 to 23 say of each GPU and feature. `cargo test write_the_tables -- --ignored` writes this.
#
# row:  gpu or feature, and releases | names | implied features
# A GPU lists only the features that lead to one that `gpu::Feature` names.
";

/// Each trait's bit in `TSFlags` (64 and up) or `Flags`.
const TRAIT_BITS: [(&str, u32); 23] = [
    ("salu", 64),
    ("valu", 65),
    ("vop3", 74),
    ("sdwa", 78),
    ("dpp", 79),
    ("variadic", 1),
    ("barrier", 8),
    ("terminator", 9),
    ("moves-constant", 13),
    ("loads", 19),
    ("stores", 20),
    ("traps", 21),
    ("commutes", 25),
    ("clamps-float", 109),
    ("clamps-integer", 110),
    ("clamps-low", 111),
    ("clamps-high", 112),
    ("meta", 4),
    ("returns", 5),
    ("calls", 7),
    ("scalar-memory", 83),
    ("counts-as-lds", 98),
    ("ignores-tied", 124),
];

/// LLVM's operand types from 13 on. `-` takes no constants of a type, and `?` is not understood.
fn operand_types(release: u32) -> &'static str {
    match release {
        ..=20 => {
            ":i32 :i64 :i16 :f32 :f64 :bf16 :f16 :bf16 :f16 :f32 :2bf16 :2f16 :2i16 :2x32 :2x32 \
             ~i16 ~i32 ~i64 ~bf16 ~f16 ~f32 ~f64 ~2i16 ~2bf16 ~2f16 ? ? - k k ? ~i32 ? ? ~f32 ~f64 \
             ? ? ? ? ? m -"
        }
        21 => {
            ":i32 :i64 :i16 :f32 :f64 :bf16 :f16 :2bf16 :2f16 :2i16 :2x32 :2x32 ~i16 ~i32 ~i64 \
             ~bf16 ~f16 ~f32 ~f64 ~2i16 ~2bf16 ~2f16 - k k k ~i32 ~f32 ~f64 m -"
        }
        22 => {
            ":i32 :i64 :i16 :f32 :f64 :bf16 :f16 :2bf16 :2f16 ? :2i16 ? :2x32 :2x32 ~i16 ~i32 ~i64 \
             ~bf16 ~f16 ~f32 ~f64 ~2i16 ~2bf16 ~2f16 - k k k ~i32 ~f32 ~f64 - m -"
        }
        _ => {
            ":i32 :i64 :i16 :f32 :f64 :bf16 :f16 :2bf16 :2f16 ? :2i16 ? ? :2x32 :2x32 ? ~i16 ~i32 \
             ~i64 ~bf16 ~f16 ~f32 ~f64 ~2i16 ~2bf16 ~2f16 - k k k ~i32 ~f32 ~f64 - m -"
        }
    }
}

/// The tables of each installed release.
pub fn read_all_tables() -> impl Iterator<Item = (u32, Tables)> {
    list_llvms().filter_map(|(release, llc)| {
        let toolchain = find_toolchain(&llc);
        if toolchain.library.is_none() {
            report_missing(&format!("a libLLVM for {llc}"));
        }
        Some((release, read_tables(toolchain.library.as_ref()?, release)))
    })
}

pub fn classes_word([plain, gfx90a, wave32]: [String; 3]) -> String {
    let is_tuple = !["s", "ccr", "gfx"].iter().any(|scalar| plain.starts_with(scalar))
        && !["_16", "_32", "_lo128", "_align2"].iter().any(|end| plain.ends_with(end));
    let aligned = if is_tuple { format!("{plain}_align2") } else { plain.clone() };
    let gfx90a = if gfx90a == aligned { "" } else { &gfx90a };
    let wave32 = if wave32 == plain { "" } else { &wave32 };
    format!("{plain}/{gfx90a}/{wave32}").trim_end_matches('/').to_owned()
}

/// `None` for the classes that only gfx1250's scales and a placeholder for scc have.
fn classes(operand: &OperandEntry, release: u32) -> Option<String> {
    let name = |mode: usize| {
        let own = operand.classes.get(mode).filter(|name| !name.is_empty());
        // What these two add to their plain classes is never a virtual register.
        let name = own.unwrap_or(&operand.classes[0]).to_lowercase();
        name.replace("vregorlds_", "vgpr_").replace("_encodable", "")
    };
    match name(0).as_str() {
        "sreg_1" => Some("sreg_64//sreg_32".into()),
        "sreg_1_xexec" => Some("sreg_64_xexec//sreg_32_xm0_xexec".into()),
        plain if plain == "scc_class" || plain.ends_with("_lo256") => None,
        // Before LLVM 22 the tables leave alignment to the subtarget.
        plain if release < 22 => Some(plain.into()),
        _ => Some(classes_word([name(0), name(1), name(4)])),
    }
}

pub fn operands_text(results: usize, words: &[String]) -> String {
    let run = |run: &[String]| match run.len() {
        1 => run[0].clone(),
        count => format!("{}*{count}", run[0]),
    };
    let runs =
        |words: &[String]| words.chunk_by(PartialEq::eq).map(run).collect::<Vec<_>>().join(" ");
    let equals = if results == 0 { "" } else { " = " };
    format!("{}{equals}{}", runs(&words[..results]), runs(&words[results..])).trim().to_owned()
}

/// An opcode's heading and operands. `None` if it is GlobalISel's, or has what is not understood.
pub fn described(entry: &OpcodeEntry, release: u32) -> Option<(String, String)> {
    let word = |operand: &OperandEntry| {
        let position = usize::from(operand.ty).checked_sub(13);
        let takes =
            match position.map_or(Some("-"), |at| operand_types(release).split(' ').nth(at))? {
                "?" => return None,
                alone @ ("m" | "k") => alone.to_owned(),
                _ if operand.classes.is_empty() => "_".to_owned(),
                ty => classes(operand, release)? + ty.trim_matches('-'),
            };
        Some(operand.tied_to.map_or(takes.clone(), |result| format!("{takes}@{result}")))
    };
    let bits = u128::from(entry.flags.1) << 64 | u128::from(entry.flags.0);
    let traits = TRAIT_BITS.iter().filter(|(_, bit)| bits >> bit & 1 == 1).map(|(name, _)| *name);
    let lists =
        [traits.collect::<Vec<_>>().join(" "), entry.reads.join(" "), entry.writes.join(" ")];
    let heading = lists.join(" | ").to_lowercase();
    if Opcode::image_stem(&entry.name).is_some() {
        return Some((heading, String::new()));
    }
    let words: Vec<String> = entry.operands.iter().map(word).collect::<Option<_>>()?;
    (!entry.name.starts_with("G_")).then(|| (heading, operands_text(entry.results, &words)))
}

/// For each description, the names that have it through each unbroken run of releases.
fn grouped<D: Ord + Clone>(
    facts: BTreeMap<(D, String), BTreeSet<u32>>,
) -> BTreeMap<(D, String), Vec<String>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((description, name), releases) in facts {
        for run in Vec::from_iter(releases).chunk_by(|a, b| a + 1 == *b) {
            let releases = match run {
                [first, .., last] => format!("{first}-{last}"),
                _ => run[0].to_string(),
            };
            groups.entry((description.clone(), releases)).or_default().push(name.clone());
        }
    }
    groups
}

/// Merges the names that differ in one word, one word after the other: `V_{MIN,MAX}_{I32,U32}`.
fn patterns(names: &[String]) -> String {
    let mut patterns: Vec<Vec<String>> =
        names.iter().map(|name| name.split('_').map(str::to_owned).collect()).collect();
    for position in (0..patterns.iter().map(Vec::len).max().unwrap()).rev() {
        let mut choices: BTreeMap<Vec<String>, Vec<String>> = BTreeMap::new();
        for mut words in patterns {
            let word = words.get_mut(position).map(std::mem::take);
            choices.entry(words).or_default().extend(word);
        }
        let merged = |(mut words, choices): (Vec<String>, Vec<String>)| {
            match &choices[..] {
                [] => {}
                [word] => words[position].clone_from(word),
                _ => words[position] = format!("{{{}}}", choices.join(",")),
            }
            words
        };
        patterns = choices.into_iter().map(merged).collect();
    }
    patterns.iter().map(|words| words.join("_")).collect::<Vec<_>>().join(" ")
}

fn opcodes_text(tables: &[(u32, Tables)]) -> String {
    let mut facts: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
    for (release, tables) in tables {
        for entry in &tables.opcodes {
            let name = Opcode::image_stem(&entry.name).unwrap_or(entry.name.clone());
            if let Some(description) = described(entry, *release) {
                facts.entry((description, name)).or_default().insert(*release);
            }
        }
    }
    let (mut text, mut last) = (OPCODES_PREFACE.to_owned(), String::new());
    for (((heading, operands), releases), names) in grouped(facts) {
        if heading != last {
            writeln!(text, "\n{}", heading.trim()).unwrap();
        }
        writeln!(text, "  {releases} | {operands} | {}", patterns(&names)).unwrap();
        last = heading;
    }
    text
}

pub fn processors_text(tables: &[(u32, Tables)]) -> String {
    fn matters(feature: &str, tables: &Tables) -> bool {
        let (_, implied) = tables.features.iter().find(|(name, _)| name == feature).unwrap();
        Feature::NAMES.iter().any(|(name, _)| *name == feature)
            || implied.iter().any(|feature| matters(feature, tables))
    }
    let mut facts: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
    for (release, tables) in tables {
        for (kind, entries) in [("feature", &tables.features), ("gpu", &tables.gpus)] {
            for (name, implied) in entries {
                let mut implied = implied.clone();
                implied.retain(|feature| kind == "feature" || matters(feature, tables));
                facts
                    .entry(((kind, implied.join(" ")), name.clone()))
                    .or_default()
                    .insert(*release);
            }
        }
    }
    let rows = grouped(facts).into_iter().map(|(((kind, implied), releases), names)| {
        format!("{kind} {releases} | {} | {implied}", names.join(" ")).trim_end().to_owned() + "\n"
    });
    format!("{PROCESSORS_PREFACE}\n{}", rows.collect::<String>())
}

#[apply(test!)]
#[ignore = "it writes to src/gpu"]
fn write_the_tables() {
    let tables: Vec<_> = read_all_tables().collect();
    assert_eq!(tables.len(), RELEASES.count(), "it takes every release");
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/src/gpu");
    std::fs::write(format!("{directory}/opcodes.txt"), opcodes_text(&tables)).unwrap();
    std::fs::write(format!("{directory}/processors.txt"), processors_text(&tables)).unwrap();
}
