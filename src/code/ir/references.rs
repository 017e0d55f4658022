//! Whether texts of two modules say the same, with all that they refer to.
//!
//! The number of a `!7` or `#7` means nothing across two modules, so each is followed to what it
//! stands for, and so is each global and named type. Metadata may be cyclic: a pair that is being
//! compared is taken to agree wherever it is met again.

use std::borrow::Cow;

use regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::{offset_in, parameters, split_comment, words};
use super::{Module, global_names};

/// The characters of each side that a report shows.
const WIDTH_SHOWN: usize = 400;

/// How two versions of `function`, defined or declared, differ outside its body: in linkage, calling
/// convention, types, attributes or metadata. Parameter names do not count.
pub fn header_difference(function: &str, ours: &Module, llvms: &Module) -> Option<String> {
    let name = format!("@{function}");
    let headers = [ours, llvms].map(|module| module.entity(&name).unwrap_or(""));
    References::between(ours, llvms).compare_headers(headers).err()
}

pub(super) struct References<'m> {
    modules: [&'m Module; 2],
    met: FxHashSet<[String; 2]>,
    /// For each side, the other side's node that each `distinct` one is paired with.
    partners: [FxHashMap<String, String>; 2],
}

impl<'m> References<'m> {
    pub fn between(ours: &'m Module, llvms: &'m Module) -> Self {
        Self { modules: [ours, llvms], met: FxHashSet::default(), partners: Default::default() }
    }

    pub fn compare_headers(&mut self, headers: [&str; 2]) -> Result<(), String> {
        let headers = headers.map(without_parameter_names);
        self.compare(headers.each_ref().map(|header| &**header))
            .map_err(|found| format!("a difference in the function's header{found}"))
    }

    /// The error is a line for each side: the first two texts that differ.
    pub fn compare(&mut self, texts: [&str; 2]) -> Result<(), String> {
        // One side may spell a node out where the other gives its number.
        let texts = match texts.map(is_numbered) {
            [true, true] => texts.map(Cow::Borrowed),
            _ => [0, 1].map(|side| Cow::Borrowed(body(self.modules[side], texts[side]))),
        };
        let mut open = vec![texts];
        while let Some([ours, llvms]) = open.pop() {
            let report = || format!("\nstepper: {ours:.WIDTH_SHOWN$}\nLLVM: {llvms:.WIDTH_SHOWN$}");
            if without_numbers(&ours) != without_numbers(&llvms) {
                return Err(report());
            }
            // A unit lists what all the module's functions use, and no function's pass edits it.
            if ours.starts_with("distinct !DICompileUnit(") {
                continue;
            }
            for pair in references(&ours).zip(references(&llvms)) {
                let pair: [&str; 2] = pair.into();
                if self.met.insert(pair.map(str::to_owned)) {
                    let meanings = [0, 1].map(|side| meaning(self.modules[side], pair[side]));
                    if meanings[0].starts_with("distinct ") && !self.pair_up(pair) {
                        return Err(report() + "\nthey differ in which distinct nodes they share");
                    }
                    open.push(meanings);
                }
            }
        }
        Ok(())
    }

    /// False if either has a partner already.
    fn pair_up(&mut self, nodes: [&str; 2]) -> bool {
        (0..2).all(|side| {
            self.partners[side].insert(nodes[side].to_owned(), nodes[1 - side].to_owned()).is_none()
        })
    }
}

/// Each `!7`, `#7`, `@global` and `%type` outside quoted text.
fn references(text: &str) -> impl Iterator<Item = &str> {
    let pattern = regex!(r#""[^"]*"|[!#][0-9]+|[@%](?:"[^"]*"|[-a-zA-Z0-9._$]+)"#);
    let may_have_any = text.bytes().any(|byte| matches!(byte, b'!' | b'#' | b'@' | b'%'));
    let found = may_have_any.then(|| pattern.find_iter(text)).into_iter().flatten();
    found.map(|found| found.as_str()).filter(|found| !found.starts_with('"'))
}

fn is_numbered(reference: &str) -> bool {
    reference.strip_prefix(['!', '#']).is_some_and(|number| number.parse::<u32>().is_ok())
}

/// `text` with each `!7` and `#7` cut down to its sign.
pub(super) fn without_numbers(text: &str) -> String {
    let (mut blind, mut copied) = (String::with_capacity(text.len()), 0);
    for reference in references(text).filter(|reference| is_numbered(reference)) {
        blind.push_str(&text[copied..=offset_in(text, reference)]);
        copied = offset_in(text, reference) + reference.len();
    }
    blind + &text[copied..]
}

/// What a `!7` or `#7` stands for. Any other text stands for itself.
pub(super) fn body<'t>(module: &'t Module, text: &'t str) -> &'t str {
    let line = module.entity(text).filter(|_| is_numbered(text));
    line.and_then(|line| line.split_once(" = ")).map_or(text, |(_, body)| body)
}

/// Empty for what the module lacks.
fn meaning<'m>(module: &'m Module, reference: &str) -> Cow<'m, str> {
    if reference.starts_with('@') {
        let name = global_names(reference).next().unwrap_or_default();
        return without_parameter_names(module.entity(&format!("@{name}")).unwrap_or(""));
    }
    let line = module.entity(reference).and_then(|line| line.split_once(" = "));
    line.map_or("", |(_, body)| split_comment(body).0).into()
}

fn without_parameter_names(line: &str) -> Cow<'_, str> {
    let line = split_comment(line).0;
    let Some(parameters) = parameters(line).filter(|_| line.starts_with("define ")) else {
        return line.into();
    };
    let (mut kept, mut copied) = (String::new(), 0);
    let names = parameters.filter_map(|parameter| words(parameter).skip(1).last());
    for name in names.filter(|name| name.starts_with('%')) {
        kept.push_str(line[copied..offset_in(line, name)].trim_end());
        copied = offset_in(line, name) + name.len();
    }
    (kept + &line[copied..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "define amdgpu_ps void @f(i32 inreg %x) #0 !a !0 !b !1 {\n}\n\
        attributes #0 = { nounwind \"k\"=\"#1\" }\n\
        !0 = distinct !{!0, !2}\n!1 = distinct !{!1, !2}\n!2 = !{ptr @g}\n@g = global i32 1\n";

    fn differs(old: &str, new: &str) -> bool {
        assert!(TEXT.contains(old));
        header_difference("f", &Module::new(TEXT), &Module::new(TEXT.replace(old, new))).is_some()
    }

    #[test]
    fn numbers_and_parameter_names_do_not_count() {
        assert!(!differs("#0", "#5") && !differs("!2", "!9") && !differs("%x", "%0"));
    }

    #[test]
    fn all_that_a_header_says_or_refers_to_does() {
        for (old, new) in [
            ("amdgpu_ps", "amdgpu_cs"),
            (" inreg", ""),
            ("nounwind ", ""),
            ("\"#1\"", "\"#2\""),
            ("!b !1", "!b !0"),
            ("i32 1", "i32 2"),
        ] {
            assert!(differs(old, new), "{new}");
        }
    }
}
