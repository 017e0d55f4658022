//! What a function costs, as LLVM reports it.

use rustc_hash::FxHashMap;
use serde::Serialize;

/// A figure is `None` where LLVM leaves it to the linker or does not give it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Resources {
    pub instructions: u32,
    pub vgprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub agprs: Option<u32>,
    /// Dwords of SGPRs and VGPRs that are saved: as the code object counts them for a kernel, and
    /// otherwise as LLVM marks them in the code.
    pub spills: Option<u32>,
    pub occupancy: Option<u32>,
    /// For each lane.
    pub scratch_bytes: Option<u32>,
    /// For each workgroup.
    pub lds_bytes: Option<u32>,
}

impl Resources {
    /// The figures that are left off a crowded screen while they are 0.
    pub const RARE: [&str; 3] = ["AGPRs", "scratch", "LDS"];

    pub fn figures(&self) -> [(&'static str, Option<u32>); 8] {
        [
            ("instructions", Some(self.instructions)),
            ("VGPRs", self.vgprs),
            ("SGPRs", self.sgprs),
            ("AGPRs", self.agprs),
            ("spills", self.spills),
            ("occupancy", self.occupancy),
            ("scratch", self.scratch_bytes),
            ("LDS", self.lds_bytes),
        ]
    }

    /// "VGPRs 19 → 14", for each figure that differs.
    pub fn changes_from(&self, before: &Self) -> Vec<String> {
        let show = |figure: Option<u32>| {
            figure.map_or_else(|| "?".to_owned(), |figure| figure.to_string())
        };
        let pairs =
            before.figures().into_iter().zip(self.figures()).filter(|(old, new)| old != new);
        pairs
            .map(|((name, old), (_, new))| format!("{name} {} → {}", show(old), show(new)))
            .collect()
    }

    /// Takes the figure from a comment such as `NumVgprs: 8`, if it is one of ours.
    pub(super) fn read_comment(&mut self, comment: &str, symbols: &Symbols) {
        let Some((name, value)) = comment.split_once(": ") else { return };
        let figure = match name {
            "NumVgprs" => &mut self.vgprs,
            "NumSgprs" | "TotalNumSgprs" => &mut self.sgprs,
            "NumAgprs" => &mut self.agprs,
            "Occupancy" => &mut self.occupancy,
            "ScratchSize" => &mut self.scratch_bytes,
            "LDSByteSize" => &mut self.lds_bytes,
            _ => return,
        };
        *figure = symbols.evaluate(value.split(" bytes/").next().unwrap_or(value).trim());
    }
}

/// The figures that are known.
impl std::fmt::Display for Resources {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let known = self
            .figures()
            .into_iter()
            .filter_map(|(name, figure)| Some(format!("{name} {}", figure?)));
        f.write_str(&known.collect::<Vec<_>>().join(", "))
    }
}

/// The file's `.set` symbols. Where a function calls another, LLVM gives its figures in these.
#[derive(Default)]
pub(super) struct Symbols<'a>(FxHashMap<&'a str, u32>);

impl<'a> Symbols<'a> {
    pub fn parse(assembly: &'a str) -> Self {
        let lines =
            assembly.lines().filter_map(|line| line.strip_prefix("\t.set ")?.split_once(", "));
        let definitions: Vec<_> = lines.collect();
        let mut symbols = Self::default();
        // Callees come before their callers, but the module's maximums come last.
        for (name, expression) in definitions.iter().chain(&definitions) {
            if let Some(value) = symbols.evaluate(expression) {
                symbols.0.insert(name, value);
            }
        }
        symbols
    }

    /// Whether `function` or a callee recurses, or has an alloca of variable size.
    pub fn has_dynamic_stack(&self, function: &str) -> bool {
        ["has_recursion", "has_dyn_sized_stack"].iter().any(|flag: &&str| {
            let is_set =
                |prefix: &&str| self.0.get(&*format!("{prefix}{function}.{flag}")) == Some(&1);
            ["", ".L"].iter().any(is_set)
        })
    }

    /// A sum of numbers, symbols and `max`es of such sums. An `or` of flags is their `max`.
    fn evaluate(&self, expression: &str) -> Option<u32> {
        self.sum(expression, 0).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
    }

    /// The sum that `text` starts with, and what follows it.
    fn sum<'t>(&self, mut text: &'t str, depth: usize) -> Option<(u32, &'t str)> {
        let mut total: u32 = 0;
        loop {
            let (value, rest) = self.term(text, depth)?;
            total = total.checked_add(value)?;
            match rest.strip_prefix('+') {
                Some(next) => text = next,
                None => return Some((total, rest)),
            }
        }
    }

    fn term<'t>(&self, text: &'t str, depth: usize) -> Option<(u32, &'t str)> {
        const MAX_DEPTH: usize = 16;
        let Some(mut inside) = ["max(", "or(", "("].iter().find_map(|open| text.strip_prefix(open))
        else {
            let (word, rest) = text.split_at(text.find(['+', ',', ')']).unwrap_or(text.len()));
            return Some((word.parse().ok().or_else(|| self.0.get(word).copied())?, rest));
        };
        let mut most = 0;
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        loop {
            let (value, rest) = self.sum(inside, depth)?;
            most = value.max(most);
            match rest.strip_prefix(", ") {
                Some(next) => inside = next,
                None => return Some((most, rest.strip_prefix(')')?)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_in_symbols_is_worked_out_or_left_unknown() {
        let symbols = Symbols::parse("\t.set k.v, max(32, all.v)\n\t.set all.v, 41\n");
        assert_eq!(symbols.evaluate("k.v+6"), Some(47));
        assert_eq!(symbols.evaluate("16+(max(k.v, 8+all.v))"), Some(65));
        assert_eq!(symbols.evaluate("occupancy(8, k.v)"), None);
        assert_eq!(symbols.evaluate("max(1, elsewhere.v)"), None);
    }
}
