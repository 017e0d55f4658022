//! The source names of C++ functions.

use std::fmt;

use cpp_demangle::{DemangleNodeType, DemangleOptions, DemangleWrite, Symbol};

/// Returns the function name in `symbol` without scope, template arguments and parameters: `blur`
/// for `_ZN3img4blurIfEEvPT_`. Returns `None` if `symbol` is not mangled.
pub fn demangle_base_name(symbol: &str) -> Option<String> {
    // The parser also accepts a bare type, such as `f` for `float`.
    let parsed: Symbol<&str> = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    let mut writer = BaseNameWriter::default();
    let options: DemangleOptions = DemangleOptions::new().no_params().no_return_type();
    parsed.structured_demangle(&mut writer, &options).ok()?;
    Some(writer.name).filter(|name| !name.is_empty())
}

/// Keeps the last unqualified name outside template arguments.
#[derive(Default)]
struct BaseNameWriter {
    open_nodes: Vec<DemangleNodeType>,
    name: String,
}

impl BaseNameWriter {
    fn is_in(&self, node: DemangleNodeType) -> bool {
        self.open_nodes.contains(&node)
            && !self.open_nodes.contains(&DemangleNodeType::TemplateArgs)
    }
}

impl DemangleWrite for BaseNameWriter {
    fn push_demangle_node(&mut self, node: DemangleNodeType) {
        self.open_nodes.push(node);
        if node == DemangleNodeType::UnqualifiedName && self.is_in(node) {
            self.name.clear();
        }
    }

    fn write_string(&mut self, text: &str) -> fmt::Result {
        if self.is_in(DemangleNodeType::UnqualifiedName) {
            self.name.push_str(text);
        }
        Ok(())
    }

    fn pop_demangle_node(&mut self) {
        self.open_nodes.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_name_has_no_scope_and_no_types() {
        for (symbol, expected) in [
            ("_Z4blurPf", Some("blur")),
            ("_Z4blurI5ImageEvT_", Some("blur")),
            ("_ZL4bluri", Some("blur")),
            ("_ZN3img4blurIfLi8EEEvPT_", Some("blur")),
            ("_ZN12_GLOBAL__N_1L4blurEv", Some("blur")),
            ("_Z4blurPU3AS1fDF16b.kd", Some("blur")),
            ("_ZNK4GridILi8ELb1EE2atIiEET_S2_", Some("at")),
            ("_ZN3img4GridINS_4CellIDv4_fEEJPU3AS1KDF16_4EDGEEE3RowIS3_E2atEv", Some("at")),
            ("_ZN5ImageIL4Kind1EE2atEi", Some("at")),
            ("_ZN5ImageplEi", Some("operator+")),
            ("_ZN5ImageIfEC2Ev", Some("Image")),
            ("_Z99blur", None),
            ("f", None),
        ] {
            assert_eq!(demangle_base_name(symbol).as_deref(), expected, "{symbol}");
        }
    }
}
