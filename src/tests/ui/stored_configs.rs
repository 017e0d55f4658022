//! What users saved with an earlier release still opens, and still means the same.
//!
//! `fixtures/format-1` has a config and a theme that name every setting, action and role of format 1.

use std::path::Path;

use gfxstep::config::{Action, Config};
use ratatui::style::Color;
use regex::regex;

use crate::support::TempDir;
use crate::support::samples::BYTE_LOOP;
use crate::ui::support::{LARGE, open};

const CONFIG: &str = include_str!("../fixtures/format-1/config.ron");
const THEME: &str = include_str!("../fixtures/format-1/theme.ron");

#[apply(test!)]
fn a_config_of_format_1_keeps_every_key() {
    let directory = TempDir::new();
    let config = Config::load(Some(Path::new(&directory.write("config.ron", CONFIG)))).unwrap();
    let bindings: Vec<_> = regex!(r"(?m)^ {8}(\w+): (\[.*\]),$").captures_iter(CONFIG).collect();
    assert!(bindings.len() > 60);
    for binding in bindings {
        let action: Action = ron::from_str(&binding[1]).unwrap();
        let keys: Vec<_> = ron::from_str(&binding[2]).unwrap();
        assert_eq!(config.keys.iter_keys(action).collect::<Vec<_>>(), keys, "{}", &binding[1]);
    }
}

#[apply(test!)]
fn a_theme_of_format_1_keeps_every_role() {
    let directory = TempDir::new();
    let one_colour = regex!(r#"(?m)^( {4}\w+): ".*","#).replace_all(THEME, r#"$1: "99","#);
    let roles = one_colour.matches("\"99\"").count();
    let config = Config::load(Some(Path::new(&directory.write("config.ron", CONFIG)))).unwrap();
    config.load_theme(Some(&directory.write("saved.ron", THEME))).unwrap();
    let theme = config.load_theme(Some(&directory.write("one.ron", &*one_colour))).unwrap();
    assert_eq!(
        (theme.text.fg, theme.comment.fg),
        (Some(Color::Indexed(99)), Some(Color::Indexed(99)))
    );
    assert!(roles > 30 && format!("{theme:?}").matches("Indexed(99)").count() == roles);
}

#[apply(test!)]
fn a_key_that_the_user_bound_then_wins_over_a_newer_default() {
    let directory = TempDir::new();
    let config = CONFIG.replace(r#"step_into: ["s"]"#, r#"step_into: ["0", "^", "N"]"#);
    let mut terminal =
        open(&[BYTE_LOOP, "--config", &directory.write("config.ron", config)], LARGE);
    let screen = terminal.press("0^N").wait_for("step 4/");
    assert!(screen.contains("0 step") && !screen.contains("0 report"), "{screen}");
}
