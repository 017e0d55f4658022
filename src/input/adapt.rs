//! The changes that our copy of a module needs before LLVM sees it.

use std::borrow::Cow;

use regex::{Captures, regex};
use rustc_hash::FxHashMap;

/// Gives `@0` and its like the names that the assembly uses: LLVM's dumps cannot tell them apart.
pub fn name_unnamed_functions(text: &str) -> Cow<'_, str> {
    let definitions = regex!(r"(?m)^define [^@\n]*(@[0-9]+)\(").captures_iter(text);
    let unnamed: FxHashMap<String, usize> =
        definitions.map(|found| found[1].to_owned()).zip(1..).collect();
    if unnamed.is_empty() {
        return Cow::Borrowed(text);
    }
    regex!(r#""[^"\n]*"|@[0-9]+"#).replace_all(text, |found: &Captures| {
        unnamed
            .get(&found[0])
            .map_or_else(|| found[0].to_owned(), |number| format!("@__unnamed_{number}"))
    })
}
