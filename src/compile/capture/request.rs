//! What is to be captured from which part of the pipeline.

use crate::llvm::{Format, ModuleBuffer, Pass, PassKind, PassPoint, Pipeline, Side};

#[derive(Clone, Debug)]
pub struct CaptureRequest {
    pub segment: Segment,
    pub product: Product,
    /// LLVM options after the user's own.
    pub options: Vec<String>,
    /// The names of the passes to disable.
    pub skipped_passes: Vec<String>,
    /// Boundaries that are requested in turn, and so worth capturing in one invocation.
    pub shared_boundaries: Vec<PassBoundary>,
    /// Whether the module is compiled to assembly and its functions call each other.
    pub has_calls: bool,
}

/// A module, and the point at which it enters the pipeline.
#[derive(Clone, Debug)]
pub struct Segment {
    pub input: ModuleBuffer,
    pub start: Option<PassPoint>,
    /// The index of the first transform that runs.
    pub first_pass: usize,
}

#[derive(Clone, Debug)]
pub enum Product {
    Assembly,
    /// The module at a boundary of the uninterrupted compile.
    Module(PassBoundary),
    /// The output of llc when it stops at a boundary. IR has the order of each value's uses.
    OrderedStop(PassBoundary),
    /// The output of llc when it stops at a boundary, verifying machine code on the way.
    VerifiedStop(PassBoundary),
    /// The output of the pass at this index, run alone on the input.
    PassOutput(usize),
    /// The dumps of the passes before the index `end`. `stop` overrides where LLVM stops.
    Dumps {
        end: usize,
        stop: Option<PassPoint>,
        selection: DumpSelection,
    },
}

#[derive(Clone, Debug, Default)]
pub struct DumpSelection {
    /// The only function to dump.
    pub function: Option<String>,
    /// The names of the only machine passes to dump.
    pub pass_names: Option<Vec<String>>,
    /// IR dumps include attributes and globals, for which LLVM prints the whole module.
    pub has_module_scope: bool,
    /// Each instruction has its address and slot index.
    pub has_identities: bool,
    /// Debug locations of IR are resolved to their line numbers.
    pub has_locations: bool,
}

impl DumpSelection {
    pub fn includes(&self, pass: &Pass) -> bool {
        pass.kind != PassKind::Analysis
            && self.pass_names.as_ref().is_none_or(|names| names.contains(&pass.name))
    }
}

/// One side of the transform at `index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PassBoundary {
    pub index: usize,
    pub side: Side,
}

impl PassBoundary {
    /// LLVM cannot stop at an analysis, so that maps to the nearest transform.
    pub fn new(pipeline: &Pipeline, pass: &Pass, side: Side) -> Self {
        let (pass, side): (&Pass, Side) = match pipeline.find_transform_from(pass.index) {
            Some(next) if next.index == pass.index => (pass, side),
            Some(next) => (next, Side::Before),
            None => (pipeline.list_transforms().next_back().unwrap_or(pass), Side::After),
        };
        Self { index: pass.index, side }
    }

    /// The index of the first pass that has not run.
    pub fn get_end(self) -> usize {
        self.index + usize::from(self.side == Side::After)
    }

    pub fn get_format(self, pipeline: &Pipeline) -> Format {
        let pass: &Pass = &pipeline.passes[self.index];
        if self.side == Side::Before { pass.reads } else { pass.writes }
    }
}
