//! The menu of breakpoints. It also checks that their names occur in the function.

use crate::cancel::Priority;
use crate::config::Action;
use crate::session::{Task, TaskQueue};
use crate::ui::component::KeyHint;
use crate::ui::model::{Command, Model, QueryTask};
use crate::ui::navigation::Breakpoint;
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct BreakpointsMenu {
    name_check: QueryTask<Vec<(Breakpoint, String)>, Vec<Breakpoint>>,
}

impl BreakpointsMenu {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { name_check: Task::new(tasks, "breakpoints") }
    }
}

impl MenuContent for BreakpointsMenu {
    const ID: Action = Action::ListBreakpoints;
    const KEY_HINTS: &[KeyHint] =
        &[(Action::Open, "on/off"), (Action::Delete, "removes"), (Action::AddBreakpoint, "add")];
    const STAYS_OPEN: bool = true;

    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu> {
        if command.is_action(Action::ToggleBreakpoint) {
            match model.get_value_at_cursor() {
                Some(value) => model.toggle_breakpoint(Breakpoint::Value(value)),
                None => model.show_notice(format!(
                    "no value here; {} types a breakpoint",
                    model.get_key(Action::AddBreakpoint)
                )),
            }
        }
        command.is_action(Self::ID).then(|| Menu::new("Breakpoints", []))
    }

    fn update(&mut self, menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        let breakpoints: Vec<Breakpoint> =
            model.breakpoints.all.iter().map(|(breakpoint, _)| breakpoint.clone()).collect();
        if let Some(target) = model.target.as_ref().filter(|_| !breakpoints.is_empty()) {
            target.request(
                &mut self.name_check,
                breakpoints.clone(),
                Priority::Background,
                |compilation, function| {
                    let mut unresolved: Vec<(Breakpoint, String)> = Vec::new();
                    for breakpoint in breakpoints {
                        unresolved.extend(
                            breakpoint
                                .check_name(compilation, function)?
                                .map(|warning| (breakpoint, warning)),
                        );
                    }
                    Ok(unresolved)
                },
            );
        }
        if let Some(result) = self.name_check.poll() {
            model.breakpoints.unresolved = result.map_or_default(|unresolved| unresolved.to_vec());
        }
        let items =
            model.breakpoints.all.iter().enumerate().map(|(index, (breakpoint, is_enabled))| {
                Item::new(format!("[{}] {breakpoint}", if *is_enabled { 'x' } else { ' ' }), "")
                    .on_open(move |model| model.breakpoints.all[index].1 ^= true)
                    .on_delete(move |model| drop(model.breakpoints.all.remove(index)))
            });
        menu?.set_items(items.chain([Item::new("Add one", "").performing(Action::AddBreakpoint)]));
        None
    }
}
