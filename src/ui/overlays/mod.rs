//! The registry of overlays. A new overlay is a directory here and a line below.

mod breakpoints;
mod compare;
mod examples;
mod explanation;
mod functions;
mod help;
mod messages;
mod palette;
mod prompt;
mod report;
mod rules;
mod run;
mod themes;
mod tune;
mod why;

use indexmap::IndexMap;

use super::component::Overlay;
use super::widgets::MenuOverlay;
use crate::config::Action;
use crate::session::TaskQueue;

/// Each overlay is keyed by the id that it stores in `Model::overlay` when it opens.
pub fn create_overlays(tasks: &TaskQueue) -> IndexMap<Action, Box<dyn Overlay>> {
    IndexMap::from([
        MenuOverlay::create(breakpoints::BreakpointsMenu::new(tasks)),
        MenuOverlay::create(examples::ExamplesMenu),
        MenuOverlay::create(functions::FunctionsMenu::new(tasks)),
        MenuOverlay::create(palette::PaletteMenu),
        MenuOverlay::create(report::ReportMenu::new(tasks)),
        MenuOverlay::create(rules::RulesMenu::new(tasks)),
        MenuOverlay::create(themes::ThemesMenu),
        MenuOverlay::create(tune::TuneMenu::new(tasks)),
        MenuOverlay::create(why::WhyMenu::new(tasks)),
        explanation::create_page().register(),
        help::create_page().register(),
        messages::create_page().register(),
        (compare::ID, Box::new(compare::CompareOverlay::new(tasks))),
        (prompt::ID, Box::new(prompt::PromptOverlay::default())),
        (run::ID, Box::new(run::RunOverlay::new(tasks))),
    ])
}
