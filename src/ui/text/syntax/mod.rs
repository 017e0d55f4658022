//! Syntax colours, one line at a time.
//!
//! The syntaxes keep no state between lines, so only visible lines are parsed. Their patterns use no
//! `\b` and no look-around, either of which puts the regex engine on its slow path.

use std::ops::Range;

use parking_lot::Mutex;
use ratatui::style::Style;
use rustc_hash::FxHashMap;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{
    ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder,
};

use super::styled::Styled;
use crate::code::Language;
use crate::config::Theme;

const MAX_CACHED_LINES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Syntax {
    Ir,
    Mir,
    Assembly,
    Source,
}

/// In the order of [`Syntax`].
const DEFINITIONS: [&str; 4] = [
    include_str!("ir.sublime-syntax"),
    include_str!("mir.sublime-syntax"),
    include_str!("gfx.sublime-syntax"),
    include_str!("source.sublime-syntax"),
];

/// Rows with no language are assembly.
impl From<Option<Language>> for Syntax {
    fn from(language: Option<Language>) -> Self {
        match language {
            Some(Language::Ir) => Self::Ir,
            Some(Language::Mir) => Self::Mir,
            None => Self::Assembly,
        }
    }
}

type StyleGetter = fn(&Theme) -> Style;

const SCOPES: [(&str, StyleGetter); 9] = [
    ("keyword", |theme| theme.keyword),
    ("opcode", |theme| theme.opcode),
    ("type", |theme| theme.type_name),
    ("value", |theme| theme.value),
    ("global", |theme| theme.global),
    ("number", |theme| theme.number),
    ("string", |theme| theme.string),
    ("label", |theme| theme.label),
    ("comment", |theme| theme.comment),
];

type Tokens = Vec<(Range<usize>, StyleGetter)>;

pub struct Highlighter {
    syntaxes: SyntaxSet,
    styles: FxHashMap<Scope, StyleGetter>,
    cache: Mutex<FxHashMap<(Syntax, String), Tokens>>,
}

impl Highlighter {
    /// Compiles every pattern, which is too slow for the first frame.
    pub fn load() -> Self {
        let mut builder = SyntaxSetBuilder::new();
        let definitions =
            DEFINITIONS.map(|text| SyntaxDefinition::load_from_str(text, false, None));
        definitions.into_iter().flatten().for_each(|definition| builder.add(definition));
        let styles = SCOPES
            .iter()
            .filter_map(|(name, get_style)| Some((Scope::new(name).ok()?, *get_style)));
        let loaded =
            Self { syntaxes: builder.build(), styles: styles.collect(), cache: Mutex::default() };
        for syntax in [Syntax::Ir, Syntax::Mir, Syntax::Assembly] {
            loaded.tokenize(syntax, "= x");
        }
        loaded
    }

    pub fn highlight_line(&self, syntax: Syntax, line: &mut Styled, theme: &Theme) {
        let mut cache = self.cache.lock();
        if cache.len() > MAX_CACHED_LINES {
            cache.clear();
        }
        let entry = cache.entry((syntax, line.as_str().to_owned()));
        for (range, get_style) in
            entry.or_insert_with(|| self.tokenize(syntax, line.as_str()).unwrap_or_default())
        {
            line.patch_style(range.clone(), get_style(theme));
        }
    }

    fn tokenize(&self, syntax: Syntax, line: &str) -> Option<Tokens> {
        let mut parser = ParseState::new(self.syntaxes.syntaxes().get(syntax as usize)?);
        let operations = parser.parse_line(line, &self.syntaxes).ok()?;
        let (mut stack, mut tokens) = (ScopeStack::new(), Vec::new());
        for (range, operation) in ScopeRangeIterator::new(&operations, line) {
            stack.apply(operation).ok()?;
            let get_style = stack.as_slice().last().and_then(|scope| self.styles.get(scope));
            tokens.extend(
                get_style.filter(|_| !range.is_empty()).map(|get_style| (range, *get_style)),
            );
        }
        Some(tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_syntax_distinguishes_opcodes_from_types() {
        let mut theme = Theme::default();
        (theme.opcode, theme.type_name) = (Style::new().bold(), Style::new().italic());
        let highlighter = Highlighter::load();
        for (syntax, line, opcode, type_name) in [
            (Syntax::Ir, "  %i8 = tail call i32 @load(%x) ; add", "call", "i32"),
            (
                Syntax::Mir,
                "  %1:vgpr_32 = V_MOV_B32_e32 7, implicit $exec",
                "V_MOV_B32_e32",
                ":vgpr_32",
            ),
            (Syntax::Assembly, " v_add_u32_e32 v0, s[4:5], 1", "v_add_u32_e32", "s[4:5]"),
        ] {
            let tokens = highlighter.tokenize(syntax, line).unwrap();
            let words = |style| {
                let matching = tokens.iter().filter(|(_, get_style)| get_style(&theme) == style);
                matching.map(|(range, _)| &line[range.clone()]).collect::<Vec<_>>()
            };
            assert_eq!(words(theme.opcode), [opcode]);
            assert_eq!(words(theme.type_name), [type_name]);
        }
    }
}
