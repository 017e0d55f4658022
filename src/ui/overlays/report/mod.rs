//! The report, as a menu whose lines lead to their locations.

use crate::config::Action;
use crate::query::report::text::{Line, format_finding, format_lines};
use crate::query::report::{Report, compute_reports};
use crate::session::{Task, TaskQueue};
use crate::ui::component::KeyHint;
use crate::ui::model::{Command, Model, QueryTask};
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct ReportMenu {
    task: QueryTask<Option<Report>>,
}

impl ReportMenu {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { task: Task::new(tasks, "report") }
    }
}

fn create_item(Line { heading, count, text, target }: Line) -> Item {
    let item: Item = Item::new(format!("{heading:1}"), count + &text);
    let Some(location) = target else { return item };
    item.on_open(move |model| model.emit(Command::GoTo(location.clone())))
}

impl MenuContent for ReportMenu {
    const ID: Action = Action::Report;
    const KEY_HINTS: &[KeyHint] = &[(Action::Open, "go there")];

    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu> {
        model.target.as_ref().filter(|_| command.is_action(Self::ID))?.request_once(
            &mut self.task,
            |compilation, function| {
                compilation.get_function_assembly(function)?;
                Ok(compute_reports(compilation, &[function])?.0.pop())
            },
        );
        None
    }

    fn update(&mut self, _menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        let report = self
            .task
            .poll()?
            .inspect_err(|error| model.show_notice(format!("no report: {error}")))
            .ok()?;
        let report: &Report = Option::as_ref(&report)?;
        let finding: Line = Line { heading: "finding", ..format_finding(report) };
        Some(Menu::new(
            "Report",
            [finding].into_iter().chain(format_lines(report)).map(create_item),
        ))
    }

    fn intercept_action(
        &mut self,
        action: Action,
        _menu: &mut Menu,
        _model: &Model,
    ) -> Option<Action> {
        Some(if action == Self::ID { Action::Cancel } else { action })
    }
}
