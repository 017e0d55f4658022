//! The options that a tool's help lists.

use regex::regex;
use rustc_hash::FxHashMap;

/// Has IR text say in which order each value is used, as bitcode does.
pub const KEEP_USE_ORDER: &str = "-preserve-ll-uselistorder";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OptionKind {
    Setting,
    /// In opt's old spelling, a pass.
    Pass,
}

#[derive(Debug, Default)]
pub struct Options(FxHashMap<String, OptionKind>);

impl Options {
    pub(super) fn from_help(help: &str) -> Self {
        let mut kind: OptionKind = OptionKind::Setting;
        let options = help.lines().filter_map(|line: &str| {
            if !line.starts_with("   ") {
                let lists_passes: bool = line.contains("Optimizations available");
                kind = if lists_passes { OptionKind::Pass } else { OptionKind::Setting };
            }
            Some((regex!(r"^ +--?([^=\[ ]+)").captures(line)?[1].to_owned(), kind))
        });
        Self(options.collect())
    }

    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        let mut names: Vec<&str> = self.0.keys().map(String::as_str).collect();
        names.sort_unstable();
        names.into_iter()
    }

    /// The most hidden options are in no help.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn get_byte_count(&self) -> usize {
        self.0.keys().map(|name| size_of::<(String, OptionKind)>() + name.len()).sum()
    }

    pub fn is_pass(&self, name: &str) -> bool {
        self.0.get(name) == Some(&OptionKind::Pass)
    }
}
