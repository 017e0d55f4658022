//! The registry of panes. A new pane is a directory here, a line below, and its `Show…` action.

mod assembly;
mod code;
mod graph;
mod live;
mod passes;
mod source;
mod state;
mod steps;

use super::component::{PaneEntry, Region};
use crate::config::Action;
use crate::session::TaskQueue;

/// The order is that of the tabs, of focus cycling, and of updates: a pane that follows another's
/// cursor comes after it.
pub fn create_panes(tasks: &TaskQueue) -> Vec<PaneEntry> {
    vec![
        PaneEntry::new(Action::ShowPasses, Region::SideTop, passes::PassesPane::new(tasks)),
        PaneEntry::new(Action::ShowCode, Region::Left, code::CodePane::new(tasks)),
        PaneEntry::new(Action::ShowAssembly, Region::Right, assembly::AssemblyPane::new(tasks)),
        PaneEntry::new(Action::ShowSteps, Region::BottomLeft, steps::StepsPane::new(tasks)),
        PaneEntry::new(Action::ShowState, Region::BottomRight, state::StatePane::default()),
        PaneEntry::new(Action::ShowGraph, Region::SideBottom, graph::GraphPane::default()),
        PaneEntry::new(Action::ShowLive, Region::BottomRight, live::LivePane::new()),
        PaneEntry::new(Action::ShowSource, Region::AboveLeft, source::SourcePane::new(tasks)),
    ]
}
