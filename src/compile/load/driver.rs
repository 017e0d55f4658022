//! What outlives a reload: the toolchains that were found, and their recent invocations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::request::{Request, parse_option_name};
use crate::cancel::CancellationToken;
use crate::compile::cache::Cache;
use crate::compile::capture::InvocationCache;
use crate::compile::error::{Error, format_suggestion};
use crate::input::TritonEntry;
use crate::llvm::{self, Options, Tool, Toolchain};
use crate::steppers::{STEPPERS, Stepper};

/// An engine's tool, or its library.
type OptionsKey = (Arc<Toolchain>, Option<Tool>);

#[derive(Clone)]
pub struct Driver {
    pub(super) steppers: &'static [&'static dyn Stepper],
    toolchains: Arc<Cache<Option<String>, Arc<Toolchain>>>,
    options: Arc<Cache<OptionsKey, Arc<Options>>>,
    /// What each source file included when it was last compiled.
    headers: Arc<Mutex<FxHashMap<PathBuf, Vec<PathBuf>>>>,
    pub(in crate::compile) invocations: InvocationCache,
}

impl Default for Driver {
    fn default() -> Self {
        Self::with_steppers(STEPPERS)
    }
}

impl Driver {
    pub fn with_steppers(steppers: &'static [&'static dyn Stepper]) -> Self {
        Self {
            steppers,
            toolchains: Arc::new(Cache::new(1, 1, |_, _| size_of::<Toolchain>())),
            options: Arc::new(Cache::new(2, 1, |_, options| options.get_byte_count())),
            headers: Arc::default(),
            invocations: InvocationCache::default(),
        }
    }

    /// For a reload: a run that was killed or out of time may do better. Until then its failure
    /// stands, so that all who need a run that hangs wait for it only once.
    pub fn evict_failures(&self) {
        self.invocations.evict_failures();
        self.options.evict_failures(|options| options.list_names().next().is_none());
    }

    /// The engine's name, and the release whose rules apply.
    pub fn describe_toolchain(
        &self,
        request: &Request,
        cancel: &CancellationToken,
    ) -> Result<(String, u32), Error> {
        self.find_toolchain(request, cancel)
            .map(|engine| (engine.get_label(), request.rules_of.unwrap_or(engine.release)))
    }

    pub fn list_toolchain_files(
        &self,
        request: &Request,
        cancel: &CancellationToken,
    ) -> Result<Vec<PathBuf>, Error> {
        Ok(self.find_toolchain(request, cancel)?.list_files().cloned().collect())
    }

    /// The file, and the others that its compile was last seen to read.
    pub fn list_input_files(&self, request: &Request) -> Vec<PathBuf> {
        let Some(path) = request.source.path() else { return Vec::new() };
        let headers = self.headers.lock().get(path).cloned().unwrap_or_default();
        let beside = TritonEntry::files_beside(path).into_iter().flatten();
        [path.to_owned()]
            .into_iter()
            .chain(headers)
            .chain(beside)
            .chain(request.build.database())
            .collect()
    }

    /// A compile that failed may not have reached them all.
    pub fn record_headers(&self, source: &Path, mut headers: Vec<PathBuf>, is_complete: bool) {
        let mut known = self.headers.lock();
        headers.extend(known.remove(source).filter(|_| !is_complete).unwrap_or_default());
        headers.sort();
        headers.dedup();
        known.insert(source.to_owned(), headers);
    }

    pub fn get_options(
        &self,
        engine: &Arc<Toolchain>,
        tool: Option<Tool>,
        cancel: &CancellationToken,
    ) -> Result<Arc<Options>, Error> {
        self.options.get(&(Arc::clone(engine), tool), cancel, || {
            Ok(engine.list_options(tool, cancel)?.into())
        })
    }

    pub fn find_toolchain(
        &self,
        request: &Request,
        cancel: &CancellationToken,
    ) -> Result<Arc<Toolchain>, Error> {
        let find =
            || Ok(Arc::new(llvm::find(request.llvm.as_deref(), &request.worker_program, cancel)?));
        let mut engine = self.toolchains.get(&request.llvm, cancel, find);
        if engine.as_ref().is_ok_and(|engine| engine.has_been_rebuilt()) {
            self.toolchains.evict(&request.llvm);
            engine = self.toolchains.get(&request.llvm, cancel, find);
        }
        // It may be in the middle of being linked.
        engine.inspect_err(|_| self.toolchains.evict(&request.llvm))
    }

    /// Whether the worker knows every argument. It silently ignores the others.
    pub fn worker_accepts(
        &self,
        engine: &Arc<Toolchain>,
        arguments: &[String],
        cancel: &CancellationToken,
    ) -> Result<bool, Error> {
        let mut names = arguments
            .iter()
            .filter_map(|argument| parse_option_name(argument))
            .filter(|name| !["O0", "O1", "O2", "O3"].contains(name))
            .peekable();
        if names.peek().is_none() {
            return Ok(true);
        }
        let known = self.get_options(engine, None, cancel)?;
        match names.find(|name| !known.contains(name)) {
            Some(unknown) if engine.llc.is_none() => Err(Error::usage(format!(
                "{} has no option `{unknown}`, which may belong to llc itself{}",
                engine.get_label(),
                format_suggestion(unknown, known.list_names())
            ))),
            unknown => Ok(unknown.is_none()),
        }
    }
}
