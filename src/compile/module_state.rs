//! The whole module at one point of the pipeline.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{ir, mir, splice};
use crate::llvm::{Format, ModuleBuffer};
use crate::steppers::Code;
use crate::timeline::{FunctionState, ModuleContext, Snapshot, get_language};

pub struct ModuleState {
    pub module: ir::Module,
    /// From instruction selection on.
    pub machine: Option<mir::File>,
    payload: OnceLock<ModuleBuffer>,
    named: OnceLock<ModuleBuffer>,
    used_globals: OnceLock<FxHashSet<String>>,
    call_graph: OnceLock<ir::CallGraph>,
}

impl ModuleState {
    pub fn from_ir(text: impl Into<Arc<str>>) -> Self {
        Self {
            module: ir::Module::new(text),
            machine: None,
            payload: OnceLock::new(),
            named: OnceLock::new(),
            used_globals: OnceLock::new(),
            call_graph: OnceLock::new(),
        }
    }

    /// LLVM wraps even IR in a MIR file when it stops early.
    pub fn from_mir_file(format: Format, text: impl Into<Arc<str>>) -> Self {
        let file = mir::File::new(text);
        let state = Self::from_ir(file.ir());
        Self { machine: (format == Format::Mir).then_some(file), ..state }
    }

    /// Its text as it was read, and once more as LLVM is given it.
    pub(super) fn get_byte_count(&self) -> usize {
        2 * self.get_buffer().get_byte_count()
    }

    pub fn get_format(&self) -> Format {
        if self.machine.is_some() { Format::Mir } else { Format::Ir }
    }

    pub fn list_functions(&self) -> Vec<&str> {
        match &self.machine {
            Some(file) => file.functions().iter().map(|document| document.name.as_str()).collect(),
            None => self
                .module
                .definitions()
                .iter()
                .map(|definition| definition.name.as_str())
                .collect(),
        }
    }

    pub fn get_code(&self, function: &str) -> Option<Code<'_>> {
        let text = self
            .machine
            .as_ref()
            .map_or_else(|| self.module.function(function), |file| file.function(function))?;
        Some(Code { text, module: &self.module })
    }

    pub fn get_snapshot(&self, function: &str) -> Option<Snapshot> {
        Some(Snapshot::from_text(get_language(self.get_format()), self.get_code(function)?.text))
    }

    pub(super) fn get_function_state(&self, function: &str) -> Option<FunctionState> {
        let code = self.get_snapshot(function)?;
        let context =
            self.machine.is_none().then(|| ModuleContext::from_module(&code, &self.module).into());
        Some(FunctionState { code, context })
    }

    /// Whether the code of any function mentions this global.
    pub(super) fn is_global_used(&self, global: &str) -> bool {
        let collect_names = || {
            let bodies = self
                .module
                .definitions()
                .iter()
                .map(|function| &self.module.text()[function.range.clone()]);
            bodies.flat_map(ir::global_names).map(String::from).collect()
        };
        self.used_globals.get_or_init(collect_names).contains(global)
    }

    pub(super) fn get_call_graph(&self) -> &ir::CallGraph {
        self.call_graph.get_or_init(|| ir::CallGraph::new(&self.module))
    }

    pub fn replace_functions(&self, functions: &FxHashMap<&str, String>) -> Self {
        let replacement = |name: &str| functions.get(name).map(String::as_str);
        match &self.machine {
            Some(file) => Self::from_mir_file(Format::Mir, file.replacing(replacement)),
            None => Self::from_ir(self.module.replacing(replacement)),
        }
    }

    /// The same module without `uselistorder` directives, which are no code to show or compare.
    pub(super) fn without_use_order(self: Arc<Self>) -> Arc<Self> {
        match ir::remove_use_order(self.module.text()) {
            Cow::Owned(text) if self.machine.is_none() => Arc::new(Self::from_ir(text)),
            _ => self,
        }
    }

    /// As LLVM can read it back.
    pub fn get_text(&self) -> Arc<str> {
        self.machine
            .as_ref()
            .map_or_else(|| Arc::clone(self.module.text()), |file| file.readable().into())
    }

    /// For passes that print single instructions. To print a numbered value, LLVM numbers the whole
    /// function anew.
    pub(super) fn with_named_values(&self) -> &ModuleBuffer {
        self.named.get_or_init(|| {
            let text = self.module.text();
            let definitions = self.module.definitions().iter().map(|function| &function.range);
            let named: Vec<_> = definitions
                .map(|range| (range, ir::with_named_values(&text[range.clone()], &self.module)))
                .collect();
            ModuleBuffer::from_text(
                Format::Ir,
                splice(text, named.iter().map(|(range, new)| (*range, &**new))),
            )
        })
    }

    pub fn get_buffer(&self) -> &ModuleBuffer {
        self.payload.get_or_init(|| ModuleBuffer::from_text(self.get_format(), self.get_text()))
    }
}
