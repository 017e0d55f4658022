//! The worker's hooks against LLVM without them.

use std::sync::Arc;

use gfxstep::cancel::CancellationToken;
use gfxstep::code::ir::defined_function;
use gfxstep::compile::{InvocationOutput, collect_timelines};
use gfxstep::llvm::{Action, Dump, DumpReader, Invocation, PrinterPoint, Scope, Side};
use gfxstep::timeline::{Timeline, TimelineEntry};

use crate::support::samples::BYTE_LOOP;
use crate::support::{compile_default, list_llvms, open};

const CALLS: &str = "src/tests/fixtures/pipeline/calls.ll";

fn create_invocation(file: &str, llvm: &str, action: Action) -> Invocation {
    let module = open(file, llvm);
    Invocation {
        use_worker: true,
        ..module.create_invocation(module.source_module.get_buffer(), action)
    }
}

#[apply(test!)]
fn the_worker_omits_only_dumps_that_repeat_the_last() {
    for (file, llvm) in
        list_llvms().flat_map(|(_, llvm)| [(BYTE_LOOP, llvm.clone()), (CALLS, llvm)])
    {
        let invocation =
            create_invocation(file, &llvm, Action::Compile { start: None, stop: None });
        // Only a list of passes turns the filter on.
        let [filtered, complete] = [Some("-print-after=none"), None].map(|option| {
            let mut invocation = invocation.clone();
            let options = ["-print-after-all", "-print-module-scope"].into_iter().chain(option);
            invocation.options.extend(options.map(str::to_owned));
            let (mut dumps, mut bodies, mut line_count) = (Vec::new(), Vec::new(), 0);
            let mut reader = DumpReader::new(|dump: Dump| {
                if dump.scope != Scope::Omitted {
                    bodies = dump.bodies;
                    // A function with a quoted name is kept in the dumps of others too.
                    bodies.retain(|body| {
                        dump.subject.is_none() || defined_function(&body[0]) == dump.subject
                    });
                }
                dumps.push((dump.pass, bodies.clone()));
            });
            let read_line = |line: &str| {
                line_count += 1;
                reader.read(line)
            };
            let assembly =
                invocation.stream(&CancellationToken::default(), read_line).unwrap().text;
            reader.finish();
            (dumps, assembly, line_count)
        });
        assert_eq!(filtered.0.len(), complete.0.len(), "{llvm} {file}");
        for (actual, expected) in filtered.0.iter().zip(&complete.0) {
            assert_eq!(actual, expected, "{llvm} {file}");
        }
        assert_eq!(filtered.1, complete.1, "{llvm} {file}");
        assert!(filtered.2 * 3 < complete.2 * 2, "{llvm} {file}: {} lines", filtered.2);
    }
}

#[apply(test!)]
fn one_compile_gives_the_modules_that_stopping_at_each_pass_gives() {
    for (file, llvm) in
        list_llvms().flat_map(|(_, llvm)| [(BYTE_LOOP, llvm.clone()), (CALLS, llvm)])
    {
        let stopping = compile_default(&open(file, &llvm));
        let passes = stopping.module.list_stepped_passes().filter(|pass| pass.name != "uniformity");
        let points: Vec<_> =
            passes.flat_map(|pass| [Side::Before, Side::After].map(|side| (pass, side))).collect();
        let printers = points
            .iter()
            .map(|&(pass, side)| PrinterPoint { point: pass.get_point(side), format: pass.reads });
        let (printers, leading_passes) = (printers.collect(), Vec::new());
        let action = Action::Instrumented { start: None, leading_passes, printers, stop: None };
        let output =
            create_invocation(file, &llvm, action).execute(&CancellationToken::default()).unwrap();
        assert_eq!(
            output.text,
            stopping.compile_to_assembly().unwrap().output.text,
            "{llvm} {file}"
        );
        assert!(points.len() >= 12 && output.parts.len() == points.len());
        let output = InvocationOutput::new(output);
        for (index, (pass, side)) in points.into_iter().enumerate() {
            let actual = output.get_printed_module(index, pass.reads).unwrap().get_text();
            let expected = stopping.capture_module(pass, side).unwrap().get_text();
            assert_eq!(actual.trim(), expected.trim(), "{llvm} {file} {} {side:?}", pass.id);
        }
    }
}

#[apply(test!)]
fn each_partial_timeline_is_a_prefix_of_the_complete_one() {
    let list_rows = |timeline: &Timeline| -> Vec<_> {
        let get_row = |entry: &TimelineEntry| {
            (entry.pass.id.clone(), entry.added, entry.removed, entry.instructions)
        };
        timeline.entries.iter().map(get_row).collect()
    };
    let (compilation, mut partials) = (compile_default(&open(CALLS, "embedded")), Vec::new());
    let function = compilation.module.functions.last().unwrap();
    let record = |partial: &Timeline| partials.push(list_rows(partial));
    let complete: Arc<Timeline> = compilation.stream_timeline(function, record).unwrap();
    let rows = list_rows(&complete);
    assert_eq!(rows, list_rows(&collect_timelines(&compilation).unwrap()[function]));
    assert!(partials.len() > 100 && partials.iter().all(|partial| rows.starts_with(partial)));
}
