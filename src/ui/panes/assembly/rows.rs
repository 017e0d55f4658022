//! Building the rows of the assembly, with comments for loops and source lines.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::code::asm::AsmFunction;
use crate::code::asm::SourceLine;
use crate::compile::{Compilation, Error, LoadedModule, PartialAssembly};
use crate::query::registers::format_source_line;
use crate::query::{self, Assembly, Freshness, Loop, SourceFile};
use crate::ui::model::{AssemblyOutput, Row, Rows};

/// Deeper loops get a comment but no bracket.
const MAX_BRACKET_DEPTH: usize = 4;

pub struct AssemblyView {
    pub output: Arc<AssemblyOutput>,
    pub rows: Arc<Rows>,
    pub brackets: Vec<String>,
    /// What the what-if does inside the innermost loops, and outside them.
    pub loop_change: Option<String>,
    /// LLVM crashes on other functions, so this one was compiled without them.
    pub excludes_crashing_functions: bool,
}

impl AssemblyView {
    pub fn compute(compilation: &Compilation, function: &str) -> Result<Self, Error> {
        let assembly: Assembly = query::get_assembly(compilation, function)?;
        let code: &AsmFunction = &assembly.code;
        let rows: Vec<Row> = match assembly.compute_diff() {
            Some(diff) => Row::from_diff(&diff, |row| row.after.map(|line| line as u32)),
            None => (code.lines.iter().enumerate())
                .map(|(index, line)| Row {
                    id: Some(index as u32),
                    line: Some(index),
                    ..Row::plain(Arc::clone(&line.text))
                })
                .collect(),
        };
        let (salvage, loops): (PartialAssembly, Vec<Loop>) =
            (compilation.compile_partial_assembly()?, query::find_loops(code));
        let rows: Vec<Row> = insert_comments(rows, code, &loops, &compilation.module);
        Ok(Self {
            brackets: build_brackets(&rows, &loops),
            rows: Arc::new(Rows::new(None, rows)),
            loop_change: assembly
                .baseline
                .as_ref()
                .and_then(|before| query::format_loop_change(before, code)),
            excludes_crashing_functions: salvage.compiled_functions.is_some(),
            output: Arc::new(AssemblyOutput {
                assembly,
                diagnostics: salvage.finished.output.log.clone(),
                failure: salvage.failure.map(|failure| failure.to_string()),
            }),
        })
    }
}

/// Inserts a comment above each loop, and above each run of instructions from one source line.
fn insert_comments(
    rows: Vec<Row>,
    code: &AsmFunction,
    loops: &[Loop],
    module: &LoadedModule,
) -> Vec<Row> {
    let (mut result, mut new_indices): (Vec<Row>, Vec<usize>) = Default::default();
    let mut files: FxHashMap<&str, Option<SourceFile>> = FxHashMap::default();
    let mut previous_source: Option<&SourceLine> = None;
    let mut loops = loops.iter().peekable();
    for row in rows {
        while let Some(next) = loops.next_if(|next| Some(next.lines[0]) == row.line) {
            result.push(Row::plain(format!("; loop {}, {}", next.label, next.counts)));
        }
        let source: Option<&SourceLine> =
            row.line.and_then(|line| code.lines.get(line)?.source.as_ref());
        if let Some(source) =
            source.filter(|source| previous_source.replace(*source) != Some(source))
        {
            let text: &str = match files
                .entry(&source.file)
                .or_insert_with(|| SourceFile::read(module, &source.file))
            {
                Some(file) if file.freshness == Freshness::Changed => {
                    "(the file has changed since)"
                }
                file => {
                    file.as_ref().and_then(|file| file.get_line(source.line)).unwrap_or_default()
                }
            };
            result.push(Row::plain(format!("; {} {text}", format_source_line(source))));
        }
        new_indices.push(result.len());
        result.push(row.shrink_indent());
    }
    for row in &mut result {
        row.partner = row.partner.map(|partner| new_indices[partner]);
    }
    result
}

/// Returns each row's brackets: one column for each loop depth, from a loop's comment to its last
/// line. A bracket is dotted beside code that lies inside that range but outside the loop.
fn build_brackets(rows: &[Row], loops: &[Loop]) -> Vec<String> {
    let width: usize = loops
        .iter()
        .map(|current| current.depth as usize)
        .fold(0, usize::max)
        .min(MAX_BRACKET_DEPTH);
    let row_by_line: FxHashMap<usize, usize> =
        (0..).zip(rows).filter_map(|(index, row)| Some((row.line?, index))).collect();
    let mut cells: Vec<[char; MAX_BRACKET_DEPTH]> =
        vec![[' '; _]; if width > 0 { rows.len() } else { 0 }];
    for (index, current) in
        loops.iter().enumerate().filter(|(_, current)| current.depth as usize <= width)
    {
        let [Some(&first), Some(&last)] =
            [current.lines.first(), current.lines.last()].map(|line| row_by_line.get(line?))
        else {
            continue;
        };
        let comment_count: usize =
            loops[index..].iter().take_while(|other| other.lines[0] == current.lines[0]).count();
        let first: usize = first.saturating_sub(comment_count);
        for row in first..=last {
            let is_outside: bool =
                rows[row].line.is_some_and(|line| current.lines.binary_search(&line).is_err());
            let cell: &mut char = &mut cells[row][current.depth as usize - 1];
            *cell = match row {
                _ if row == first => '╭',
                _ if row == last => '╰',
                _ if is_outside && *cell != ' ' => *cell,
                _ if is_outside => '┊',
                _ => '│',
            };
        }
    }
    cells.iter().map(|row| row[..width].iter().collect()).collect()
}
