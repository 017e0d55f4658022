//! Which key does what.

use std::fmt;

use crokey::{KeyCombination, KeyCombinationFormat};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use indexmap::IndexMap;

use super::Action;
use super::layers::Layered;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Key(KeyCombination);

impl From<KeyEvent> for Key {
    fn from(mut event: KeyEvent) -> Self {
        // Terminals disagree on whether `?` comes with shift.
        if matches!(event.code, KeyCode::Char(c) if !c.is_ascii_alphabetic()) {
            event.modifiers.remove(KeyModifiers::SHIFT);
        }
        Self(event.into())
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        // crokey reads "G" as "g", and knows no character beyond ASCII.
        let mut characters = name.chars();
        if let (Some(only), None) = (characters.next(), characters.next()) {
            return Ok(KeyEvent::from(KeyCode::Char(only)).into());
        }
        let parsed = crokey::parse(&name).ok().filter(|key| key.is_ansi_compatible());
        parsed.map(Self).ok_or_else(|| {
            format!(
                "unknown key {name:?}; keys look like \"x\", \"G\", \"ctrl-r\" and \"pagedown\""
            )
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.codes.first(), self.0.modifiers) {
            (KeyCode::Char(c), KeyModifiers::NONE | KeyModifiers::SHIFT) if *c != ' ' => {
                write!(f, "{c}")
            }
            _ => f.write_str(&KeyCombinationFormat::default().to_string(self.0).to_lowercase()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys(Vec<(Key, Action)>);

impl Keys {
    pub fn find_action(&self, key: Key) -> Option<Action> {
        self.0.iter().find(|(bound, _)| *bound == key).map(|(_, action)| *action)
    }

    pub fn iter_keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.0.iter().filter(move |(_, bound)| *bound == action).map(|(key, _)| *key)
    }

    /// Returns the first key of `action`, or its name in the palette if it has no key.
    pub fn format_key(&self, action: Action) -> String {
        let in_palette = || format!("\"{}\" in the palette", action.get_description());
        self.iter_keys(action).next().map_or_else(in_palette, |key| key.to_string())
    }
}

impl Layered for Keys {
    type Layer = IndexMap<Action, Vec<Key>>;

    /// The layer wins a contested key, so a default added later never breaks a user's file.
    fn apply(&mut self, layer: Self::Layer) {
        for (action, keys) in layer {
            self.0.retain(|(key, bound)| *bound != action && !keys.contains(key));
            self.0.extend(keys.into_iter().map(|key| (key, action)));
        }
    }
}
