//! Messages between components, and from them to the owner of the terminal.

use std::path::PathBuf;
use std::sync::Arc;

use crate::compile::{Compilation, Error};
use crate::config::Action;
use crate::query::report::JumpTarget;
use crate::query::why::{ValueExplanation, explain_typed_value};
use crate::query::{Explanation, NameLocation};

/// Computes a title and an explanation for a function.
type ExplanationQuery =
    Arc<dyn Fn(&Compilation, &str) -> Result<(String, Explanation), Error> + Send + Sync>;

/// Broadcast to every component.
pub enum Command {
    /// Broadcast only if the focused pane does not handle it.
    Perform(Action),
    GoTo(JumpTarget),
    /// Lists the VGPRs that are live at this row of the code.
    ShowVgprsAt(usize),
    Explain(ExplanationQuery),
    Search(String),
    /// Holds the other side, as `Request::against` takes it.
    Compare(String),
    SetArguments(String),
    FilesSaved(Vec<PathBuf>),
    EditorClosed,
    /// The newly loaded input is invalid.
    RejectInput(Error),
    /// Sent before the user's cancellation of all pending tasks takes effect.
    Stop,
}

impl Command {
    pub fn is_action(&self, action: Action) -> bool {
        matches!(self, Self::Perform(performed) if *performed == action)
    }

    /// `value` is numbered as in the line of `sighted`, or else as in the input file.
    pub fn explain_value(value: &str, sighted: Option<NameLocation>) -> Self {
        let typed: String = value.to_owned();
        Self::Explain(Arc::new(move |compilation, function| {
            let result: ValueExplanation =
                explain_typed_value(compilation, function, &typed, sighted.as_ref())?;
            Ok((format!("Why {}", result.value), Explanation::from(&result)))
        }))
    }
}

/// An operation that needs the terminal.
pub enum Effect {
    Quit,
    Fail(Error),
    Suspend,
    Copy(String),
    Edit { path: PathBuf, line: Option<usize> },
}
