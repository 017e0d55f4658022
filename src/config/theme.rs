//! Themes: a style for each role on the screen.

use std::path::{Path, PathBuf};

use ratatui::style::{Color, Modifier, Style};

use super::file::{ConfigError, RonFile};
use super::layers::{Layered, layered};

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../themes/", $name, ".ron")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in!("dark", "light", "colour-blind", "16-colour", "mono");

layered! {
    /// `themes/dark.ron` explains the roles.
    Theme from ThemeLayer {
        extends: String,
        text: Style,
        faint: Style,
        border: Style,
        focused_border: Style,
        title: Style,
        bar: Style,
        key: Style,
        cursor: Style,
        subject: Style,
        linked: Style,
        definition: Style,
        usage: Style,
        divergent: Style,
        found: Style,
        added: Style,
        removed: Style,
        moved: Style,
        added_line: Style,
        removed_line: Style,
        added_word: Style,
        removed_word: Style,
        good: Style,
        warning: Style,
        error: Style,
        accent: Style,
        keyword: Style,
        opcode: Style,
        type_name: Style,
        value: Style,
        global: Style,
        number: Style,
        string: Style,
        label: Style,
        comment: Style,
    } and {
        path: Option<PathBuf>,
    }
}

impl Theme {
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// The user's file that it came from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(super) fn built_in(name: &str) -> Option<Result<Self, ConfigError>> {
        let (name, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
        let base = if *name == "dark" { None } else { Some("dark") };
        Some(Self::from_file(&RonFile::built_in(name, text), base))
    }

    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let theme = Self::from_file(&RonFile::read(path)?, Some("dark"))?;
        Ok(Self { path: Some(path.to_owned()), ..theme })
    }

    fn from_file(file: &RonFile, default_base: Option<&str>) -> Result<Self, ConfigError> {
        let layer: ThemeLayer = file.parse()?;
        let mut theme = match layer.extends.as_deref().or(default_base) {
            Some(base) => Self::built_in(base)
                .ok_or_else(|| file.locate_error(base, format_unknown_name(base)))??,
            None => Self::default(),
        };
        theme.apply(layer);
        Ok(theme)
    }
}

pub(super) fn format_unknown_name(name: &str) -> String {
    let known: Vec<_> = Theme::built_in_names().collect();
    format!("unknown theme `{name}`; the built-in ones are {}", known.join(", "))
}

/// A style as a theme spells it: `bold yellow on 236`.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub struct StyleText(Style);

impl TryFrom<String> for StyleText {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let colour = |word: &str| {
            word.parse::<Color>().map_err(|_| {
                format!("unknown colour `{word}`; use a name such as red, 0 to 255, or #rrggbb")
            })
        };
        let mut style = Style::new();
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            style = match Modifier::from_name(&word.to_uppercase().replace('-', "_")) {
                Some(modifier) => style.add_modifier(modifier),
                None if word == "on" => {
                    style.bg(colour(words.next().ok_or("`on` needs a colour after it")?)?)
                }
                None => style.fg(colour(word)?),
            };
        }
        Ok(Self(style))
    }
}

impl Layered for Style {
    type Layer = StyleText;

    fn apply(&mut self, layer: StyleText) {
        *self = layer.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_in() -> impl Iterator<Item = (&'static str, Theme)> {
        Theme::built_in_names().map(|name| (name, Theme::built_in(name).unwrap().unwrap()))
    }

    /// As WCAG defines it. The first sixteen colours are the terminal's to choose, and have none.
    fn compute_luminance(colour: Option<Color>) -> Option<f64> {
        let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
        let channels = match colour? {
            Color::Rgb(red, green, blue) => [red, green, blue],
            Color::Indexed(grey @ 232..) => [8 + 10 * (grey - 232); 3],
            Color::Indexed(cube @ 16..) => [36, 6, 1].map(|unit| level((cube - 16) / unit % 6)),
            _ => return None,
        };
        let [red, green, blue] = channels.map(|channel| match f64::from(channel) / 255.0 {
            dark @ ..=0.04045 => dark / 12.92,
            light => ((light + 0.055) / 1.055).powf(2.4),
        });
        Some(0.2126 * red + 0.7152 * green + 0.0722 * blue)
    }

    fn compute_contrast(style: Style) -> Option<f64> {
        let [ink, paper] =
            [compute_luminance(style.fg)? + 0.05, compute_luminance(style.bg)? + 0.05];
        Some(ink.max(paper) / ink.min(paper))
    }

    #[test]
    fn all_text_has_enough_contrast_on_every_background() {
        assert_eq!(
            compute_contrast(Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(231))),
            Some(21.0)
        );
        let coloured = built_in().filter(|(_, theme)| compute_contrast(theme.text).is_some());
        let (mut names, mut weak) = (Vec::new(), Vec::new());
        for (name, it) in coloured {
            names.push(name);
            let marks = [it.definition, it.usage, it.found, it.added_word, it.removed_word];
            let signs = [it.added, it.removed, it.moved, it.good, it.warning, it.error, it.accent];
            let words = [it.keyword, it.opcode, it.type_name, it.value, it.global, it.number];
            let others = [it.string, it.label, it.comment, it.text, it.faint, it.title, it.key];
            let papers =
                [it.text, it.bar, it.cursor, it.subject, it.linked, it.added_line, it.removed_line];
            for ink in [&marks[..], &signs, &words, &others].concat() {
                let styles = papers.iter().map(|paper| it.text.patch(*paper).patch(ink));
                weak.extend(
                    styles
                        .filter(|style| compute_contrast(*style).unwrap() < 4.5)
                        .map(|style| (name, style.fg, style.bg)),
                );
            }
        }
        assert_eq!((names, weak), (vec!["dark", "light", "colour-blind"], vec![]));
    }

    /// Every other role comes with a sign or a word.
    #[test]
    fn marks_inside_a_line_differ_in_more_than_colour() {
        for (name, it) in built_in() {
            let marks = [it.definition, it.usage, it.found, it.added_word, it.removed_word];
            assert!(marks.iter().all(|mark| !mark.add_modifier.is_empty()), "{name}");
            assert_ne!(it.definition.add_modifier, it.usage.add_modifier, "{name}");
        }
    }
}
