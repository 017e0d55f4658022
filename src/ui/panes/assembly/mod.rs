//! The assembly pane: LLVM's assembly, or its diff under a what-if. It publishes the assembly, its
//! links to the code, the occupancy and the result of the CHECK lines.

mod heading;
mod register;
mod requests;
mod rows;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use crate::code::asm::AsmLine;
use crate::config::{Action, Theme};
use crate::query::Explanation;
use crate::query::blame::blame_instruction;
use crate::query::report::JumpTarget;
use crate::query::why::explain_assembly_line;
use crate::session::TaskQueue;
use crate::ui::component::{Component, LayoutHints, Pane, Searchable};
use crate::ui::model::{Command, CursorInfo, Listing, ListingKind, Model, Row};
use crate::ui::text::draw::{draw_lines, draw_message, split_top};
use crate::ui::text::{Lines, Styled, shift_columns};
use crate::ui::widgets::{draw_listing, get_listing_hints, get_listing_width};
use heading::format_heading;
use register::SelectedRegister;
use requests::Requests;

pub struct AssemblyPane {
    requests: Requests,
    register: Option<SelectedRegister>,
    /// The revision of the assembly that `register` belongs to.
    revision: u64,
    heading: Lines,
    title: String,
}

impl AssemblyPane {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            requests: Requests::new(tasks),
            register: None,
            revision: 0,
            heading: Vec::new(),
            title: String::new(),
        }
    }

    /// Selects the register at byte `offset` of the current row, or none.
    fn select_register(&mut self, offset: Option<usize>, model: &mut Model) {
        self.register =
            offset.and_then(|offset| SelectedRegister::find_at(&model.listings.assembly, offset));
        model.listings.assembly.is_moved = true;
    }
}

/// Returns the index and the line of the instruction under the cursor.
fn get_instruction(model: &Model) -> Option<(usize, &AsmLine)> {
    let index: usize = model.listings.assembly.get_current_row()?.id? as usize;
    Some((
        index,
        model.assembly.get()?.assembly.code.lines.get(index).filter(|line| line.is_instruction)?,
    ))
}

fn request_blame(model: &mut Model) {
    let is_chosen: bool =
        model.is_focused(ListingKind::Assembly) || !model.listings.assembly.linked.is_empty();
    let Some((index, line)) = get_instruction(model).filter(|_| is_chosen) else {
        model.focus_pane(Action::ShowAssembly);
        return model.show_notice(format!(
            "move to an instruction, then press {}",
            model.get_key(Action::Blame)
        ));
    };
    let title: String = format!("Blame {}", line.text.trim());
    model.emit(Command::Explain(Arc::new(move |compilation, function| {
        Ok((title.clone(), Explanation::from(&blame_instruction(compilation, function, index)?)))
    })));
}

impl Component for AssemblyPane {
    fn update(&mut self, model: &mut Model) {
        self.requests.update(model);
        if std::mem::replace(&mut self.revision, model.assembly.revision) != self.revision {
            self.register = None;
        }
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        match command {
            Command::Perform(Action::Blame) => request_blame(model),
            Command::GoTo(JumpTarget::Assembly(line)) => {
                model.focus_row(
                    ListingKind::Assembly,
                    model.listings.assembly.rows.find_by_line(*line).unwrap_or(0),
                );
            }
            Command::Stop => self.requests.stop(model),
            _ => {}
        }
    }
}

impl Pane for AssemblyPane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        let listing: &Listing = &model.listings.assembly;
        match action {
            Action::Left | Action::Right => {
                let offset: Option<usize> = register::find_next_offset(
                    listing,
                    self.register.as_ref(),
                    action == Action::Left,
                );
                self.select_register(offset, model);
                if model.listings.assembly.pressure.is_none() {
                    model.show_notice(model.explain_missing_pressure());
                }
            }
            Action::Open => match self
                .register
                .as_ref()
                .and_then(|register| register.find_definition_row(listing))
            {
                Some(row) => model.move_cursor(ListingKind::Assembly, row),
                None => request_blame(model),
            },
            Action::Why if let Some((index, line)) = get_instruction(model) => {
                let title: String = format!("Why {}", line.code().trim());
                model.emit(Command::Explain(Arc::new(move |compilation, function| {
                    Ok((
                        title.clone(),
                        Explanation::from(&explain_assembly_line(compilation, function, index)?),
                    ))
                })));
            }
            _ if let Some(row) = listing.find_destination(action) => {
                model.move_cursor(ListingKind::Assembly, row);
            }
            _ => return shift_columns(&mut model.listings.assembly.scroll.left, action),
        }
        true
    }

    fn handle_click(&mut self, position: Position, model: &mut Model) {
        if let Some((row, offset)) = model.listings.assembly.hit_test(position) {
            model.move_cursor(ListingKind::Assembly, row);
            self.select_register(offset, model);
        }
    }

    fn scroll_by(&mut self, delta: isize, model: &mut Model) {
        model.listings.assembly.scroll_by(delta);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        get_listing_hints(&model.listings.assembly)
    }

    fn get_preferred_width(&self, _offered: Size, model: &Model) -> usize {
        get_listing_width(&model.listings.assembly)
    }

    fn prepare(&mut self, area: Rect, model: &mut Model) {
        (self.title, self.heading) =
            format_heading(self.requests.get_loop_change(), area.width, model);
        let is_focused: bool = model.is_focused(ListingKind::Assembly);
        let listing: &mut Listing = &mut model.listings.assembly;
        let line: Option<u32> =
            listing.get_current_row().and_then(|row| row.id).filter(|_| is_focused);
        listing.subjects =
            line.map_or_default(|line| self.requests.iter_awaited_lines(line).collect());
        listing.fit_to(split_top(area, self.heading.len() as u16)[1]);
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let (listing, theme): (&Listing, &Theme) =
            (&model.listings.assembly, &model.settings.theme);
        draw_lines(self.heading.iter().cloned(), area, buffer);
        if let Some(error) = model.assembly.get_error() {
            draw_message(&format!("No assembly: {error}"), theme.warning, area, buffer);
        }
        draw_listing(
            listing,
            model.is_focused(ListingKind::Assembly),
            buffer,
            model,
            |index, sign, text| {
                let row: &Row = &listing.rows[index];
                if self.register.as_ref().is_some_and(|register| register.is_live_at(listing, row))
                {
                    *sign = Styled::new("┃", theme.accent);
                } else if row.id.is_some() && row.id == self.requests.failing_line {
                    *sign = Styled::new("✗", theme.error);
                }
                if let Some(register) =
                    self.register.as_ref().filter(|register| register.row == index)
                {
                    text.patch_style(register.span.clone(), theme.definition);
                }
            },
        );
        self.title.clone()
    }

    fn describe_cursor(&self, model: &Model) -> CursorInfo {
        const ACTIONS: &[Action] = &[Action::Why, Action::Blame, Action::Right, Action::Peak];
        CursorInfo {
            description: self.register.as_ref().map(|register| register.describe(model)),
            ..CursorInfo::new(model.listings.assembly.get_current_text(), ACTIONS)
        }
    }

    fn clear_selection(&mut self) -> bool {
        self.register.take().is_some()
    }

    fn as_searchable(&mut self) -> Option<&mut dyn Searchable> {
        Some(self)
    }
}

impl Searchable for AssemblyPane {
    fn find_matches(&mut self, model: &Model) -> Vec<usize> {
        model.listings.assembly.find_matches(model.search.as_ref())
    }

    fn get_cursor_row(&self, model: &Model) -> usize {
        model.listings.assembly.scroll.cursor
    }

    fn go_to_match(&mut self, row: usize, model: &mut Model) {
        model.move_cursor(ListingKind::Assembly, row);
    }
}
