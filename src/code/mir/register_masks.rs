//! The register masks of calls in a MIR file.

use regex::{Captures, Regex, regex};
use rustc_hash::FxHashMap;

/// `destination`, with each call given the mask that a call of the same callee has in `source`.
pub fn copy_register_masks(source: &str, destination: &str) -> String {
    let call: &Regex =
        regex!(r#"(@(?:"[^"]*"|[^\s,]+))((?:, -?\d+)?, )(csr_\w+|CustomRegMask\([^)]*\))"#);
    let masks: FxHashMap<&str, &str> = call
        .captures_iter(source)
        .map(|found: Captures| found.extract().1)
        .map(|[callee, _, mask]| (callee, mask))
        .collect();
    let replace_mask = |found: &Captures| {
        format!("{}{}{}", &found[1], &found[2], masks.get(&found[1]).unwrap_or(&&found[3]))
    };
    call.replace_all(destination, replace_mask).into_owned()
}
