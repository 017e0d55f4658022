//! Passes that are run as a list, as a test runs them, and not as part of llc's pipeline.

use super::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Llc,
    Opt,
}

/// How a list is given to which tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ListSyntax {
    /// `llc -run-pass=a,b`
    RunPass,
    /// `llc -passes=a,b`
    LlcPasses,
    /// `opt -passes=a,b`
    OptPasses,
    /// `opt -a -b`
    OptFlags,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PassList {
    pub syntax: ListSyntax,
    /// Each as the tool takes it, such as `function(structurizecfg<skip-uniform-regions>)`.
    pub items: Vec<String>,
}

impl PassList {
    /// Splits `function(a<x>,b),c` into `function(a<x>)`, `function(b)` and `c`.
    pub fn parse(spelling: ListSyntax, text: &str) -> Self {
        let one_by_one = |item: &str| {
            let inner = ["module(", "function(", "machine-function("]
                .into_iter()
                .find_map(|start| Some((start, item.strip_prefix(start)?.strip_suffix(')')?)));
            inner.map_or_else(
                || vec![item.to_owned()],
                |(start, inner)| {
                    split_top_level(inner).map(|pass| format!("{start}{pass})")).collect()
                },
            )
        };
        Self { syntax: spelling, items: split_top_level(text).flat_map(one_by_one).collect() }
    }

    pub fn get_tool(&self) -> Tool {
        match self.syntax {
            ListSyntax::RunPass | ListSyntax::LlcPasses => Tool::Llc,
            ListSyntax::OptPasses | ListSyntax::OptFlags => Tool::Opt,
        }
    }

    pub fn get_format(&self) -> Format {
        if self.get_tool() == Tool::Opt { Format::Ir } else { Format::Mir }
    }

    pub fn slice(&self, range: std::ops::Range<usize>) -> Self {
        Self { syntax: self.syntax, items: self.items[range].to_vec() }
    }

    /// The name of each pass, and its parameters.
    pub fn list_passes(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.items.iter().map(|item| {
            let pass = item.rsplit('(').next().unwrap_or("").trim_end_matches(')');
            let (name, parameters) =
                pass.trim_end_matches('>').split_once('<').unwrap_or((pass, ""));
            (name, parameters.split(';').filter(|parameter| !parameter.is_empty()).collect())
        })
    }

    /// Those that are no verifier.
    pub fn list_transforms(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.list_passes()
            .filter(|(name, _)| !["verify", "machineverifier", "require"].contains(name))
    }

    /// With no items, the tool reads, verifies and prints.
    pub(super) fn options(&self) -> Vec<String> {
        let list = self.items.join(",");
        let passes = match self.syntax {
            // opt takes this spelling only if one of the passes is a back end's, so an idle one is added.
            ListSyntax::OptFlags => self
                .items
                .iter()
                .map(|pass| format!("-{pass}"))
                .chain(["-amdgpu-aa".to_owned()])
                .collect(),
            ListSyntax::OptPasses if list.is_empty() => Vec::new(),
            _ if list.is_empty() => vec!["-run-pass=none".to_owned()],
            ListSyntax::RunPass => vec![format!("-run-pass={list}")],
            ListSyntax::LlcPasses | ListSyntax::OptPasses => vec![format!("-passes={list}")],
        };
        (self.get_tool() == Tool::Opt).then(|| "-S".to_owned()).into_iter().chain(passes).collect()
    }
}

fn split_top_level(list: &str) -> impl Iterator<Item = &str> {
    let mut depth: i32 = 0;
    let items = list.split(move |c| {
        depth += i32::from("(<".contains(c)) - i32::from(")>".contains(c));
        c == ',' && depth == 0
    });
    items.filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_list_is_taken_pass_by_pass() {
        let list = PassList::parse(ListSyntax::OptPasses, "function(a<x;y>,loop(b,c)),verify");
        assert_eq!(list.items, ["function(a<x;y>)", "function(loop(b,c))", "verify"]);
        assert_eq!(
            list.list_transforms().collect::<Vec<_>>(),
            [("a", vec!["x", "y"]), ("b,c", vec![])]
        );
    }
}
