//! Snapshots of text that the program writes for people.

use std::panic::Location;
use std::path::Path;

use regex::regex;

/// Replaces the paths and LLVM patch versions in `text`, which depend on the machine.
fn redact_text(text: &str) -> String {
    let text = text.replace(concat!(env!("CARGO_MANIFEST_DIR"), "/"), "");
    let text = regex!(r"(/[^\s/`']+)*/\.tmp\w{6}").replace_all(&text, "[TEMP]");
    let text = regex!(r"(/[^\s/`']+)+/((llc|clang)-\d+)").replace_all(&text, "$2");
    regex!(r"(LLVM \d\d)\.\d+\.\d+").replace_all(&text, "$1").into_owned()
}

/// Compares `text` with `snapshots/FILE-NAME.snap` beside the calling source file.
/// Several calls may share a `name`, if their text must be equal.
#[track_caller]
pub fn assert_text_snapshot(name: &str, text: impl AsRef<str>) {
    let caller = Path::new(env!("CARGO_MANIFEST_DIR")).join(Location::caller().file());
    let name = format!("{}-{name}", caller.file_stem().unwrap().display());
    insta::with_settings!({
        snapshot_path => caller.with_file_name("snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, redact_text(text.as_ref()));
    });
}
