//! The menu of built-in examples. It is open whenever there is nothing else to show.

use crate::config::Action;
use crate::input::EXAMPLES;
use crate::ui::model::{Command, Model};
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct ExamplesMenu;

impl MenuContent for ExamplesMenu {
    const ID: Action = Action::PickExample;

    fn handle_command(&mut self, command: &Command, _model: &mut Model) -> Option<Menu> {
        command.is_action(Self::ID).then(create_menu)
    }

    fn update(&mut self, _menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        (!model.session.has_input && model.overlay.is_none()).then(create_menu)
    }
}

fn create_menu() -> Menu {
    let items = EXAMPLES.iter().map(|example| {
        Item::new(example.name, example.question())
            .on_open(move |model| model.open_example(example))
    });
    Menu::new("Examples", items)
}
