//! The function numbers in labels: `.LBB7_3` is block 3 of the eighth function that LLVM emits.

use regex::{Captures, regex};

/// `assembly`, with the number that `get_number` gives each function in its labels and comments.
pub fn renumber_functions(assembly: &str, get_number: impl Fn(&str) -> Option<usize>) -> String {
    let pattern = regex!(r"; -- Begin function (.*)|(?-u:\b)(L?BB|Lfunc_begin|Lfunc_end)[0-9]+");
    let mut number: Option<usize> = None;
    let replace = |found: &Captures| match (found.get(1), number) {
        (None, Some(number)) => format!("{}{number}", &found[2]),
        (name, _) => {
            number = name.and_then(|name| get_number(name.as_str()));
            found[0].to_owned()
        }
    };
    pattern.replace_all(assembly, replace).into_owned()
}
