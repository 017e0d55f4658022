//! The active config and theme, which are reloaded while the UI runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::compile::{Request, WhatIf};
use crate::config::{Config, ConfigError, Theme};
use crate::llvm::Target;
use crate::ui::text::Highlighter;

pub struct Settings {
    pub config: Config,
    pub theme: Theme,
    /// `None` until it has loaded, after the first frame.
    pub highlighter: Option<Arc<Highlighter>>,
    /// The error in the config or theme as last saved.
    pub error: Option<ConfigError>,
    config_path: Option<PathBuf>,
    chosen_theme: Option<String>,
}

impl Settings {
    pub fn new(
        config: Config,
        config_path: Option<PathBuf>,
        chosen_theme: Option<String>,
    ) -> Result<Self, ConfigError> {
        let theme: Theme = load_theme(&config, chosen_theme.as_deref())?;
        Ok(Self { config, theme, highlighter: None, error: None, config_path, chosen_theme })
    }

    pub fn list_paths(&self) -> Vec<PathBuf> {
        let config: Option<PathBuf> = Config::find_path(self.config_path.as_deref());
        config.into_iter().chain(self.theme.path().map(Path::to_owned)).collect()
    }

    /// Reads the files again. Returns whether anything changed that LLVM's output depends on.
    pub fn reload(&mut self, request: &mut Request, what_if: &mut WhatIf) -> bool {
        let loaded = Config::load(self.config_path.as_deref()).and_then(|config| {
            let what_if = self.merge_rules(&config, what_if.clone())?;
            Ok((load_theme(&config, self.chosen_theme.as_deref())?, what_if, config))
        });
        self.error = loaded.as_ref().err().cloned();
        let Ok((theme, changed, config)) = loaded else { return false };
        let old: Config = std::mem::replace(&mut self.config, config);
        (self.theme, *what_if) = (theme, changed);
        let new: &Config = &self.config;
        // Command-line values still override the config.
        if request.llvm == old.llvm {
            request.llvm.clone_from(&new.llvm);
        }
        if request.timeout.as_secs() == old.limits.seconds {
            request.timeout = Duration::from_secs(new.limits.seconds);
        }
        let crate::config::Target { triple, cpu, features } = new.target.clone();
        request.default_target = Target { triple, cpu, features };
        (&old.llvm, &old.target, &old.rules, &old.limits)
            != (&new.llvm, &new.target, &new.rules, &new.limits)
    }

    /// Applies to `what_if` the rules that differ between `config` and the active config.
    fn merge_rules(&self, config: &Config, mut what_if: WhatIf) -> Result<WhatIf, ConfigError> {
        let old = &self.config.rules;
        what_if
            .rules
            .retain(|name, _| !old.contains_key(*name) || config.rules.contains_key(*name));
        for (name, value) in
            config.rules.iter().filter(|(name, value)| old.get(*name) != Some(value))
        {
            what_if
                .set_rule(name, value)
                .map_err(|error| config.locate_error(name, error.to_string()))?;
        }
        Ok(what_if)
    }

    pub fn choose_theme(&mut self, name: &str) {
        self.chosen_theme = Some(name.to_owned());
        match load_theme(&self.config, Some(name)) {
            Ok(theme) => self.theme = theme,
            Err(error) => self.error = Some(error),
        }
    }
}

/// A `chosen` theme overrides `NO_COLOR`, which overrides the configured one. A wrong name is an
/// error in either case.
fn load_theme(config: &Config, chosen: Option<&str>) -> Result<Theme, ConfigError> {
    let theme: Theme = config.load_theme(chosen)?;
    let no_colour: bool = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if no_colour && chosen.is_none() { config.load_theme(Some("mono")) } else { Ok(theme) }
}
