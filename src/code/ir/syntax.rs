//! Cutting a line of IR at its punctuation, with brackets and quoted text kept whole.

/// Each byte outside quoted text, with its offset and the number of brackets around it. A bracket
/// counts as outside itself.
pub(super) fn unquoted(text: &str) -> impl Iterator<Item = (usize, u8, usize)> + '_ {
    let (mut in_quotes, mut depth) = (false, 0_usize);
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        in_quotes ^= byte == b'"';
        if in_quotes || byte == b'"' {
            return None;
        }
        depth = depth.saturating_sub(usize::from(b")]}>".contains(&byte)));
        let around = depth;
        depth += usize::from(b"([{<".contains(&byte));
        Some((at, byte, around))
    })
}

fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let cuts = unquoted(text).filter(move |&(_, byte, depth)| byte == separator && depth == 0);
    let mut start = 0;
    let parts = cuts.map(|(at, ..)| at).chain([text.len()]).map(move |end| {
        let part = text[start..end].trim();
        start = end + 1;
        part
    });
    parts.filter(|part| !part.is_empty())
}

/// The parts of `text` between its outermost commas.
pub(super) fn fields(text: &str) -> impl Iterator<Item = &str> {
    split(text, b',')
}

/// The parts of `text` between its outermost spaces.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    split(text, b' ')
}

/// Where `part`, a slice of `text`, starts in it.
pub(super) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// What the bracket that opens `text` holds, and what follows its partner.
pub(super) fn bracketed(text: &str) -> Option<(&str, &str)> {
    let opened = text.starts_with(['(', '[', '{', '<']);
    let (close, ..) = unquoted(text).skip(1).find(|&(.., depth)| depth == 0).filter(|_| opened)?;
    Some((&text[1..close], &text[close + 1..]))
}

/// The length of the name that opens `text`, which follows a `%` or `@`.
pub(super) fn name_length(text: &str) -> usize {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map_or(0, |close| close + 2),
        None => {
            text.bytes().take_while(|b| b.is_ascii_alphanumeric() || b"._-$".contains(b)).count()
        }
    }
}

/// The length of the value that opens `text`: a name, or a constant of any kind.
pub(super) fn value_length(text: &str) -> Option<usize> {
    if text.starts_with(['%', '@']) {
        return Some(1 + name_length(&text[1..]));
    }
    let find = |wanted: &[u8]| {
        let mut outermost = unquoted(text).filter(|&(.., depth)| depth == 0);
        outermost.find(|(_, byte, _)| wanted.contains(byte)).map(|(at, ..)| at)
    };
    // A callee is followed by its arguments at once, and only metadata has brackets of its own there.
    let word = find(if text.starts_with('!') { b" ,\n" } else { b" ,\n(" }).unwrap_or(text.len());
    let past_brackets = |open: usize| Some(text.len() - bracketed(&text[open..])?.1.len());
    match &text[..word] {
        "" => None,
        "dso_local_equivalent" | "no_cfi" => Some(word + 2 + name_length(text.get(word + 2..)?)),
        "asm" => text.match_indices('"').nth(3).map(|(at, _)| at + 1),
        "blockaddress" | "+nan" | "-nan" | "+snan" | "-snan" => past_brackets(word),
        word if matches!(word, "splat" | "ptrauth") || word.parse::<super::Opcode>().is_ok() => {
            past_brackets(text.find(" (")? + 1)
        }
        _ => Some(word),
    }
}

/// The parameters of a `define` or `declare` line, or the arguments of a direct call.
pub(super) fn parameters(line: &str) -> Option<impl Iterator<Item = &str>> {
    let (at, ..) = unquoted(line).find(|&(_, byte, depth)| byte == b'@' && depth == 0)?;
    let name = &line[at + 1..];
    Some(fields(bracketed(&name[name_length(name)..])?.0))
}

/// The `N` of an `align N` among the outermost words of `text`.
pub(super) fn alignment(text: &str) -> Option<u64> {
    words(text).skip_while(|word| *word != "align").nth(1)?.trim_end_matches(',').parse().ok()
}

/// Splits a line before its comment and the spaces that lead up to it.
pub(super) fn split_comment(line: &str) -> (&str, &str) {
    let comment = line.contains(';').then(|| unquoted(line).find(|&(_, byte, _)| byte == b';'));
    line.split_at(line[..comment.flatten().map_or(line.len(), |(at, ..)| at)].trim_end().len())
}

/// Splits `text` after a leading `/* comment */ `. Returns `None` if the comment is not closed.
pub(super) fn split_leading_comment(text: &str) -> Option<(&str, &str)> {
    const CLOSE: &str = "*/ ";
    Some(text.split_at(if text.starts_with("/*") { text.find(CLOSE)? + CLOSE.len() } else { 0 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_and_quotes_stay_whole() {
        let line = r#"call { i8, i8 } @"a, (b"(ptr align 2 %p, i8 1), align 8"#;
        assert_eq!(fields(line).count(), 2);
        assert_eq!(parameters(line).unwrap().collect::<Vec<_>>(), ["ptr align 2 %p", "i8 1"]);
        assert_eq!(alignment(line), Some(8));
        assert_eq!(split_comment(r#"  %"a;" = x  ; why"#), (r#"  %"a;" = x"#, "  ; why"));
    }
}
