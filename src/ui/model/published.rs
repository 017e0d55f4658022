//! A result that one component computes and others read.

use crate::compile::Error;

/// An outdated result stays visible until its replacement is published.
pub struct Published<T> {
    pub result: Option<Result<T, Error>>,
    /// Changes whenever `result` is replaced, for use in task keys.
    pub revision: u64,
    /// Whether `result` belongs to the current selection, and was not cancelled.
    pub is_current: bool,
}

impl<T> Default for Published<T> {
    fn default() -> Self {
        Self { result: None, revision: 0, is_current: false }
    }
}

impl<T> Published<T> {
    pub fn publish(&mut self, result: Result<T, Error>) {
        let is_current: bool = !matches!(result, Err(Error::Cancelled));
        *self = Self { result: Some(result), revision: self.revision + 1, is_current };
    }

    pub fn clear(&mut self) {
        *self = Self { revision: self.revision + 1, ..Self::default() };
    }

    pub fn get(&self) -> Option<&T> {
        self.result.as_ref()?.as_ref().ok()
    }

    pub fn get_current(&self) -> Option<&T> {
        self.get().filter(|_| self.is_current)
    }

    pub fn get_error(&self) -> Option<&Error> {
        self.result.as_ref()?.as_ref().err()
    }
}
