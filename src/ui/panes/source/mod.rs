//! The source pane: the function's source file, linked with the code and the assembly.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use rustc_hash::FxHashMap;

use crate::cancel::Priority;
use crate::config::Action;
use crate::query::why::explain_assembly_lines;
use crate::query::{self, Explanation, Freshness, FunctionSource};
use crate::session::{Task, TaskQueue};
use crate::timeline::Links;
use crate::ui::component::{Component, LayoutHints, Pane, Searchable};
use crate::ui::model::{Command, CursorInfo, Listing, ListingKind, Model, QueryTask, Row, Rows};
use crate::ui::text::draw::{draw_lines, draw_message, split_top};
use crate::ui::text::{Styled, shift_columns};
use crate::ui::widgets::draw_listing;

/// How many rows above one without a source line are searched for one that has it.
const MAX_LINK_DISTANCE: usize = 8;

/// The rows' ids are their line numbers.
type SourceView = Option<(FunctionSource, Arc<Rows>)>;

pub struct SourcePane {
    /// Keyed by the revision of the links.
    task: QueryTask<SourceView, u64>,
    view: Arc<SourceView>,
    listing: Listing,
    /// The revisions of the function and of the listings' cursors, as of the last update.
    function_revision: u64,
    cursor_revision: u64,
}

impl SourcePane {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self {
            task: Task::new(tasks, "source"),
            view: Arc::default(),
            listing: Listing::default(),
            function_revision: 0,
            cursor_revision: 0,
        }
    }

    fn get_source(&self) -> Option<&FunctionSource> {
        Option::as_ref(&self.view).map(|(source, _)| source)
    }

    fn get_line_number(&self) -> u32 {
        self.listing.scroll.cursor as u32 + 1
    }

    fn move_to(&mut self, row: usize, model: &mut Model) {
        self.listing.move_to(row);
        model.update_links();
    }

    fn set_view(&mut self, view: Arc<SourceView>) {
        self.listing
            .replace_rows(Option::as_ref(&view).map_or_default(|(_, rows)| Arc::clone(rows)));
        self.listing.shows_line_numbers = true;
        self.view = view;
        if let Some(start) =
            self.get_source().map(|source| source.start).filter(|_| !self.listing.is_moved)
        {
            self.listing.jump_to(start.saturating_sub(1) as usize);
        }
    }

    /// Highlights the code and the assembly of the selected line.
    fn link_from_source(&mut self, source: &FunctionSource, model: &mut Model) {
        self.listing.linked.clear();
        for kind in [ListingKind::Code, ListingKind::Assembly] {
            let listing: &mut Listing = &mut model.listings[kind];
            listing.linked = iter_ids(get_line_map(source, kind), self.get_line_number()).collect();
            if let Some(row) = listing.find_first_linked() {
                listing.move_to(row);
            }
        }
    }

    /// Highlights the source line of the active row of the code or the assembly.
    fn link_to_source(&mut self, source: &FunctionSource, model: &Model) {
        let kind: ListingKind = ListingKind::from_pane(model.focus).unwrap_or_default();
        let listing: &Listing = &model.listings[kind];
        let find_line = |row: usize| -> Option<u32> {
            get_line_map(source, kind).get(&listing.rows.get(row)?.id?).copied()
        };
        self.listing.linked = find_line(listing.get_active_row()).into_iter().collect();
        if let Some(line) =
            (0..=listing.get_active_row()).rev().take(MAX_LINK_DISTANCE).find_map(find_line)
        {
            self.listing.jump_to(line as usize - 1);
        }
    }
}

/// Returns the source line of each row id in the listing of `kind`.
fn get_line_map(source: &FunctionSource, kind: ListingKind) -> &FxHashMap<u32, u32> {
    if kind == ListingKind::Code { &source.by_code_line } else { &source.by_assembly_line }
}

fn iter_ids(line_map: &FxHashMap<u32, u32>, line_number: u32) -> impl Iterator<Item = u32> {
    line_map.iter().filter(move |(_, line)| **line == line_number).map(|(id, _)| *id)
}

fn build_view(source: FunctionSource) -> (FunctionSource, Arc<Rows>) {
    let rows = (1..)
        .zip(&source.file.lines)
        .map(|(number, text)| Row { id: Some(number), ..Row::plain(text.replace('\t', "    ")) });
    let rows: Rows = Rows::new(None, rows.collect());
    (source, Arc::new(rows))
}

impl Component for SourcePane {
    fn update(&mut self, model: &mut Model) {
        if std::mem::replace(&mut self.function_revision, model.revisions.function)
            != self.function_revision
        {
            (self.view, self.listing) = Default::default();
        }
        let links: Option<Arc<Links>> = model.listings.links.clone();
        if let Some(target) =
            model.target.as_ref().filter(|_| model.assembly.is_current || links.is_some())
        {
            target.request(
                &mut self.task,
                model.listings.links_revision,
                Priority::Normal,
                move |compilation, function| {
                    Ok(query::load_function_source(compilation, function, links.as_deref())?
                        .map(build_view))
                },
            );
        }
        if let Some(result) = self.task.poll() {
            self.set_view(result.unwrap_or_default());
            model.update_links();
        }
        if std::mem::replace(&mut self.cursor_revision, model.listings.cursor_revision)
            != self.cursor_revision
            && let Some((source, _)) = &*Arc::clone(&self.view)
        {
            if model.focus == Action::ShowSource && self.listing.is_moved {
                self.link_from_source(source, model);
            } else {
                self.link_to_source(source, model);
            }
        }
        model.source_location = self
            .get_source()
            .map(|source| (Arc::clone(&source.file.path), self.get_line_number() as usize));
    }
}

impl Pane for SourcePane {
    fn handle_action(&mut self, action: Action, model: &mut Model) -> bool {
        match action {
            Action::Open => model.focus_pane(ListingKind::Assembly.to_pane()),
            Action::Why if let Some(source) = self.get_source() => {
                let number: u32 = self.get_line_number();
                let mut lines: Vec<usize> =
                    iter_ids(&source.by_assembly_line, number).map(|line| line as usize).collect();
                lines.sort_unstable();
                model.emit(Command::Explain(Arc::new(move |compilation, function| {
                    Ok((
                        format!("Why line {number}"),
                        Explanation::from(&explain_assembly_lines(compilation, function, &lines)?),
                    ))
                })));
            }
            _ if let Some(row) = self.listing.find_destination(action) => self.move_to(row, model),
            _ => return shift_columns(&mut self.listing.scroll.left, action),
        }
        true
    }

    fn handle_click(&mut self, position: Position, model: &mut Model) {
        if let Some((row, _)) = self.listing.hit_test(position) {
            self.move_to(row, model);
        }
    }

    fn scroll_by(&mut self, delta: isize, _model: &mut Model) {
        self.listing.scroll_by(delta);
    }

    fn get_layout_hints(&self, model: &Model) -> LayoutHints {
        let is_input: bool =
            self.view.is_some() && model.session.request.get_source_file().is_some();
        LayoutHints {
            is_hidden: self.view.is_none(),
            tab_rank: if is_input { 3 } else { 0 },
            ..LayoutHints::default()
        }
    }

    fn prepare(&mut self, area: Rect, _model: &mut Model) {
        let is_stale: bool =
            self.get_source().is_some_and(|source| source.file.freshness == Freshness::Changed);
        self.listing.fit_to(split_top(area, is_stale.into())[1]);
    }

    fn render(&self, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
        let Some(FunctionSource { file, .. }) = self.get_source() else {
            let message: &str =
                "No source: this function has no debug information, or its file is not here.";
            draw_message(message, model.settings.theme.faint, area, buffer);
            return String::new();
        };
        if file.freshness == Freshness::Changed {
            draw_lines(
                [Styled::new(" STALE: changed since this compile", model.settings.theme.error)
                    .to_line()],
                area,
                buffer,
            );
        }
        draw_listing(&self.listing, model.focus == Action::ShowSource, buffer, model, |_, _, _| {});
        let name: &str = file.path.rsplit('/').next().unwrap_or_default();
        format!(
            "{name}{}",
            if file.freshness == Freshness::Unproven { " (no checksum to hold it to)" } else { "" }
        )
    }

    fn describe_cursor(&self, _model: &Model) -> CursorInfo {
        CursorInfo::new(self.listing.get_current_text(), &[Action::Why])
    }

    fn as_searchable(&mut self) -> Option<&mut dyn Searchable> {
        Some(self)
    }
}

impl Searchable for SourcePane {
    fn is_local(&self) -> bool {
        true
    }

    fn find_matches(&mut self, model: &Model) -> Vec<usize> {
        self.listing.find_matches(model.search.as_ref())
    }

    fn get_cursor_row(&self, _model: &Model) -> usize {
        self.listing.scroll.cursor
    }

    fn go_to_match(&mut self, row: usize, model: &mut Model) {
        self.move_to(row, model);
    }
}
