//! Settings, keys and themes. The root `config.ron` holds the defaults, and a user's file is a layer
//! over them.
//!
//! Users' files must open in every later release: fields, actions and roles may be added, and none
//! is removed or changes its meaning.

mod actions;
mod file;
mod keys;
mod layers;
mod theme;

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use indexmap::IndexMap;

pub use actions::Action;
pub use file::ConfigError;
use file::RonFile;
pub use keys::Keys;
use layers::{Layered, layered, replaced};
pub use theme::Theme;

layered! {
    /// The root `config.ron` explains the fields.
    Config from ConfigLayer {
        llvm: Option<String>,
        target: Target,
        rules: IndexMap<String, String>,
        limits: Limits,
        watch: bool,
        theme: String,
        mouse: bool,
        layout: Layout,
        keys: Keys,
    } and {
        user_file: Option<RonFile>,
        default_layout: Layout,
    }
}

layered! {
    Target from TargetLayer {
        triple: String,
        cpu: String,
        features: String,
    }
}

layered! {
    Limits from LimitsLayer {
        seconds: u64,
        candidates: u16,
    }
}

layered! {
    Layout from LayoutLayer {
        passes_width: Share,
        assembly_width: Share,
        lower_height: Share,
        steps_width: Share,
        fold_below: ScreenSize,
    }
}

layered! {
    ScreenSize from ScreenSizeLayer {
        columns: u16,
        rows: u16,
    }
}

/// A percentage that leaves room on both sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(try_from = "u16")]
pub struct Share(u16);

replaced!(Share);

impl Share {
    const MIN: u16 = 10;
    const MAX: u16 = 90;

    pub fn apply_to(self, length: u16) -> u16 {
        (u32::from(length) * u32::from(self.0) / 100) as u16
    }

    pub fn grow_by(&mut self, points: i16) {
        self.0 = self.0.saturating_add_signed(points).clamp(Self::MIN, Self::MAX);
    }
}

impl TryFrom<u16> for Share {
    type Error = String;

    fn try_from(percent: u16) -> Result<Self, String> {
        if (Self::MIN..=Self::MAX).contains(&percent) {
            Ok(Self(percent))
        } else {
            Err(format!("{percent} is not a percentage from {} to {}", Self::MIN, Self::MAX))
        }
    }
}

impl Config {
    /// The defaults under the file `explicit`, or else under the user's own if there is one.
    pub fn load(explicit: Option<&Path>) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        config.apply(RonFile::built_in("config.ron", include_str!("../../config.ron")).parse()?);
        config.default_layout = config.layout.clone();
        if let Some(path) =
            Self::find_path(explicit).filter(|path| explicit.is_some() || path.exists())
        {
            let file = RonFile::read(&path)?;
            config.apply(file.parse()?);
            config.user_file = Some(file);
            config.load_theme(None)?;
        }
        Ok(config)
    }

    /// Whether the user has sized the panes, in their file or with a key.
    pub fn has_custom_shares(&self) -> bool {
        let fold_below = self.layout.fold_below.clone();
        self.layout != Layout { fold_below, ..self.default_layout }
    }

    /// Where the user's file is, or would be.
    pub fn find_path(explicit: Option<&Path>) -> Option<PathBuf> {
        let usual = || etcetera::choose_base_strategy().ok().map(|base| base.config_dir());
        explicit.map(Path::to_owned).or_else(|| Some(usual()?.join("gfxstep/config.ron")))
    }

    /// The theme that `--theme` chose by name or path, or else the configured one.
    pub fn load_theme(&self, chosen: Option<&str>) -> Result<Theme, ConfigError> {
        let name = chosen.unwrap_or(&self.theme);
        let own_config = self.user_file.as_ref().map(|file| file.path.as_path());
        let directory =
            Self::find_path(own_config).and_then(|path| Some(path.parent()?.to_owned()));
        let directory = directory.unwrap_or_default();
        let as_path = if chosen.is_some() { PathBuf::from(name) } else { directory.join(name) };
        let own = directory.join(format!("themes/{name}.ron"));
        if own.is_file() {
            Theme::read(&own)
        } else if let Some(theme) = Theme::built_in(name) {
            theme
        } else if as_path.is_file() {
            Theme::read(&as_path)
        } else if chosen.is_some() {
            Err(ConfigError::Usage(theme::format_unknown_name(name)))
        } else {
            Err(self.locate_error(name, theme::format_unknown_name(name)))
        }
    }

    /// Locates an error that only the caller can detect, such as an unknown rule, at the string `value`.
    pub fn locate_error(&self, value: &str, message: String) -> ConfigError {
        match &self.user_file {
            Some(file) => file.locate_error(value, message),
            None => ConfigError::Usage(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use ratatui::style::{Color, Style};

    use super::keys::Key;
    use super::*;

    fn load_with(files: &[(&str, &[u8])]) -> Result<(Config, Theme), String> {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("themes")).unwrap();
        for (name, bytes) in files {
            std::fs::write(directory.path().join(name), bytes).unwrap();
        }
        let config = Config::load(Some(&directory.path().join("config.ron")));
        let prefix = format!("{}/", directory.path().display());
        let config = config.map_err(|error| error.to_string().replace(&prefix, ""))?;
        let theme = config.load_theme(None).unwrap();
        Ok((config, theme))
    }

    fn load(text: &str) -> Result<Config, String> {
        load_with(&[("config.ron", text.as_bytes())]).map(|(config, _)| config)
    }

    fn key(name: &str) -> Key {
        name.to_owned().try_into().unwrap()
    }

    #[test]
    fn a_file_overrides_just_what_it_names() {
        let config = load(r#"(llvm: "llc-21", target: (cpu: "gfx1100"))"#).unwrap();
        assert_eq!(config.llvm.as_deref(), Some("llc-21"));
        assert_eq!(config.target.cpu, "gfx1100");
        assert_eq!(config.target.triple, "amdgcn-amd-amdhsa");
        assert_eq!((config.limits.seconds, config.watch), (300, true));
    }

    #[test]
    fn every_action_has_a_default_key_of_its_own() {
        let keys = load("// nothing yet\n").unwrap().keys;
        assert_eq!(
            Action::iter_all().find(|action| keys.iter_keys(*action).next().is_none()),
            None
        );
    }

    #[test]
    fn a_rebound_key_leaves_its_old_action() {
        let keys = load(r#"(keys: {step_over: ["s", "N"]})"#).unwrap().keys;
        assert_eq!(keys.find_action(key("s")), Some(Action::StepOver));
        assert_eq!(keys.find_action(key("shift-n")), Some(Action::StepOver));
        assert_eq!(keys.find_action(key("n")), None);
        assert_eq!(keys.find_action(key("p")), Some(Action::StepBack));
    }

    #[test]
    fn an_error_has_its_line_and_column() {
        for (setting, expected) in [
            ("wacth: true", "2:3: unknown field `wacth`; the nearest is `watch`"),
            ("target: (gpu: \"x\")", "2:12: unknown field `gpu`; the nearest is `cpu`"),
            ("keys: {qiut: []}", "2:10: unknown action `qiut`; the nearest is `quit`"),
            ("keys: {quit: [\"ctrl-foo\"]}", "2:18: unknown key \"ctrl-foo\""),
            ("layout: (steps_width: 99)", "2:25: 99 is not a percentage"),
            ("theme: \"drak\"", "2:10: unknown theme `drak`"),
        ] {
            let error = load(&format!("(\n  {setting},\n)")).unwrap_err();
            assert!(error.starts_with(&format!("config.ron:{expected}")), "{error}");
        }
    }

    #[test]
    fn files_open_however_they_were_saved() {
        let text = "\u{feff}(\r\n  watch: false, // é\r\n)\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16, b"(watch: false) // \xe9\n"] {
            assert!(!load_with(&[("config.ron", bytes)]).unwrap().0.watch);
        }
    }

    #[test]
    fn a_theme_is_a_layer_over_a_built_in_one() {
        let with_theme = |theme: &str| {
            load_with(&[("config.ron", b"(theme: \"own\")"), ("themes/own.ron", theme.as_bytes())])
        };
        let (config, theme) = with_theme(r#"(extends: "light", key: "bold red on 7")"#).unwrap();
        assert_eq!(theme.key, Style::new().bold().red().bg(Color::Indexed(7)));
        assert_eq!(theme.text, config.load_theme(Some("light")).unwrap().text);
        let error = with_theme("(\n key: \"reed\")").unwrap_err();
        assert!(error.starts_with("themes/own.ron:2:8: unknown colour `reed`"), "{error}");
    }

    #[test]
    fn every_theme_file_is_built_in_and_loads() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/themes")).unwrap();
        for path in files.map(|file| file.unwrap().path()) {
            Theme::built_in(path.file_stem().unwrap().to_str().unwrap()).unwrap().unwrap();
        }
    }
}
