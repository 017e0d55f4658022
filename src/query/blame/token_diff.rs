//! The difference between two versions of an instruction, token by token.

use indexmap::IndexSet;

use crate::code::line;
use crate::timeline::find_common_subsequence;

pub enum TokenDiff {
    OnlyImplicitOperands,
    Reordered,
    /// The removed and the added tokens of each distinct edit, joined by spaces.
    Edits(IndexSet<[String; 2]>),
}

pub fn diff_tokens(old: &str, new: &str) -> TokenDiff {
    let [old, new]: [Vec<String>; 2] = [old, new].map(line::tokenize);
    if old == new {
        return TokenDiff::OnlyImplicitOperands;
    } else if old.len() == new.len() && old.iter().all(|token| new.contains(token)) {
        return TokenDiff::Reordered;
    }
    let (mut edits, mut start) = (IndexSet::new(), (0, 0));
    for end in find_common_subsequence(&old, &new).into_iter().chain([(old.len(), new.len())]) {
        let (removed, added): (&[String], &[String]) = (&old[start.0..end.0], &new[start.1..end.1]);
        if removed.len() == added.len() {
            edits.extend(removed.iter().zip(added).map(|(old, new)| [old.clone(), new.clone()]));
        } else {
            edits.insert([removed.join(" "), added.join(" ")]);
        }
        start = (end.0 + 1, end.1 + 1);
    }
    TokenDiff::Edits(edits)
}
