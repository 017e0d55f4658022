//! Highlighting the divergent values of the code.

use std::ops::Range;

use ratatui::style::Style;
use rustc_hash::FxHashSet;

use crate::code::Line;
use crate::code::line::name_spans;
use crate::query::Divergence;
use crate::trace::GraphRole;
use crate::ui::model::{Model, Row};
use crate::ui::text::Styled;

pub enum DivergentValues<'a> {
    /// What the stepper has marked up to the current step.
    Stepped(FxHashSet<&'a str>),
    Analysed(&'a Divergence),
}

impl<'a> DivergentValues<'a> {
    pub fn new(model: &'a Model, analysed: Option<&'a Divergence>) -> Option<Self> {
        let marked =
            model.get_stepping_replay().and_then(|replay| replay.iter_items(GraphRole::Divergent));
        marked.map(|names| Self::Stepped(names.collect())).or(analysed.map(Self::Analysed))
    }

    /// `name` is numbered as in `row`.
    fn contains(&self, row: &Row, name: &str) -> bool {
        match self {
            Self::Stepped(marked) => marked.contains(name),
            Self::Analysed(Divergence { before, after }) => match after {
                Some(after) if row.line.is_some() => after.contains(name),
                None if row.is_new => false,
                _ => before.contains(name),
            },
        }
    }

    /// Styles the divergent names in `text`. An empty `sign` becomes `~` if the row's result or its
    /// branch condition is divergent.
    pub fn decorate_row(&self, row: &Row, sign: &mut Styled, text: &mut Styled, style: Style) {
        let line: Line = Line::ir(&row.text);
        if sign.as_str() == " "
            && line.result().or(line.branch_operand()).is_some_and(|name| self.contains(row, name))
        {
            *sign = Styled::new("~", style);
        }
        let spans = name_spans(text.as_str())
            .filter(|span| self.contains(row, &text.as_str()[span.clone()]));
        for span in spans.collect::<Vec<Range<usize>>>() {
            text.patch_style(span, style);
        }
    }
}
