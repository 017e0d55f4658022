//! The result of why or blame, as a menu whose lines lead to their steps.

use std::sync::Arc;

use crate::code::WaitCounts;
use crate::config::Action;
use crate::query::report::JumpTarget;
use crate::query::{Explanation, get_wait_counts};
use crate::session::{Task, TaskQueue};
use crate::ui::component::KeyHint;
use crate::ui::model::{Command, Model, QueryTask};
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct WhyMenu {
    /// Gives the title too.
    task: QueryTask<(String, Explanation)>,
}

impl WhyMenu {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { task: Task::new(tasks, "asking") }
    }
}

impl MenuContent for WhyMenu {
    const ID: Action = Action::Why;
    const KEY_HINTS: &[KeyHint] = &[(Action::Open, "go there")];

    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu> {
        match command {
            Command::GoTo(JumpTarget::Value(value)) => {
                model.emit(Command::explain_value(value, None));
            }
            Command::Explain(query) => {
                let query = Arc::clone(query);
                model
                    .target
                    .as_ref()?
                    .request_once(&mut self.task, move |compilation, function| {
                        query(compilation, function)
                    });
            }
            _ => {}
        }
        None
    }

    fn update(&mut self, _menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        let result: Arc<(String, Explanation)> =
            self.task.poll()?.inspect_err(|error| model.show_notice(error.to_string())).ok()?;
        let counts: WaitCounts = get_wait_counts(model.session.module.as_ref()?, &model.function);
        Some(Menu::new(&result.0, create_items(&result.1, &counts)))
    }

    fn intercept_action(
        &mut self,
        action: Action,
        _menu: &mut Menu,
        _model: &Model,
    ) -> Option<Action> {
        Some(if action == Self::ID { Action::Open } else { action })
    }
}

fn create_items(explanation: &Explanation, counts: &WaitCounts) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::new();
    for answer in &explanation.answers {
        items.push(
            Item::new(answer.topic.to_string(), &answer.text).selecting(&answer.pass, answer.step),
        );
        for detail in &answer.details {
            items.push(
                Item::new(" ", &detail.text).selecting(&answer.pass, detail.step.or(answer.step)),
            );
        }
    }
    for event in &explanation.events {
        // The steps of instruction selection are numbered differently on screen.
        let step: String = event
            .step
            .filter(|_| event.pass.reads == event.pass.writes)
            .map_or_default(|step| format!(" step {}", step + 1));
        items.push(
            Item::new(format!("{}{step}", event.pass.id), counts.decode(&event.text))
                .selecting(&event.pass, event.step),
        );
    }
    for event in &explanation.mir_register_events {
        let text: String =
            format!("MIR's register of that number, which is another value: {}", event.text);
        items.push(Item::new(&event.pass.id, text).selecting(&event.pass, event.step));
    }
    items.extend(explanation.note.iter().map(|note| Item::new("", note)));
    items
}
