//! The menu of functions, with the resource usage of each.

use std::sync::Arc;

use crate::cancel::Priority;
use crate::code::asm::{self, Resources};
use crate::compile::{Compilation, Error};
use crate::config::Action;
use crate::session::{Task, TaskQueue};
use crate::ui::component::KeyHint;
use crate::ui::model::{Command, Model, Target};
use crate::ui::widgets::{Item, Menu, MenuContent, format_figure};

pub struct FunctionsMenu {
    /// Keyed by the target's revision.
    task: Task<u64, asm::File>,
    assembly: Option<Result<Arc<asm::File>, Error>>,
    /// The index of the figure that the list is sorted by.
    sort_column: Option<usize>,
}

impl FunctionsMenu {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { task: Task::new(tasks, "figures"), assembly: None, sort_column: None }
    }

    fn create_items(&self, model: &Model) -> Vec<Item> {
        let names: &[String] =
            model.session.module.as_ref().map_or(&[], |module| &module.functions);
        let mut items: Vec<Item> = names.iter().map(|name| Item::for_function(name)).collect();
        match &self.assembly {
            Some(Ok(assembly)) => {
                let rows: Vec<Option<&Resources>> =
                    names.iter().map(|name| Some(&assembly.function(name)?.resources)).collect();
                let widths: Vec<usize> = measure_columns(&rows);
                for (item, resources) in items.iter_mut().zip(rows) {
                    item.detail = resources.map_or_else(
                        || "no code: inlined or removed".to_owned(),
                        |resources| format_columns(resources, &widths),
                    );
                    item.is_tabular = resources.is_some();
                    item.sort_key = resources
                        .zip(self.sort_column)
                        .and_then(|(resources, column)| get_sort_key(resources, column));
                }
            }
            Some(Err(error)) => items.push(Item::new("", format!("No figures: {error}"))),
            None => {}
        }
        items
    }
}

/// Returns the width of each figure's column. That of a rare figure is 0 if every row has 0.
fn measure_columns(rows: &[Option<&Resources>]) -> Vec<usize> {
    let mut widths: Vec<usize> = vec![0; Resources::default().figures().len()];
    for (column, (name, figure)) in
        rows.iter().flatten().flat_map(|resources| resources.figures().into_iter().enumerate())
    {
        if figure != Some(0) || !Resources::RARE.contains(&name) {
            widths[column] = widths[column].max(format_figure(figure).len());
        }
    }
    widths
}

fn format_columns(resources: &Resources, widths: &[usize]) -> String {
    let cells = resources.figures().into_iter().zip(widths).filter(|(_, width)| **width > 0);
    cells
        .map(|((name, figure), width)| format!("{name} {:>width$}", format_figure(figure)))
        .collect::<Vec<String>>()
        .join("  ")
}

/// The worst come first. Only for occupancy is a lower figure worse.
fn get_sort_key(resources: &Resources, column: usize) -> Option<u32> {
    let (name, figure): (&str, Option<u32>) = resources.figures()[column];
    Some(if name == "occupancy" { u32::MAX - figure? } else { figure? })
}

impl MenuContent for FunctionsMenu {
    const ID: Action = Action::PickFunction;
    const KEY_HINTS: &[KeyHint] = &[(Action::Open, "open"), (Action::NextPane, "sort")];

    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu> {
        command.is_action(Self::ID).then(|| {
            (self.assembly, self.sort_column) = (None, None);
            let mut menu: Menu = Menu::new("Functions", self.create_items(model)).with_filter();
            let mut names = model.session.module.iter().flat_map(|module| &module.functions);
            menu.scroll.move_to(names.position(|name| *name == model.function).unwrap_or(0));
            menu
        })
    }

    fn update(&mut self, menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        let Some((menu, Target { key, module, what_if, .. })) = menu.zip(model.target.clone())
        else {
            self.task.reset();
            return None;
        };
        self.task.request(key.revision, Priority::Interactive, move |cancel| {
            Ok(Compilation::new(&module, &what_if, cancel).compile_to_assembly()?.get_assembly())
        });
        self.assembly = Some(self.task.poll()?);
        menu.set_items(self.create_items(model));
        None
    }

    /// Sorts by the next figure, and after the last one in the file's order.
    fn intercept_action(
        &mut self,
        action: Action,
        menu: &mut Menu,
        model: &Model,
    ) -> Option<Action> {
        if action != Action::NextPane {
            return Some(action);
        }
        let next: usize = self.sort_column.map_or(0, |column| column + 1);
        let name: Option<&str> = Resources::default().figures().get(next).map(|(name, _)| *name);
        self.sort_column = name.map(|_| next);
        menu.title =
            name.map_or_else(|| "Functions".to_owned(), |name| format!("Functions, by {name}"));
        menu.set_items(self.create_items(model));
        Some(Action::Top)
    }
}
