//! The tools that a test needs. A missing one makes the test ignored, or failed under `CI=true`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::{catch_unwind, resume_unwind};

thread_local! {
    /// What this thread's test lacks. `None` on other threads.
    static MISSING: RefCell<Option<BTreeSet<String>>> = const { RefCell::new(None) };
}

/// The unwind payload that ends a test early.
struct Skipped;

/// Runs `test` and returns the requirements that it lacked.
pub fn collect_missing(test: fn()) -> BTreeSet<String> {
    MISSING.set(Some(BTreeSet::new()));
    match catch_unwind(test) {
        Err(payload) if !payload.is::<Skipped>() => resume_unwind(payload),
        _ => MISSING.take().unwrap(),
    }
}

fn record_missing(requirement: &str) {
    MISSING.with_borrow_mut(|missing| {
        missing.as_mut().expect("not on a test's own thread").insert(requirement.to_owned());
    });
}

/// Records that `requirement` is missing. The test continues, and is then reported as ignored.
pub fn report_missing(requirement: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "CI lacks {requirement}");
    record_missing(requirement);
}

/// Ends the test as ignored, also in CI. For a `requirement` that cannot be installed.
pub fn skip_test(requirement: &str) -> ! {
    record_missing(requirement);
    resume_unwind(Box::new(Skipped))
}

/// Ends the test unless `is_available`.
pub fn require(is_available: bool, requirement: &str) {
    if !is_available {
        report_missing(requirement);
        skip_test(requirement);
    }
}

/// Returns the path of `NAME-RELEASE`, for a test that can run in part without it.
fn find_tool(name: &str, release: u32) -> Option<String> {
    let name = format!("{name}-{release}");
    let path = which::which(&name).inspect_err(|_| report_missing(&name)).ok()?;
    Some(path.to_str().unwrap().to_owned())
}

/// Returns the path of `NAME-RELEASE`, or ends the test.
pub fn require_tool(name: &str, release: u32) -> String {
    find_tool(name, release).unwrap_or_else(|| skip_test(&format!("{name}-{release}")))
}

pub fn find_llc(release: u32) -> Option<String> {
    find_tool("llc", release)
}

pub fn require_llc(release: u32) -> String {
    require_tool("llc", release)
}
