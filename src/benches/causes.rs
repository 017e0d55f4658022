//! How far blame reaches and how often it is right, how many passes compare names, and whether plain
//! llc gives tune's costs: `cargo bench --bench causes -- [FILE]...`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod given;
#[path = "../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
mod support;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use clap::Parser;
use gfxstep::cancel::CancellationToken;
use gfxstep::code::{Language, asm, line, mir};
use gfxstep::compile::{Compilation, Driver, LoadedModule, WhatIf, open_module};
use gfxstep::input::with_attributes;
use gfxstep::timeline::{InstructionHistory, InstructionProvenance, MappingKind, Snapshot};
use serde_json::Value;

/// The machine code that the second method gives a location for each instruction.
const LOCATED_AFTER: &str = "finalize-isel";
const QUESTIONS: [&str; 3] = ["blame", "compare", "tune"];

#[derive(Parser)]
struct Arguments {
    /// IR files, each as FILE or FILE@GPU [default: the examples]
    files: Vec<String>,
    #[arg(long, default_value = "llc-22")]
    llvm: String,
    /// The other side for compare
    #[arg(long, default_value = "llc-21")]
    against: String,
    #[arg(long, default_values = QUESTIONS, value_parser = QUESTIONS)]
    only: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Input {
    file: String,
    module: Arc<LoadedModule>,
}

type Tally = BTreeMap<&'static str, usize>;

fn main() {
    let mut arguments = Arguments::parse();
    if arguments.files.is_empty() {
        arguments.files = support::list_modules("examples");
    }
    let open = |given: &String| {
        let (file, gpu) = given::file_and_gpu(given);
        let mut request = support::request(file, &arguments.llvm);
        request.cpu = gpu.map(str::to_owned);
        let module = open_module(&Driver::default(), &request, &CancellationToken::default());
        let module = module.inspect_err(|_| eprintln!("{file}: refused")).ok()?;
        (module.language == Language::Ir).then(|| Input { file: file.to_owned(), module })
    };
    let inputs: Vec<Input> = arguments.files.iter().filter_map(open).collect();
    for question in &arguments.only {
        let mut tally = Tally::new();
        for input in &inputs {
            match question.as_str() {
                "blame" => blame(input, &arguments.llvm, &mut tally),
                "compare" => compare(input, &arguments, &mut tally),
                _ => tune(input, &arguments.llvm, &mut tally),
            }
        }
        println!("{question}");
        for (what, count) in tally {
            println!("{count:>7}  {what}");
        }
    }
}

fn count(tally: &mut Tally, what: &'static str) {
    *tally.entry(what).or_default() += 1;
}

/// Standard output and standard error, if llc succeeds.
fn llc(llc: &str, arguments: &[&str], input: &str) -> Option<(String, String)> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let mut command = Command::new(llc);
    command.args(arguments).args(["-o", "-"]).stdin(Stdio::from(file.reopen().unwrap()));
    let printed = support::run(&mut command);
    (printed.status == 0).then_some((printed.stdout, printed.stderr))
}

fn blame(input: &Input, llvm: &str, tally: &mut Tally) {
    let compilation =
        Compilation::new(&input.module, &WhatIf::default(), &CancellationToken::default());
    let log = located_log(input, llvm).unwrap_or_default();
    for function in &input.module.functions {
        let (Ok(code), Ok(lineage)) =
            (compilation.get_function_assembly(function), compilation.get_provenance(function))
        else {
            continue;
        };
        for (index, text) in code.lines.iter().enumerate().filter(|(_, it)| it.is_instruction) {
            count(tally, "instructions");
            let trail = InstructionHistory::from_assembly(&lineage, &code, index);
            let origin =
                trail.as_ref().and_then(|trail| Some(&trail.changes[trail.find_origin()?]));
            if origin.is_some_and(|origin| origin.is_certain) {
                count(tally, "instructions whose maker is certain");
            } else {
                let guess = trail.iter().flat_map(|it| &it.changes).rfind(|touch| touch.is_guess);
                let pass = guess.map_or("no pass", |touch| &touch.entry.pass.id);
                eprintln!("unsure at {pass}: {}:{} {}", input.file, text.number, text.code());
            }
        }
        hold_against_locations(&lineage, &log, function, &input.file, tally);
    }
}

/// The dumps at both ends of a compile that was stopped, given a line for each instruction, and resumed.
fn located_log(input: &Input, llvm: &str) -> Option<String> {
    let target = ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={}", input.module.get_cpu())];
    let run = |arguments: &[&str], text: &str| {
        let text =
            if text.starts_with("---") { mir::File::new(text).readable() } else { text.to_owned() };
        llc(llvm, &[&target, arguments].concat(), &text)
    };
    let (stopped, _) =
        run(&[&format!("-stop-after={LOCATED_AFTER}")], &input.module.source_module.get_text())?;
    let locate = [
        "-x=mir",
        "-run-pass=mir-strip-debug,mir-debugify",
        "-mir-strip-debugify-only=0",
        "-debugify-level=locations",
    ];
    let (located, _) = run(&locate, &stopped)?;
    let resume = [
        "-x=mir",
        &format!("-start-after={LOCATED_AFTER}"),
        "-print-before=early-tailduplication",
        "-print-after=stack-frame-layout",
    ];
    Some(run(&resume, &located)?.1)
}

fn opcode(text: &str) -> &str {
    let operation = text.split_once(" = ").map_or(text, |(_, operation)| operation);
    let mut words = operation.split([' ', ',']);
    words.find(|word| word.starts_with(|c: char| c.is_ascii_uppercase())).unwrap_or("")
}

/// The second method shares nothing with blame's: it is LLVM that carries a debug location along.
fn hold_against_locations(
    lineage: &InstructionProvenance,
    log: &str,
    function: &str,
    file: &str,
    tally: &mut Tally,
) {
    let heading = format!("# Machine code for function {function}:");
    let dumps = log.split(&heading).skip(1).map(|dump| {
        let body = dump
            .lines()
            .skip_while(|it| !it.starts_with("bb."))
            .take_while(|it| !it.starts_with("# End"));
        let location = |text: &str| {
            regex::regex!(r"; [^;]*:([1-9][0-9]*):[0-9]+").captures(text).map(|it| it[1].to_owned())
        };
        body.filter(|it| line::is_instruction(it))
            .map(|it| (opcode(it), location(it)))
            .collect::<Vec<_>>()
    });
    let dumps: Vec<_> = dumps.collect();
    let entries = &lineage.timeline.entries;
    let Some(start) = entries.iter().position(|entry| entry.pass.id == LOCATED_AFTER) else {
        return count(tally, "functions that LLVM fails before it has selected");
    };
    let (first, last) = (&entries[start].after, &entries[entries.len() - 1].after);
    let agrees = |code: &Snapshot, dump: &[(&str, _)]| {
        code.iter_instructions().map(|it| opcode(it.1.text)).eq(dump.iter().map(|it| it.0))
    };
    if dumps.len() != 2 || !agrees(first, &dumps[0]) || !agrees(last, &dumps[1]) {
        return count(tally, "functions that compile otherwise when resumed, and are not checked");
    }
    let located: BTreeMap<usize, _> =
        first.iter_instructions().map(|it| it.0).zip(&dumps[0]).collect();
    let sources: Vec<_> =
        last.iter_instructions().map(|(line, _)| source(lineage, start, line)).collect();
    for (((_, gfxstep::code::Line { text, .. }), (own_opcode, location)), source) in
        last.iter_instructions().zip(&dumps[1]).zip(&sources)
    {
        let owner = located.iter().find(|(_, it)| location.is_some() && it.1 == *location);
        let verdict = match (source, owner) {
            (Source::Unsure, _) => continue,
            (_, None) => "certain, and with no location to check it by",
            (Source::Line(line), Some((owner, _))) if line == owner => {
                "followed to the line whose location it has"
            }
            (Source::Line(_), _) => "DISAGREES: followed to another line than its location's",
            // A new instruction borrows a neighbour's location, and that one is still there or of another kind.
            (Source::Made, Some((owner, it)))
                if it.0 == *own_opcode && !sources.contains(&Source::Line(*owner)) =>
            {
                "DISAGREES: made later, though it has the location and opcode of a line that is gone"
            }
            (Source::Made, _) => "made later, with a borrowed location",
        };
        count(tally, verdict);
        if let Some((owner, _)) = owner.filter(|_| verdict.starts_with("DISAGREES")) {
            let ours =
                if let Source::Line(line) = source { &*first.lines[*line] } else { "made later" };
            eprintln!(
                "{file} @{function}\n  final  {text}\n  blame  {ours}\n  located{}",
                first.lines[*owner]
            );
        }
    }
}

#[derive(PartialEq)]
enum Source {
    Line(usize),
    Made,
    Unsure,
}

/// What a line of the last dump comes from in the code that the entry at `start` leaves.
fn source(lineage: &InstructionProvenance, start: usize, mut line: usize) -> Source {
    for (place, _) in lineage.iter_changed_entries().rev().filter(|(place, _)| *place > start) {
        match lineage.get_mappings(place).get(line).filter(|link| link.is_certain) {
            None => return Source::Unsure,
            Some(link) if link.kind == MappingKind::Created => return Source::Made,
            Some(link) => line = link.source.unwrap(),
        }
    }
    Source::Line(line)
}

fn ask(input: &Input, command: &str, options: &[&str]) -> Vec<Value> {
    let common = [command, &input.file, "--json", "--mcpu", input.module.get_cpu()];
    support::gfxstep(&[&common, options].concat()).json()
}

fn compare(input: &Input, arguments: &Arguments, tally: &mut Tally) {
    for row in ask(input, "compare", &["--llvm", &arguments.llvm, "--against", &arguments.against])
    {
        for figure in
            ["vgprs", "instructions"].into_iter().filter(|it| row["left"][it] != row["right"][it])
        {
            let causes =
                row["causes"].as_array().unwrap().iter().filter(|cause| cause["figure"] == figure);
            let causes: Vec<&Value> = causes.collect();
            let passes: usize =
                causes.iter().map(|cause| cause["passes"].as_array().unwrap().len()).sum();
            let first = causes.first().copied().unwrap_or(&Value::Null);
            let findings = [
                (true, "gaps in VGPRs or instructions"),
                ((1..=6).contains(&passes), "gaps with one to six passes named"),
                (passes == 1, "gaps with one pass named"),
                (first["certain"] == true, "gaps whose first cause is certain"),
                (
                    first["method"].as_str().is_some_and(|it| it.contains("both ways")),
                    "gaps whose first cause holds both ways",
                ),
                (
                    first["share"].as_f64() >= Some(0.9),
                    "gaps whose first cause is 90% of them or more",
                ),
            ];
            findings.into_iter().filter(|it| it.0).for_each(|it| count(tally, it.1));
            for cause in causes {
                eprintln!(
                    "{} @{}: {} ({})",
                    input.file,
                    row["function"].as_str().unwrap(),
                    cause["text"],
                    cause["method"]
                );
            }
        }
    }
}

fn tune(input: &Input, llvm: &str, tally: &mut Tally) {
    for row in ask(input, "tune", &["--llvm", llvm]) {
        let function = row["function"].as_str().unwrap();
        if !row["upstream"].is_null() {
            count(tally, "rows that need a changed LLVM");
            eprintln!("{} @{function}: {}", input.file, row["text"]);
            continue;
        }
        let attributes = row["attributes"].as_object().unwrap();
        let text = with_attributes(&input.module.source_module.get_text(), |name| {
            attributes
                .iter()
                .filter(|_| name == function)
                .map(|(name, value)| (&**name, value.as_str().unwrap()))
                .collect()
        });
        let arguments: Vec<&str> =
            row["llc_args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        let cost = llc(llvm, &arguments, &text).map(|(assembly, _)| {
            serde_json::to_value(&asm::File::new(&assembly).function(function).unwrap().resources)
                .unwrap()
        });
        count(
            tally,
            match cost {
                Some(cost) if cost == row["cost"] => "rows whose cost plain llc gives",
                None if row["failure"].is_string() => "failures that plain llc has too",
                _ => "DISAGREES with plain llc",
            },
        );
    }
}
