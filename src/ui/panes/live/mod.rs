//! The live pane: what the registers hold at the selected line of the code or the assembly.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::analysis::Kind;
use crate::config::{Action, Theme};
use crate::query::registers::{LiveValue, find_live_values, format_source_line};
use crate::trace::counted;
use crate::ui::component::{Component, LayoutHints, Pane};
use crate::ui::model::{Command, CursorInfo, Listing, ListingKind, Model, PressureColumn};
use crate::ui::text::draw::{draw_message, draw_rows, style_if};
use crate::ui::text::{Lines, Scroll, Styled};

/// Names are aligned up to this width.
const MAX_NAME_WIDTH: usize = 30;

pub struct LivePane {
    /// The register kind that is listed here and counted beside the listings. `None` hides the counts.
    kind: Option<Kind>,
    values: Vec<LiveValue>,
    /// The pressure, MIR line and register kind that `values` belongs to.
    location: Option<(Arc<PressureColumn>, usize, Kind)>,
    scroll: Scroll,
}

impl LivePane {
    pub fn new() -> Self {
        Self {
            kind: Some(Kind::Vgpr),
            values: Vec::new(),
            location: None,
            scroll: Scroll::default(),
        }
    }

    /// Cycles through VGPRs, SGPRs, AGPRs if there are any, and none.
    fn select_next_kind(&mut self, model: &mut Model) {
        let has_agprs: bool = [&model.listings.code.pressure, &model.listings.assembly.pressure]
            .into_iter()
            .flatten()
            .any(|column| column.peaks[Kind::Agpr] > 0);
        self.kind = match self.kind {
            None => Some(Kind::Vgpr),
            Some(Kind::Vgpr) => Some(Kind::Sgpr),
            Some(Kind::Sgpr) => has_agprs.then_some(Kind::Agpr),
            Some(Kind::Agpr) => None,
        };
        model.show_notice(self.kind.map_or_else(
            || "no pressure is shown".to_owned(),
            |kind| format!("pressure counts {}s", kind.name()),
        ));
    }

    fn go_to_next_peak(&mut self, model: &mut Model) {
        let (kind, source): (Kind, ListingKind) =
            (*self.kind.get_or_insert_default(), select_listing(model));
        let listing: &Listing = &model.listings[source];
        let row: Option<usize> = listing.pressure.as_ref().and_then(|column| {
            let is_peak = |row: &usize| -> bool {
                column.get_pressure(&listing.rows[*row], kind) == Some(column.peaks[kind])
            };
            let below = (listing.scroll.cursor..listing.rows.len())
                .skip_while(|row| listing.is_moved && is_peak(row));
            below.chain(0..listing.rows.len()).find(is_peak)
        });
        match row {
            Some(row) => show_row(source, row, model),
            None => model.show_notice(model.explain_missing_pressure()),
        }
    }

    fn go_to_definition(&self, model: &mut Model) {
        let source: ListingKind = select_listing(model);
        let line: Option<usize> =
            self.values.get(self.scroll.cursor).and_then(|live| live.value.definition);
        match line.and_then(|line| model.listings[source].find_machine_line(line)) {
            Some(row) => model.focus_row(source, row),
            None => model.show_notice("nothing here writes it: the function is entered with it"),
        }
    }
}

/// Returns the code if the user has turned to it and it has pressure, and otherwise the assembly.
fn select_listing(model: &Model) -> ListingKind {
    let code: &Listing = &model.listings.code;
    let is_chosen: bool =
        model.listings.last_focused == ListingKind::Code && (model.shows_diff || code.is_moved);
    if is_chosen && code.pressure.is_some() { ListingKind::Code } else { ListingKind::Assembly }
}

fn show_row(source: ListingKind, row: usize, model: &mut Model) {
    model.focus_row(source, row);
    model.selected_tab = Some(Action::ShowLive);
}

impl Component for LivePane {
    fn update(&mut self, model: &mut Model) {
        (model.listings.code.pressure_kind, model.listings.assembly.pressure_kind) =
            (self.kind, self.kind);
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::Perform(Action::Peak) => self.go_to_next_peak(model),
            Command::Perform(Action::Pressure) => self.select_next_kind(model),
            Command::ShowVgprsAt(row) => {
                self.kind = Some(Kind::Vgpr);
                show_row(ListingKind::Code, *row, model);
            }
            _ => {}
        }
    }
}

impl Pane for LivePane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        match action {
            Action::Open => self.go_to_definition(model),
            _ if let Some(row) = self.scroll.find_destination(action, self.values.len()) => {
                self.scroll.move_to(row);
            }
            _ => return false,
        }
        true
    }

    fn handle_click(&mut self, position: Position, _model: &mut Model) {
        if let Some((row, _)) = self.scroll.find_row_at(position, self.values.len(), |_| 1) {
            self.scroll.move_to(row);
        }
    }

    fn scroll_by(&mut self, delta: isize, _model: &mut Model) {
        self.scroll.scroll_by(delta);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        let source: ListingKind = select_listing(model);
        let has_state: bool =
            model.replay.get().is_some_and(|replay| !replay.get_trace().collections.is_empty())
                || !model.passes.get_messages().is_empty();
        let is_relevant: bool = model.listings[source].get_visible_pressure().is_some()
            && (model.is_focused(ListingKind::Assembly)
                || (source == ListingKind::Code && !has_state));
        LayoutHints {
            claims_region: is_relevant || model.selected_tab == Some(Action::ShowLive),
            ..LayoutHints::default()
        }
    }

    fn prepare(&mut self, area: Rect, model: &mut Model) {
        let listing: &Listing = &model.listings[select_listing(model)];
        let location: Option<(Arc<PressureColumn>, usize, Kind)> =
            listing.pressure.as_ref().and_then(|column| {
                // On a label or a comment, the next instruction is used.
                let line: usize = (listing.get_active_row()..listing.rows.len())
                    .filter_map(|row| column.get_machine_line(&listing.rows[row]))
                    .find(|&line| column.registers.get_pressure_at(line).is_some())?;
                Some((Arc::clone(column), line, self.kind.unwrap_or_default()))
            });
        let [old, new]: [Option<(*const PressureColumn, usize, Kind)>; 2] =
            [&self.location, &location].map(|location| {
                location.as_ref().map(|(column, line, kind)| (Arc::as_ptr(column), *line, *kind))
            });
        if old != new {
            self.values = location.as_ref().map_or_default(|(column, line, kind)| {
                find_live_values(&column.registers, &column.names, *line, *kind)
            });
            self.location = location;
            self.scroll.move_to(0);
        }
        self.scroll = self.scroll.fit_to(area, self.values.len(), |_| 1);
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let theme: &Theme = &model.settings.theme;
        let Some((column, line, kind)) = &self.location else {
            draw_message(model.explain_missing_pressure(), theme.faint, area, buffer);
            return String::new();
        };
        let names: Vec<String> = self.values.iter().map(|live| live.value.to_string()).collect();
        let width: usize =
            names.iter().map(|name| name.chars().count()).fold(0, usize::max).min(MAX_NAME_WIDTH);
        let rows = (self.scroll.top..self.values.len()).map(|row| {
            let LiveValue { value, size, registers }: &LiveValue = &self.values[row];
            let is_selected: bool = model.focus == Action::ShowLive && row == self.scroll.cursor;
            let text: Styled = Styled::new(if is_selected { ">" } else { " " }, theme.accent)
                .append(format!("{size:>3} "), theme.title)
                .append(
                    format!("{:width$}", names[row]),
                    if value.name.is_some() { theme.value } else { theme.text },
                )
                .append(
                    value
                        .source
                        .as_ref()
                        .map_or_default(|source| format!("  {}", format_source_line(source))),
                    theme.text,
                )
                .append(format!("  {}", registers.join(" ")), theme.faint);
            let lines: Lines =
                if is_selected { text.wrap(area.width, 5) } else { vec![text.to_line()] };
            lines.into_iter().map(|line| line.style(style_if(is_selected, theme.cursor))).collect()
        });
        draw_rows(rows, area, buffer);
        let bound: &str = if column.is_upper_bound { "at most " } else { "" };
        let count: String = counted(
            column.registers.get_pressure_at(*line).map_or(0, |counts| counts[*kind]) as usize,
            kind.name(),
        );
        let source: &str =
            if select_listing(model) == ListingKind::Code { "code" } else { "assembly" };
        format!("{bound}{count} in the {source}, peak {}", column.peaks[*kind])
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        CursorInfo::new(
            model.listings[select_listing(model)].get_current_text(),
            &[Action::Open, Action::Peak, Action::Pressure],
        )
    }
}
