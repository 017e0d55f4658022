//! Dividing the body of the screen among the panes. Each region has its configured share, and lends
//! what it does not need to a neighbour that needs more. A region that does not fit gets no area.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::Style;
use ratatui::symbols::border::{PLAIN, Set};

use super::component::{LayoutHints, PaneEntry, Region};
use super::model::Model;
use super::text::Styled;
use super::text::draw::{create_border, draw_block, split_left, split_top};
use crate::config::{self, Action, Share, Theme};

const MIN_SIDE_WIDTH: u16 = 28;
const MIN_PANE_HEIGHT: u16 = 3;
/// Lines that a pane needs beside its rows: its border, and a heading, a plot or wrapped rows.
const EXTRA_LINES: usize = 5;
/// The percentage of the height that a tall tab gets in addition.
const TALL_TAB_PERCENT: i16 = 20;
const RESIZE_PERCENT: i16 = 5;

#[derive(Default)]
pub struct PaneLayout {
    /// The index and the area of each visible pane, in drawing order.
    pub frames: Vec<(usize, Rect)>,
    /// The id and the label's area of each tab. Empty on a large screen.
    tabs: Vec<(Action, Rect)>,
}

/// `typical_height` is that of `body` under a short sentence. Sizes are based on it, so that the
/// panes seldom move while stepping.
pub fn arrange_panes(
    panes: &[PaneEntry],
    body: Rect,
    typical_height: u16,
    screen: Rect,
    model: &Model,
) -> PaneLayout {
    let hints: Vec<LayoutHints> =
        panes.iter().map(|entry| entry.pane.get_layout_hints(model)).collect();
    let shares: &config::Layout = &model.settings.config.layout;
    let mut builder: Builder =
        Builder { panes, hints, model, shares, typical_height, layout: PaneLayout::default() };
    if model.is_zoomed {
        builder.add_frame(panes.iter().position(|entry| entry.id == model.focus), body);
    } else if screen.width < shares.fold_below.columns || screen.height < shares.fold_below.rows {
        builder.arrange_folded(body);
    } else {
        builder.arrange_full(body);
    }
    builder.layout
}

struct Builder<'a> {
    panes: &'a [PaneEntry],
    hints: Vec<LayoutHints>,
    model: &'a Model,
    shares: &'a config::Layout,
    typical_height: u16,
    layout: PaneLayout,
}

impl Builder<'_> {
    fn add_frame(&mut self, pane: Option<usize>, area: Rect) {
        self.layout.frames.extend(pane.filter(|_| area.width > 0).map(|index| (index, area)));
    }

    fn iter_available(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.panes.len()).filter(|&index| {
            !self.hints[index].is_hidden || self.panes[index].id == self.model.focus
        })
    }

    /// Returns the pane that `region` shows: the focused one, one that claims it, or the first.
    fn select_pane(&self, region: Region) -> Option<usize> {
        self.iter_available().filter(|&index| self.panes[index].region == region).min_by_key(
            |&index| (self.panes[index].id != self.model.focus, !self.hints[index].claims_region),
        )
    }

    fn get_preferred_height(&self, pane: Option<usize>) -> usize {
        pane.map_or(0, |index| {
            self.hints[index].row_count.map_or(usize::MAX, |count| count + EXTRA_LINES)
        })
    }

    fn get_preferred_width(&self, pane: Option<usize>, offered: Size) -> usize {
        pane.map_or(0, |index| self.panes[index].pane.get_preferred_width(offered, self.model))
    }

    /// Returns the length of the first of two neighbours, whose configured part of `total` is `share`.
    /// Shares that the user has set are kept.
    fn divide_length(&self, total: u16, share: u16, preferred: [usize; 2]) -> u16 {
        if self.model.settings.config.has_custom_shares() {
            return share;
        }
        let [first, second]: [u16; 2] = preferred.map(|length| length.min(total.into()) as u16);
        let lent: u16 = share.saturating_sub(first).min(second.saturating_sub(total - share));
        let borrowed: u16 = (total - share).saturating_sub(second).min(first.saturating_sub(share));
        share - lent + borrowed
    }

    fn arrange_folded(&mut self, body: Rect) {
        let tabs: Vec<usize> = self
            .iter_available()
            .filter(|&index| !matches!(self.panes[index].region, Region::Left | Region::Right))
            .collect();
        let selected: Option<usize> =
            self.panes.iter().position(|entry| Some(entry.id) == self.model.selected_tab);
        let visible: Option<usize> = selected
            .or_else(|| tabs.iter().copied().rev().max_by_key(|&index| self.hints[index].tab_rank));
        let mut lower_share: Share = self.shares.lower_height;
        if visible.is_some_and(|index| self.hints[index].is_tall) {
            lower_share.grow_by(TALL_TAB_PERCENT);
        }
        let lower: Rect =
            self.arrange_upper_row(body, lower_share.apply_to(self.typical_height), None);
        self.add_frame(visible, lower);
        let mut rest: Rect = split_top(lower, 1)[0];
        for id in tabs.into_iter().map(|index| self.panes[index].id) {
            let width: usize = self.layout.format_name(id, false, self.model).width();
            let [label, after]: [Rect; 2] = split_left(rest, width as u16);
            self.layout.tabs.push((id, label));
            rest = after;
        }
    }

    fn arrange_full(&mut self, body: Rect) {
        let [side, main]: [Rect; 2] =
            split_left(body, self.shares.passes_width.apply_to(body.width).max(MIN_SIDE_WIDTH));
        let (height, lower_height): (u16, u16) =
            (self.typical_height, self.shares.lower_height.apply_to(self.typical_height));
        let panes: [Option<usize>; 2] =
            [Region::SideTop, Region::SideBottom].map(|region| self.select_pane(region));
        let preferred: [usize; 2] = panes.map(|pane| self.get_preferred_height(pane));
        let top_height: u16 =
            self.divide_length(height, (height - lower_height) * 3 / 4, preferred);
        for (pane, area) in panes.into_iter().zip(split_top(side, top_height)) {
            self.add_frame(pane, area);
        }

        let lower: Rect =
            self.arrange_upper_row(main, lower_height, self.select_pane(Region::AboveLeft));
        let panes: [Option<usize>; 2] =
            [Region::BottomLeft, Region::BottomRight].map(|region| self.select_pane(region));
        let share: u16 = self.shares.steps_width.apply_to(lower.width);
        let offered: Size = Size::new((lower.width - share) * 2 / 3, lower.height);
        let preferred: [usize; 2] = panes.map(|pane| self.get_preferred_width(pane, offered));
        for (pane, area) in panes
            .into_iter()
            .zip(split_left(lower, self.divide_length(lower.width, share, preferred)))
        {
            self.add_frame(pane, area);
        }
    }

    /// Returns the area that remains below. A long sentence takes its lines from there.
    fn arrange_upper_row(
        &mut self,
        area: Rect,
        lower_height: u16,
        above_left: Option<usize>,
    ) -> Rect {
        let panes: [Option<usize>; 3] =
            [Region::Left, Region::Right, Region::AboveLeft].map(|region| self.select_pane(region));
        let preferred: usize =
            panes.into_iter().map(|pane| self.get_preferred_height(pane)).fold(0, usize::max);
        let height: u16 = self.divide_length(
            self.typical_height,
            self.typical_height - lower_height,
            [preferred, usize::MAX],
        );
        let [upper, lower]: [Rect; 2] = split_top(
            area,
            height.min(area.height.saturating_sub(MIN_PANE_HEIGHT)).max(MIN_PANE_HEIGHT + 2),
        );
        let preferred: [usize; 2] =
            [panes[0], panes[1]].map(|pane| self.get_preferred_width(pane, upper.as_size()));
        let share: u16 = upper.width - self.shares.assembly_width.apply_to(upper.width);
        let [left, right]: [Rect; 2] =
            split_left(upper, self.divide_length(upper.width, share, preferred));
        let [above, left]: [Rect; 2] =
            split_top(left, above_left.map_or(0, |_| left.height * 2 / 5));
        self.add_frame(above_left, above);
        self.add_frame(panes[0], left);
        self.add_frame(panes[1], right);
        lower
    }
}

impl PaneLayout {
    pub fn find_pane_at(&self, position: Position) -> Option<usize> {
        self.frames.iter().find(|(_, area)| area.contains(position)).map(|(index, _)| *index)
    }

    pub fn find_tab_at(&self, position: Position) -> Option<Action> {
        self.tabs.iter().find(|(_, area)| area.contains(position)).map(|(id, _)| *id)
    }

    /// Applies `Wider`, `Narrower`, `Taller` or `Shorter` to the share that sizes `region`.
    pub fn resize_region(&self, region: Region, action: Action, shares: &mut config::Layout) {
        let (share, is_own_share): (&mut Share, bool) = match region {
            _ if matches!(action, Action::Taller | Action::Shorter) => {
                let is_upper: bool = matches!(region, Region::Left | Region::Right)
                    || (self.tabs.is_empty()
                        && matches!(region, Region::SideTop | Region::AboveLeft));
                (&mut shares.lower_height, !is_upper)
            }
            Region::SideTop | Region::SideBottom => (&mut shares.passes_width, true),
            Region::AboveLeft | Region::Left | Region::Right => {
                (&mut shares.assembly_width, region == Region::Right)
            }
            Region::BottomLeft | Region::BottomRight => {
                (&mut shares.steps_width, region == Region::BottomLeft)
            }
        };
        let grows: bool = matches!(action, Action::Wider | Action::Taller) == is_own_share;
        share.grow_by(if grows { RESIZE_PERCENT } else { -RESIZE_PERCENT });
    }

    fn is_tab(&self, pane: Action) -> bool {
        self.tabs.iter().any(|(id, _)| *id == pane)
    }

    /// Draws the border of `pane`. `title` follows its name, or the names of all tabs if it is one.
    pub fn draw_border(
        &self,
        pane: Action,
        title: &str,
        area: Rect,
        buffer: &mut Buffer,
        model: &Model,
    ) {
        let theme: &Theme = &model.settings.theme;
        let ids: Vec<Action> = if self.is_tab(pane) {
            self.tabs.iter().map(|(id, _)| *id).collect()
        } else {
            vec![pane]
        };
        let mut heading: Styled = ids.into_iter().fold(Styled::default(), |names, id| {
            names.concat(&self.format_name(id, id == pane, model))
        });
        if !title.is_empty() {
            let gap: &str = if heading.as_str().ends_with(' ') { "" } else { " " };
            heading = heading.append(format!("{gap}{title} "), theme.text);
        }
        let has_symbol = |x: u16, y: u16, symbol: &str| -> bool {
            buffer.cell((x, y)).is_some_and(|cell| cell.symbol() == symbol)
        };
        let top_left: &str = match (
            has_symbol(area.x, area.y.wrapping_sub(1), "│"),
            has_symbol(area.x.wrapping_sub(1), area.y, "─"),
        ) {
            (true, true) => "┼",
            (true, false) => "├",
            (false, _) => "┬",
        };
        let style: Style = if pane == model.focus { theme.focused_border } else { theme.border };
        draw_block(
            create_border(area.x > 0).border_set(Set { top_left, ..PLAIN }).border_style(style),
            &heading,
            area,
            buffer,
        );
    }

    /// Formats the key and name of `pane`: in brackets if focused, in parentheses if it is the open tab.
    fn format_name(&self, pane: Action, is_visible: bool, model: &Model) -> Styled {
        let theme: &Theme = &model.settings.theme;
        let key: String = model
            .settings
            .config
            .keys
            .iter_keys(pane)
            .next()
            .map_or_default(|key| format!("{key} "));
        let [open, close]: [&str; 2] = match (pane == model.focus, is_visible && self.is_tab(pane))
        {
            (true, _) => ["[", "]"],
            (false, true) => ["(", ")"],
            (false, false) => [" ", " "],
        };
        let [name_style, key_style]: [Style; 2] =
            if is_visible { [theme.text.patch(theme.title), theme.key] } else { [theme.faint; 2] };
        Styled::new(open, name_style)
            .append(key, key_style)
            .append(format!("{}{close}", pane.get_hint()), name_style)
    }
}
