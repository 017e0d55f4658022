//! Edits of a module's text that leave its instructions alone.

use std::borrow::Cow;

use regex::{Captures, Regex, regex};

use super::module::defined_function;

pub fn has_use_order(module: &str) -> bool {
    module.contains("uselistorder ")
}

/// `module` without `uselistorder` directives.
pub fn remove_use_order(module: &str) -> Cow<'_, str> {
    regex!(r"(?m)^\n?; uselistorder directives\n|^ *uselistorder(_bb)? .*\n")
        .replace_all(module, "")
}

/// Removes the `uselistorder` directives of globals and constants from IR or a MIR file. Each counts
/// the uses in the whole module, so an edit of any function invalidates it, and LLVM 19 and 20
/// miscount some themselves.
pub fn remove_global_use_order(text: &str) -> Cow<'_, str> {
    // In a MIR file, the module is indented by two spaces.
    let directive: &Regex = if text.starts_with("---") {
        regex!(r"(?m)^  uselistorder(_bb)? .*\n")
    } else {
        regex!(r"(?m)^uselistorder(_bb)? .*\n")
    };
    directive.replace_all(text, "")
}

/// `module` with every definition but `function` made `available_externally`, so that no machine
/// pass runs on it.
pub fn exclude_other_definitions(module: &str, function: &str) -> String {
    let header: &Regex = regex!(
        r"(?m)^define (?:(?:private|internal|weak\w*|linkonce\w*|available_externally) )?(.*)"
    );
    let rewrite = |found: &Captures| -> String {
        if defined_function(&found[0]).as_deref() == Some(function) {
            return found[0].to_owned();
        }
        let rest: Cow<str> = regex!(r" comdat(\(\$[^)]*\))?").replace(&found[1], "");
        format!("define available_externally {rest}")
    };
    header.replace_all(module, rewrite).into_owned()
}
