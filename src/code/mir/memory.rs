//! What an instruction's memory operands say of the memory that it touches.

use regex::regex;

use super::Inst;

#[derive(Clone, Copy, Debug)]
pub struct MemoryOperand<'a>(&'a str);

impl Inst {
    pub fn memory_operands(&self) -> impl Iterator<Item = MemoryOperand<'_>> + Clone {
        MemoryOperand::all_in(self.memory.as_deref().unwrap_or(""))
    }
}

impl<'a> MemoryOperand<'a> {
    /// `list` is what follows an instruction's `::`.
    pub fn all_in(list: &'a str) -> impl Iterator<Item = Self> + Clone {
        let inner = list.trim().strip_prefix('(').and_then(|list| list.strip_suffix(')'));
        inner.into_iter().flat_map(|inner| inner.split("), (")).map(Self)
    }

    fn says(self, word: &str) -> bool {
        self.0.split(' ').take_while(|own| !own.starts_with('(')).any(|own| own == word)
    }

    pub fn loads(self) -> bool {
        self.says("load")
    }

    pub fn stores(self) -> bool {
        self.says("store")
    }

    pub fn is_invariant(self) -> bool {
        self.says("invariant")
    }

    pub fn space(self) -> u32 {
        self.0.rsplit_once(", addrspace ").and_then(|(_, space)| space.parse().ok()).unwrap_or(0)
    }

    /// Where it is, less any offset: `%ir.p`, `@table`, `%stack.0`, a constant in backticks.
    pub fn base(self) -> Option<&'a str> {
        let base = regex!(r#" (?:from|into|on) (`[^`]*`|[%@](?:ir\.)?"[^"]*"|[^ ,]+)"#);
        Some(base.captures(self.0)?.get(1)?.as_str())
    }

    /// The base, if it is a value of the IR.
    pub fn pointer(self) -> Option<&'a str> {
        self.base().filter(|base| base.starts_with("%ir.") || base.starts_with(['@', '`']))
    }

    /// The name that the IR has for a pointer that is an argument or a result.
    pub fn pointer_name(self) -> Option<String> {
        Some(format!("%{}", self.base()?.strip_prefix("%ir.")?))
    }

    /// Whether the pointer is the IR value `name`, or a constant expression on it.
    pub fn points_to(self, name: &str) -> bool {
        self.pointer().is_some_and(|pointer| {
            pointer.replacen("%ir.", "%", 1) == name || pointer.ends_with(&format!(" {name}`"))
        })
    }

    /// The node of one kind of metadata, such as `!alias.scope`.
    pub fn tag(self, kind: &str) -> Option<&'a str> {
        self.0.split(", ").find_map(|field| field.strip_prefix(kind)?.strip_prefix(' '))
    }

    /// All that alias analysis goes by, beside the pointer.
    pub fn alias_tags(self) -> [Option<&'a str>; 4] {
        ["!tbaa", "!alias.scope", "!noalias", "!noalias.addrspace"].map(|kind| self.tag(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operand_of_a_list_is_read_on_its_own() {
        let list = "(invariant load (s32) from %ir.\"a b\" + 4, align 1), (store (s32) into \
                    `ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @t, i32 4)`, !noalias !5, addrspace 3)";
        let [load, store] = MemoryOperand::all_in(list).collect::<Vec<_>>()[..] else { panic!() };
        assert!(load.loads() && load.is_invariant() && !load.stores() && store.stores());
        assert_eq!((load.pointer_name().as_deref(), load.space()), (Some("%\"a b\""), 0));
        assert_eq!((store.tag("!noalias"), store.space()), (Some("!5"), 3));
        assert!(store.pointer().unwrap().ends_with("i32 4)`"));
    }
}
