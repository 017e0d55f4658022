//! The user's breakpoints.

use crate::ui::navigation::Breakpoint;

#[derive(Default)]
pub struct Breakpoints {
    /// Each with whether it is enabled.
    pub all: Vec<(Breakpoint, bool)>,
    /// Those whose name does not occur in the function, each with its warning.
    pub unresolved: Vec<(Breakpoint, String)>,
}

impl Breakpoints {
    pub fn iter_enabled(&self) -> impl Iterator<Item = &Breakpoint> {
        self.all.iter().filter(|(_, is_enabled)| *is_enabled).map(|(breakpoint, _)| breakpoint)
    }

    /// Returns whether `breakpoint` was set.
    pub fn remove(&mut self, breakpoint: &Breakpoint) -> bool {
        self.all.extract_if(.., |(other, _)| other == breakpoint).count() > 0
    }

    pub fn iter_warnings(&self) -> impl Iterator<Item = &String> {
        self.unresolved
            .iter()
            .filter(|(breakpoint, _)| self.iter_enabled().any(|enabled| enabled == breakpoint))
            .map(|(_, warning)| warning)
    }
}
