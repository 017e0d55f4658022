//! The function that every query is about.

use std::sync::Arc;

use crate::cancel::Priority;
use crate::compile::{Compilation, Error, LoadedModule, WhatIf};
use crate::session::Task;

/// A task that restarts when the target or its own key `K` changes.
pub type QueryTask<T, K = ()> = Task<(TargetKey, K), T>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TargetKey {
    pub revision: u64,
    /// LLVM crashes on other functions, so queries use the module without them.
    pub excludes_crashing_functions: bool,
}

#[derive(Clone)]
pub struct Target {
    pub key: TargetKey,
    pub module: Arc<LoadedModule>,
    pub function: Arc<str>,
    pub what_if: Arc<WhatIf>,
}

impl Target {
    /// Runs `query` in `task`, unless it has already run for this target and `key`. Returns whether
    /// it was started.
    pub fn request<K: PartialEq, T: Send + Sync + 'static, R: Into<Arc<T>>>(
        &self,
        task: &mut QueryTask<T, K>,
        key: K,
        priority: Priority,
        query: impl FnOnce(&Compilation, &str) -> Result<R, Error> + Send + 'static,
    ) -> bool {
        let target: Self = self.clone();
        task.request((self.key, key), priority, move |cancel| {
            let mut compilation: Compilation =
                Compilation::new(&target.module, &target.what_if, cancel)
                    .for_function(&target.function);
            if target.key.excludes_crashing_functions {
                compilation = compilation.without_crashing_functions(&target.function)?;
            }
            query(&compilation, &target.function)
        })
    }

    /// Runs `query` in `task` for a key press, replacing any earlier request.
    pub fn request_once<T: Send + Sync + 'static>(
        &self,
        task: &mut QueryTask<T>,
        query: impl FnOnce(&Compilation, &str) -> Result<T, Error> + Send + 'static,
    ) {
        task.reset();
        self.request(task, (), Priority::Interactive, query);
    }
}
