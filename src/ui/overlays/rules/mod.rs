//! The menu of rules and active what-ifs. It also handles undo, and finds stale flips.

use std::rc::Rc;
use std::sync::Arc;

use crate::cancel::Priority;
use crate::compile::{LoadedModule, WhatIf};
use crate::config::Action;
use crate::llvm::Pass;
use crate::query::fix::text::{format_for_llc, format_for_source};
use crate::query::{self, Fix};
use crate::session::{Task, TaskQueue};
use crate::steppers::{Rule, rules};
use crate::trace::DecisionId;
use crate::ui::component::KeyHint;
use crate::ui::model::{Command, Model, QueryTask, Target};
use crate::ui::widgets::{Item, Menu, MenuContent};

/// The ways to apply the what-if outside gfxstep, and notes on what LLVM ignores in it.
type Export = (Vec<String>, Vec<String>);

pub struct RulesMenu {
    export_task: QueryTask<Export>,
    stale_flips: QueryTask<Vec<DecisionId>>,
    export: Arc<Export>,
}

impl RulesMenu {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            export_task: Task::new(tasks, "what-if"),
            stale_flips: Task::new(tasks, "flips"),
            export: Arc::default(),
        }
    }

    fn update_tasks(&mut self, target: &Target, model: &mut Model) {
        let is_started: bool = model.what_ifs.is_active()
            && target.request(
                &mut self.export_task,
                (),
                Priority::Normal,
                |compilation, function| {
                    let remedy: Fix = Fix::export(compilation, function)?;
                    let for_llc: Vec<String> = if remedy.needs_changed_llvm() {
                        Vec::new()
                    } else {
                        format_for_llc(&remedy)
                    };
                    Ok((
                        [format_for_source(&remedy), for_llc].concat(),
                        query::find_ignored_attributes(compilation)
                            .iter()
                            .map(ToString::to_string)
                            .collect(),
                    ))
                },
            );
        if is_started || !model.what_ifs.is_active() {
            (self.export, model.what_ifs.notes) = Default::default();
        }
        if let Some(Ok(export)) = self.export_task.poll() {
            model.notice = export.1.first().cloned().or(model.notice.take());
            (model.what_ifs.notes, self.export) = (export.1.clone(), export);
        }
        if target.what_if.flips.is_empty() {
            return model.what_ifs.stale_flips.clear();
        }
        target.request(&mut self.stale_flips, (), Priority::Background, |compilation, _| {
            query::find_stale_flips(compilation)
        });
        if let Some(Ok(flips)) = self.stale_flips.poll() {
            model.what_ifs.stale_flips = flips.to_vec();
        }
    }

    /// Returns the items, and the index of the first attribute or option.
    fn create_items(&self, model: &Model) -> (Vec<Item>, Option<usize>) {
        let what_if: &WhatIf = &model.what_ifs.current;
        let release: u32 = model.session.module.as_ref().map_or(u32::MAX, |module| module.release);
        let mut items: Vec<Item> =
            rules().map(|rule| create_rule_item(rule, what_if, release)).collect();
        for id in what_if.flips.clone() {
            let label: &str =
                if model.what_ifs.stale_flips.contains(&id) { "stale flip" } else { "flipped" };
            items.push(make_removable(Item::new(label, id.as_str()), move |what_if| {
                what_if.toggle_flip(&id);
            }));
        }
        for pass in what_if.skipped.clone() {
            items.push(make_removable(Item::new("turned off", &pass), move |what_if| {
                what_if.toggle_skip(&pass);
            }));
        }
        let first_setting: usize = items.len();
        for (attribute, value) in what_if.attributes.clone() {
            let scope: String = attribute
                .function
                .as_ref()
                .map_or("every function".to_owned(), |name| format!("@{name}"));
            let item: Item =
                Item::new("attribute", format!("{}={value}, on {scope}", attribute.name));
            items.push(make_removable(item, move |what_if| {
                drop(what_if.attributes.remove(&attribute));
            }));
        }
        for option in what_if.options.clone() {
            items.push(make_removable(Item::new("option", &option), move |what_if| {
                _ = what_if.options.remove(&option);
            }));
        }
        let first_setting: Option<usize> = (first_setting < items.len()).then_some(first_setting);
        items.extend(self.export.0.iter().map(|text| Item::new("to take it home", text)));
        items.push(Item::new("Set an attribute", "").performing(Action::SetAttribute));
        (items, first_setting)
    }
}

/// Makes both opening and deleting `item` apply `remove` to the what-if.
fn make_removable(item: Item, remove: impl Fn(&mut WhatIf) + 'static) -> Item {
    let remove = Rc::new(remove);
    let handler = move |model: &mut Model| model.edit_what_if(&*remove);
    item.on_open(handler.clone()).on_delete(handler)
}

fn create_rule_item(rule: &'static Rule, what_if: &WhatIf, release: u32) -> Item {
    let default: &str = rule.default_for(release);
    let current: &str = what_if.rules.get(rule.name).copied().unwrap_or(default);
    let values: Vec<String> = rule
        .values
        .iter()
        .map(|&value| if value == current { format!("[{value}]") } else { value.to_owned() })
        .collect();
    let note: String =
        if current == default { String::new() } else { format!(" (this LLVM: {default})") };
    let next: &str =
        rule.values.iter().skip_while(|value| **value != current).nth(1).unwrap_or(&rule.values[0]);
    let create_setter = |value: &'static str| {
        move |model: &mut Model| {
            model.edit_what_if(|what_if| {
                if value == default {
                    what_if.rules.remove(rule.name)
                } else {
                    what_if.rules.insert(rule.name, value)
                };
            });
        }
    };
    Item::new(
        format!("{} {}{note}", rule.name, values.join(" ")),
        format!("{} {}", rule.about, rule.upstream),
    )
    .on_open(create_setter(next))
    .on_delete(create_setter(default))
}

/// Returns the index of the selected pass's first rule. A rule's name starts with its pass's alias.
fn find_first_rule(module: &LoadedModule, selected: &Pass) -> Option<usize> {
    rules().position(|rule| {
        rule.name
            .split('.')
            .next()
            .and_then(|alias| module.find_pass(alias).ok())
            .is_some_and(|pass| pass.name == selected.name)
    })
}

impl MenuContent for RulesMenu {
    const ID: Action = Action::Rules;
    const KEY_HINTS: &[KeyHint] = &[(Action::Open, "switch"), (Action::Delete, "reset")];
    const STAYS_OPEN: bool = true;

    fn handle_command(&mut self, command: &Command, model: &mut Model) -> Option<Menu> {
        match command {
            Command::Perform(Action::Undo) => model.undo_what_if(),
            Command::Perform(Action::ClearWhatIf) => {
                model.edit_what_if(|what_if| *what_if = WhatIf::default());
            }
            _ => {}
        }
        let (items, first_setting): (Vec<Item>, Option<usize>) =
            command.is_action(Self::ID).then(|| self.create_items(model))?;
        let mut menu: Menu = Menu::new("Rules and what-ifs", items);
        // Attributes and options come after the rules, which fill a small screen.
        let row: Option<usize> = first_setting.or_else(|| {
            find_first_rule(model.session.module.as_ref()?, model.passes.selected.as_ref()?)
        });
        menu.scroll.move_to(row.unwrap_or(0));
        menu.scroll.top = first_setting.unwrap_or(0);
        Some(menu)
    }

    fn update(&mut self, menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        if let Some(target) = model.target.clone() {
            self.update_tasks(&target, model);
        }
        menu?.set_items(self.create_items(model).0);
        None
    }
}
