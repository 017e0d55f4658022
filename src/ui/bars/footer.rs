//! The last line: a prompt, the response to the last key, or hints for the most relevant keys.

use indexmap::IndexSet;

use crate::compile::LoadedModule;
use crate::config::{Action, Theme};
use crate::ui::component::{KeyHint, Overlay};
use crate::ui::model::{Model, Replay};
use crate::ui::text::{Lines, Styled, pack_rows};

pub fn format_footer(overlay: Option<&dyn Overlay>, model: &Model, width: u16) -> Lines {
    match (overlay.and_then(|overlay| overlay.format_footer(width, model)), &model.notice) {
        (Some(lines), _) => lines,
        (_, Some(notice)) => {
            Styled::new(format!(" {notice}"), model.settings.theme.warning).wrap(width, 1)
        }
        _ => vec![format_hints(overlay, model, usize::from(width).saturating_sub(1)).to_line()],
    }
}

/// Formats as many hints as fit in `width`, and always those for leaving.
fn format_hints(overlay: Option<&dyn Overlay>, model: &Model, width: usize) -> Styled {
    let theme: &Theme = &model.settings.theme;
    let (optional, required): (Vec<KeyHint>, Vec<KeyHint>) = match overlay {
        Some(overlay) => {
            let quits: bool = overlay.quits_on_cancel(model);
            (overlay.get_key_hints(), vec![(Action::Cancel, if quits { "quit" } else { "close" })])
        }
        None => (
            rank_actions(model).into_iter().map(Action::with_hint).collect(),
            [Action::Report, Action::Help, Action::Quit].map(Action::with_hint).into(),
        ),
    };
    let format_row = |hints: &[KeyHint], width: usize| -> Option<Styled> {
        let hints = hints.iter().filter_map(|(action, hint)| {
            let key: String = model.settings.config.keys.iter_keys(*action).next()?.to_string();
            Some(Styled::new(key, theme.key).append(format!(" {hint}"), theme.bar))
        });
        pack_rows(hints, width).into_iter().next()
    };
    let required: Styled = format_row(&required, width).unwrap_or_default();
    let remaining: usize = width.saturating_sub(required.width() + 2);
    let optional: Option<Styled> =
        format_row(&optional, remaining).filter(|row| row.width() <= remaining);
    Styled::plain(" ")
        .concat(&optional.map_or_default(|row| row.append("  ", theme.bar)))
        .concat(&required)
}

/// Returns the actions that apply to the selection, most relevant first.
fn rank_actions(model: &Model) -> IndexSet<Action> {
    use Action as A;
    let replay: Option<&Replay> = model.replay.get();
    let module: Option<&LoadedModule> = model.session.module.as_deref();
    let is_decision: bool = model
        .get_stepping_replay()
        .is_some_and(|replay| replay.get_current_step().decision.is_some());
    let urgent: [(bool, Action); 5] = [
        (model.session.stale_reason.is_some(), A::Edit),
        (model.tasks.get_progress().is_some_and(|(_, age)| age.as_secs() > 1), A::Cancel),
        (model.is_zoomed, A::Zoom),
        (model.cursor.actions.contains(&A::Why), A::Why),
        (model.previous_module.is_some(), A::CompareWithLastSave),
    ];
    let contextual: [(bool, Action); 19] = [
        (module.is_some_and(|module| module.provenance.run_lines.len() > 1), A::NextRunLine),
        (model.selected_value.is_some(), A::Why),
        (replay.is_some_and(|replay| !replay.warnings.is_empty()), A::NextWarning),
        (true, A::StepInto),
        (model.shows_diff, A::NextPass),
        (model.shows_diff, A::PreviousPass),
        (
            model.shows_diff && model.passes.selected.as_ref().is_some_and(|pass| pass.is_optional),
            A::SkipPass,
        ),
        (model.shows_diff, A::AllPasses),
        (!model.shows_diff, A::StepOver),
        (!model.shows_diff, A::StepBack),
        (
            model
                .get_stepping_replay()
                .is_some_and(|replay| replay.last_decision > Some(replay.step)),
            A::NextDecision,
        ),
        (replay.is_none_or(|replay| replay.step == replay.get_last_step()), A::NextPass),
        (model.what_ifs.is_active(), A::Undo),
        (is_decision, A::Flip),
        (is_decision || model.cursor.terms.is_some(), A::Explain),
        (model.breakpoints.iter_enabled().next().is_some(), A::RunForwards),
        (module.is_some_and(|module| module.functions.len() > 1), A::PickFunction),
        (true, A::NextPane),
        (replay.is_some_and(|replay| !replay.refusals.is_empty()), A::OnlyRefusals),
    ];
    let pane_actions = model.cursor.actions.iter().map(|action| (true, *action));
    (urgent.into_iter().chain(pane_actions).chain(contextual))
        .filter_map(|(applies, action)| applies.then_some(action))
        .chain([A::NextPass, A::NextEdit, A::Peak, A::Run, A::Details, A::StepOut, A::WholeDiff])
        .chain([A::Why, A::ToggleBreakpoint, A::Rules, A::Search, A::Palette])
        .collect()
}
