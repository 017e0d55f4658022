//! Giving numbered values names, which survive a pass and are much faster for LLVM to print.

use std::borrow::Cow;

use super::Module;
use crate::code::line::{is_numbered, names};
use crate::code::rename_values;

/// Stands in front of each number.
const STEM: &str = "gfxstep.";

/// What `name` is called after [`with_named_values`].
fn given_name(name: &str) -> String {
    match name.strip_prefix('%').filter(|_| is_numbered(name)) {
        Some(number) => format!("%{STEM}{number}"),
        None => name.to_owned(),
    }
}

pub fn with_numbers_again(text: &str) -> String {
    text.replace(&format!("%{STEM}"), "%")
}

/// One definition of `module`. It stays as it is if types are numbered too, and so look like values.
pub fn with_named_values<'a>(function: &'a str, module: &Module) -> Cow<'a, str> {
    if module.entity("%0").is_some() {
        return function.into();
    }
    let mut named = String::with_capacity(2 * function.len());
    let mut entry = None;
    for (index, line) in function.split_inclusive('\n').enumerate() {
        if index == 0 {
            entry = Some(names(line).filter(|name| is_numbered(name)).count());
        } else if let Some(number) = entry.take().filter(|_| line.starts_with(' ')) {
            named.extend([STEM, &number.to_string(), ":\n"]);
        }
        if line.starts_with(|c: char| c.is_ascii_digit()) {
            named.push_str(STEM);
        }
        named.push_str(&rename_values(line, given_name));
    }
    named.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_labels_and_the_entry_get_names() {
        let text = "define i8 @f(i8 %0, i8 %x) {\n  br label %2\n2:\n  %3 = phi i8 [ %0, %1 ]\n}\n";
        let named = with_named_values(text, &Module::default()).replace(STEM, "n");
        let body = "n1:\n  br label %n2\nn2:\n  %n3 = phi i8 [ %n0, %n1 ]\n}\n";
        assert_eq!(named, format!("define i8 @f(i8 %n0, i8 %x) {{\n{body}"));
    }
}
