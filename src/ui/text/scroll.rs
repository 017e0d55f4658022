//! A cursor in a list of rows, and the viewport that follows it. A row may span several lines.

use ratatui::layout::{Position, Rect};

use crate::config::Action;

const HORIZONTAL_STEP: isize = 16;

/// Returns how many rows `action` moves in a viewport of `height` lines, if it is a vertical move.
pub fn get_row_delta(action: Action, height: u16) -> Option<isize> {
    let page: isize = height.saturating_sub(1).max(1) as isize;
    Some(match action {
        Action::Up => -1,
        Action::Down => 1,
        Action::PageUp => -page,
        Action::PageDown => page,
        Action::Top => isize::MIN,
        Action::Bottom => isize::MAX,
        _ => return None,
    })
}

/// Applies `action` to a count of `hidden` columns. Returns false if it is no horizontal move.
pub fn shift_columns(hidden: &mut usize, action: Action) -> bool {
    *hidden = hidden.saturating_add_signed(match action {
        Action::Left | Action::ScrollLeft => -HORIZONTAL_STEP,
        Action::Right | Action::ScrollRight => HORIZONTAL_STEP,
        _ => return false,
    });
    true
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Tracking {
    /// The viewport was scrolled independently of the cursor.
    #[default]
    Off,
    /// The viewport moves as little as possible.
    Minimal,
    /// The viewport depends only on the cursor, so that stepping back restores the screen.
    Paged,
}

#[derive(Clone, Copy, Default)]
pub struct Scroll {
    pub top: usize,
    pub cursor: usize,
    /// The number of columns hidden on the left.
    pub left: usize,
    /// The viewport in the last frame.
    pub area: Rect,
    tracking: Tracking,
}

impl Scroll {
    pub fn move_to(&mut self, cursor: usize) {
        (self.cursor, self.tracking) = (cursor, Tracking::Minimal);
    }

    pub fn jump_to(&mut self, cursor: usize) {
        (self.cursor, self.tracking) = (cursor, Tracking::Paged);
    }

    pub fn scroll_by(&mut self, delta: isize) {
        (self.top, self.tracking) = (self.top.saturating_add_signed(delta), Tracking::Off);
    }

    /// Returns the row among `row_count` that `action` leads to, if it is a vertical move.
    pub fn find_destination(&self, action: Action, row_count: usize) -> Option<usize> {
        let delta: isize = get_row_delta(action, self.area.height)?;
        Some(self.cursor.saturating_add_signed(delta).min(row_count.saturating_sub(1)))
    }

    /// Keeps the view unchanged after the cursor's row has become row `cursor`.
    pub fn renumber_cursor(&mut self, cursor: usize) {
        self.top = (self.top + cursor).saturating_sub(self.cursor);
        self.cursor = cursor;
    }

    /// Returns `self` with its viewport set to `area` and positioned on `row_count` rows.
    pub fn fit_to(
        mut self,
        area: Rect,
        row_count: usize,
        get_height: impl Fn(usize) -> usize,
    ) -> Self {
        self.area = area;
        let height: usize = area.height.into();
        let Some(last) = row_count.checked_sub(1).filter(|_| height > 0) else { return self };
        let find_top = |bottom: usize| -> usize {
            let mut used: usize = 0;
            let visible = (0..=bottom).rev().take_while(|&row| {
                used += get_height(row);
                used <= height
            });
            visible.last().unwrap_or(bottom)
        };
        self.cursor = self.cursor.min(last);
        if self.tracking == Tracking::Paged {
            let stride: usize = (height / 2).max(1);
            self.top = self.cursor.saturating_sub(height / 4) / stride * stride;
        }
        if self.tracking != Tracking::Off {
            let margin: usize = (height / 4).min(2);
            let min_top: usize = find_top((self.cursor + margin).min(last)).min(self.cursor);
            self.top = self.top.min(self.cursor.saturating_sub(margin)).max(min_top);
        }
        self.top = self.top.min(find_top(last));
        self
    }

    /// Returns the row drawn at `position`, and the index of that line within the row.
    pub fn find_row_at(
        &self,
        position: Position,
        row_count: usize,
        get_height: impl Fn(usize) -> usize,
    ) -> Option<(usize, usize)> {
        let line: u16 = self.area.contains(position).then(|| position.y - self.area.y)?;
        let mut lines =
            (self.top..row_count).flat_map(|row| (0..get_height(row)).map(move |line| (row, line)));
        lines.nth(line.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_shows_the_whole_row_from_any_scroll_position() {
        let mut random = fastrand::Rng::with_seed(1);
        let heights: Vec<usize> = (0..200).map(|_| random.usize(1..4)).collect();
        for _ in 0..500 {
            let (cursor, height) = (random.usize(..200), random.u16(3..40));
            let tops = [0, random.usize(..200)].map(|top| {
                let mut scroll = Scroll { top, ..Scroll::default() };
                scroll.jump_to(cursor);
                scroll.fit_to(Rect::new(0, 0, 80, height), 200, |row| heights[row]).top
            });
            assert_eq!(tops[0], tops[1]);
            assert!(
                tops[0] <= cursor
                    && heights[tops[0]..=cursor].iter().sum::<usize>() <= height.into()
            );
        }
    }
}
