//! The menu of built-in themes.

use crate::config::{Action, Theme};
use crate::ui::model::{Command, Model};
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct ThemesMenu;

impl MenuContent for ThemesMenu {
    const ID: Action = Action::PickTheme;

    fn handle_command(&mut self, command: &Command, _model: &mut Model) -> Option<Menu> {
        let create_item = |name: &'static str| {
            Item::new(name, "").on_open(move |model| model.settings.choose_theme(name))
        };
        command
            .is_action(Self::ID)
            .then(|| Menu::new("Themes", Theme::built_in_names().map(create_item)))
    }
}
