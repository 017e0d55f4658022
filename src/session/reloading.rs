//! The loaded input, which survives saves that make the file invalid.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::queue::TaskQueue;
use super::task::Task;
use super::watch::Watcher;
use crate::cancel::Priority;
use crate::compile::{Driver, Error, LoadedModule, Mode, Provenance, Request, open_module};
use crate::input::Example;

type SaveHandler = Arc<dyn Fn(Vec<PathBuf>) + Send + Sync>;

pub struct Session {
    pub driver: Driver,
    /// Its source is meaningless unless `has_input`.
    pub request: Request,
    pub has_input: bool,
    pub example: Option<&'static Example>,
    pub module: Option<Arc<LoadedModule>>,
    pub load_task: Task<(), LoadedModule>,
    /// Why `module` is older than the file.
    pub stale_reason: Option<Error>,
    /// The last module that LLVM accepted.
    last_valid_module: Option<Arc<LoadedModule>>,
    /// The RUN line last switched to. If LLVM rejected it, the next switch skips it.
    last_run_line: Option<usize>,
    /// `None` disables watching.
    save_handler: Option<SaveHandler>,
    watched_paths: Vec<PathBuf>,
    watcher: Option<Watcher>,
}

/// The consequence of a failed load.
pub enum Rejection {
    /// There is no earlier module to fall back to.
    Fatal(Error),
    /// A switch of mode or RUN line failed, and the request was reverted.
    Reverted(Error),
    Stale,
}

impl Session {
    pub fn new(request: Request, has_input: bool, tasks: &TaskQueue) -> Self {
        Self {
            driver: Driver::default(),
            request,
            has_input,
            example: None,
            module: None,
            load_task: Task::new(tasks, "loading"),
            stale_reason: None,
            last_valid_module: None,
            last_run_line: None,
            save_handler: None,
            watched_paths: Vec::new(),
            watcher: None,
        }
    }

    pub fn get_input_path(&self) -> Option<&Path> {
        self.request.source.path().filter(|_| self.has_input)
    }

    /// Makes `example` the input, without loading it.
    pub fn select_example(&mut self, example: &'static Example) {
        if self.has_input {
            (self.request.mode, self.request.pass, self.request.run_line) = (None, None, None);
        }
        (self.request.source, self.example, self.has_input) =
            (example.source(), Some(example), true);
        (self.module, self.last_valid_module) = (None, None);
        (self.stale_reason, self.last_run_line) = (None, None);
    }

    /// Requests the other mode, on `pass`. Returns false if no module is loaded.
    pub fn switch_mode(&mut self, pass: Option<String>) -> bool {
        let Some(module) = &self.module else { return false };
        self.request.mode = Some(match self.request.mode.unwrap_or(module.mode) {
            Mode::Pipeline => Mode::Isolated,
            Mode::Isolated => Mode::Pipeline,
        });
        self.request.pass = pass;
        true
    }

    /// Requests the next RUN line, wrapping around. Returns false if there is no other.
    pub fn switch_run_line(&mut self) -> bool {
        let Some(module) = &self.module else { return false };
        let Provenance { run_line, run_lines, .. }: &Provenance = &module.provenance;
        let current: Option<usize> = run_line.as_ref().map(|line| line.number);
        let last: Option<usize> = self.last_run_line.or(current);
        let mut others = run_lines.iter().copied().filter(|&number| Some(number) != current);
        let Some(next) = others.clone().find(|&number| Some(number) > last).or(others.next())
        else {
            return false;
        };
        (self.request.mode, self.request.pass) = (None, None);
        (self.request.run_line, self.last_run_line) = (Some(next), Some(next));
        true
    }

    pub fn start_load(&mut self) {
        self.driver.evict_failures();
        let (driver, request): (Driver, Request) = (self.driver.clone(), self.request.clone());
        self.load_task.reset();
        self.load_task.request((), Priority::Interactive, move |cancel| {
            open_module(&driver, &request, cancel)
        });
    }

    /// LLVM's first result on a new module shows whether the file is valid. Returns the error to
    /// pass to [`Self::reject`] if it is not.
    pub fn validate<T>(&mut self, result: &Result<T, Error>) -> Result<(), Error> {
        if self.module.as_ref().map(Arc::as_ptr) != self.last_valid_module.as_ref().map(Arc::as_ptr)
        {
            if let Err(error @ Error::Input { .. }) = result {
                return Err(error.clone());
            }
            (self.last_valid_module, self.stale_reason) = (self.module.clone(), None);
        }
        Ok(())
    }

    /// Falls back to the last valid module.
    pub fn reject(&mut self, error: Error) -> Rejection {
        self.module = self.last_valid_module.clone();
        match &self.module {
            None if self.example.is_none() => Rejection::Fatal(error),
            Some(valid) if valid.request.run_line != self.request.run_line => {
                (self.request.run_line, self.request.mode) =
                    (valid.request.run_line, valid.request.mode);
                Rejection::Reverted(error)
            }
            Some(valid) if self.request.mode.is_some_and(|mode| mode != valid.mode) => {
                self.request.mode = Some(valid.mode);
                Rejection::Reverted(error)
            }
            _ => {
                self.stale_reason = Some(error);
                Rejection::Stale
            }
        }
    }

    /// Returns the files whose change requires a reload.
    pub fn list_input_paths(&self) -> Vec<PathBuf> {
        match &self.module {
            Some(module) => module.list_watched_paths(),
            None if self.has_input => self.driver.list_input_files(&self.request),
            None => Vec::new(),
        }
    }

    /// Enables watching. `handler` receives the saved paths, on another thread.
    pub fn set_save_handler(&mut self, handler: impl Fn(Vec<PathBuf>) + Send + Sync + 'static) {
        self.save_handler = Some(Arc::new(handler));
    }

    /// Watches the input and `extra_paths`, if watching is enabled.
    pub fn watch_paths(&mut self, extra_paths: Vec<PathBuf>) -> Result<(), Error> {
        let paths: Vec<PathBuf> = [self.list_input_paths(), extra_paths].concat();
        let Some(handler) = self.save_handler.clone().filter(|_| paths != self.watched_paths)
        else {
            return Ok(());
        };
        self.watched_paths = paths;
        let watcher: Result<Watcher, Error> =
            Watcher::new(&self.watched_paths, move |saved| handler(saved));
        self.watcher = None;
        watcher.map(|watcher| self.watcher = Some(watcher))
    }

    /// Whether a save of the input would be detected.
    pub fn is_watching(&self) -> bool {
        self.watcher
            .as_ref()
            .zip(self.get_input_path())
            .is_some_and(|(watcher, path)| watcher.is_watching(path))
    }
}
