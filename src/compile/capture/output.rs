//! The output of an invocation, and its parsed forms. Each is computed once, on first use.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::code::{asm, ir};
use crate::compile::module_state::ModuleState;
use crate::llvm::{Format, Output};

/// The output, and at most as much again for each parsed form.
const COPY_COUNT: usize = 3;

pub struct InvocationOutput {
    pub output: Output,
    module: OnceLock<Arc<ModuleState>>,
    printed_modules: Vec<OnceLock<Arc<ModuleState>>>,
    assembly: OnceLock<Arc<asm::File>>,
    printer_outputs: OnceLock<FxHashMap<String, Arc<str>>>,
}

impl InvocationOutput {
    pub fn new(output: Output) -> Self {
        Self {
            printed_modules: vec![OnceLock::new(); output.parts.len()],
            output,
            module: OnceLock::new(),
            assembly: OnceLock::new(),
            printer_outputs: OnceLock::new(),
        }
    }

    pub fn get_byte_count(&self) -> usize {
        let Output { text, parts, log, .. } = &self.output;
        COPY_COUNT * (text.len() + log.len() + parts.iter().map(|part| part.len()).sum::<usize>())
    }

    /// For an invocation that stopped where the code is in `format`.
    pub fn get_module(&self, format: Format) -> Arc<ModuleState> {
        Arc::clone(self.module.get_or_init(|| parse_module(&self.output.text, format)))
    }

    /// The module of the printer at `index`, if LLVM reached it.
    pub fn get_printed_module(&self, index: usize, format: Format) -> Option<Arc<ModuleState>> {
        let text: &Arc<str> = self.output.parts.get(index).filter(|text| !text.is_empty())?;
        Some(Arc::clone(self.printed_modules[index].get_or_init(|| parse_module(text, format))))
    }

    /// For an invocation that reached the end of the pipeline.
    pub fn get_assembly(&self) -> Arc<asm::File> {
        Arc::clone(self.assembly.get_or_init(|| Arc::new(asm::File::new(&self.output.text))))
    }

    /// What a printer pass wrote under its heading for `function`.
    pub fn get_printer_output(&self, function: &str) -> Option<Arc<str>> {
        let split_sections = || {
            let mut sections: Vec<(String, String)> = Vec::new();
            for line in self.output.log.lines() {
                let heading = line.split_once(" for function '").filter(|_| !line.starts_with(' '));
                match (heading.and_then(|(_, name)| name.strip_suffix("':")), sections.last_mut()) {
                    (Some(name), _) => sections.push((name.to_owned(), String::new())),
                    (None, Some((_, text))) => text.extend([line, "\n"]),
                    (None, None) => {}
                }
            }
            sections.into_iter().map(|(name, text)| (name, text.into())).collect()
        };
        self.printer_outputs.get_or_init(split_sections).get(function).cloned()
    }
}

fn parse_module(text: &Arc<str>, format: Format) -> Arc<ModuleState> {
    let text: Arc<str> = match ir::remove_global_use_order(text) {
        Cow::Owned(removed) => removed.into(),
        Cow::Borrowed(_) => Arc::clone(text),
    };
    Arc::new(if format == Format::Ir && !text.starts_with("---") {
        ModuleState::from_ir(text)
    } else {
        ModuleState::from_mir_file(format, text)
    })
}
