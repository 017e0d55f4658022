//! The palette: every action, function and pass, filtered by typing.

use crate::config::Action;
use crate::ui::model::{Command, Model};
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct PaletteMenu;

impl MenuContent for PaletteMenu {
    const ID: Action = Action::Palette;

    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu> {
        let actions = Action::iter_all().map(|action| {
            let key: String = model
                .settings
                .config
                .keys
                .iter_keys(action)
                .next()
                .map_or_default(|key| key.to_string());
            Item::new(action.get_description(), key).performing(action)
        });
        let functions = model
            .session
            .module
            .iter()
            .flat_map(|module| &module.functions)
            .map(|name| Item::for_function(name));
        let passes = (model.session.module.iter().flat_map(|module| module.get_passes()))
            .map(|pass| Item::new(&pass.id, &pass.title).selecting(pass, None));
        let items = actions.chain(functions).chain(passes);
        command
            .is_action(Self::ID)
            .then(|| Menu::new("Commands, functions and passes", items).with_filter())
    }
}
