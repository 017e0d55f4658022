//! The results of the tuning search, listed as they are found.

use crate::cancel::Priority;
use crate::compile::WhatIf;
use crate::config::Action;
use crate::query::tune::text::{format_effect, format_label};
use crate::query::{self, Row, Tuning};
use crate::session::{Task, TaskQueue};
use crate::ui::component::KeyHint;
use crate::ui::model::{Command, Model, QueryTask};
use crate::ui::widgets::{Item, Menu, MenuContent};

pub struct TuneMenu {
    task: QueryTask<Tuning>,
}

impl TuneMenu {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { task: Task::new(tasks, "tuning") }
    }
}

impl MenuContent for TuneMenu {
    const ID: Action = Action::Tune;
    const KEY_HINTS: &[KeyHint] = &[(Action::Open, "make it the what-if")];

    fn handle_command(&mut self, command: &Command, _model: &mut Model) -> Option<Menu> {
        command.is_action(Self::ID).then(|| {
            Menu::new(
                "Trade-offs that nothing else beats",
                [Item::new("", "Compiling the baseline…")],
            )
        })
    }

    fn update(&mut self, menu: Option<&mut Menu>, model: &mut Model) -> Option<Menu> {
        let Some((menu, target)) = menu.zip(model.target.as_ref()) else {
            self.task.reset();
            return None;
        };
        let (send_partial, budget): (_, usize) =
            (self.task.create_partial_sender(), model.settings.config.limits.candidates.into());
        target.request(&mut self.task, (), Priority::Normal, move |compilation, function| {
            query::tune_function(compilation, function, budget, &|partial| {
                send_partial(&compilation.cancel, partial.clone());
            })
        });
        menu.update_items(match self.task.poll() {
            Some(Ok(tuning)) => create_items(&tuning, true),
            Some(Err(error)) => vec![Item::new("", error.to_string())],
            None => create_items(&*self.task.poll_partial()?, false),
        });
        None
    }
}

fn create_item(row: &Row) -> Item {
    let upstream: String = row
        .fix
        .upstream_changes
        .iter()
        .fold(String::new(), |text, change| format!("{text}; in {change}"));
    let chosen: WhatIf = row.what_if.clone();
    Item::new(format_label(row), format_effect(row) + &upstream).on_open(move |model| {
        model.edit_what_if(|what_if| what_if.clone_from(&chosen));
        let [list, undo]: [String; 2] =
            [Action::Rules, Action::Undo].map(|action| model.get_key(action));
        model.show_notice(format!(
            "this is now the what-if; {list} says how to take it home, {undo} undoes it"
        ));
    })
}

fn create_items(tuning: &Tuning, is_finished: bool) -> Vec<Item> {
    let mut items: Vec<Item> =
        [&tuning.baseline].into_iter().chain(&tuning.fixes).map(create_item).collect();
    if tuning.has_all_fixes && tuning.fixes.is_empty() {
        items.push(Item::new("", "No option or attribute that was tried does better."));
    }
    for (rows, title) in
        [(&tuning.patches, "Only with a changed LLVM:"), (&tuning.failures, "LLVM fails on:")]
    {
        items.extend((!rows.is_empty()).then(|| Item::new("", title)));
        items.extend(rows.iter().map(create_item));
    }
    items.extend(tuning.caveats.iter().map(|caveat| Item::new("", caveat.to_string())));
    let Tuning { compile_count: compiles, budget, .. }: &Tuning = tuning;
    let progress: String = if is_finished {
        format!(
            "{compiles} of {budget} compiles used. Nothing was run, so nothing is known of speed."
        )
    } else {
        format!("Searching: {compiles} of {budget} compiles…")
    };
    items.push(Item::new("", progress));
    items
}
