//! The order of a function's use lists, which steers the passes that walk them: reading it from the
//! text, and writing it back.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::syntax::{bracketed, fields, split_comment, words};
use super::{BlockId, Function, InstId, Type, Use, Value};

impl Function {
    /// Orders the uses as LLVM's parser would, and then as the text says that they were.
    pub(super) fn list_uses(&mut self) {
        let uses = self.insts.iter().flat_map(|(user, data)| {
            data.operands.iter().zip(0..).map(move |(&value, index)| (value, Use { user, index }))
        });
        // Uses above the definition go to a placeholder first, and moving them reverses them.
        let (forward, others): (Vec<_>, Vec<_>) = uses
            .filter(|(value, _)| !value.is_constant())
            .partition(|(value, used)| value.inst().is_some_and(|inst| used.user <= inst));
        for (value, used) in forward.into_iter().rev().chain(others) {
            self.uses.entry(value).or_default().push(used);
        }
        for directive in self.footer.clone().lines() {
            self.follow_directive(directive);
        }
        for block in self.blocks.keys() {
            self.follow_predecessor_comment(block);
        }
    }

    /// The directives that give LLVM's parser the present order of each local value's uses.
    pub(super) fn format_use_order(&self) -> String {
        let positions: FxHashMap<InstId, usize> = self.all_insts().zip(0..).collect();
        let values = (self.arguments.keys().map(Value::Argument))
            .chain(self.blocks().map(Value::Block))
            .chain(self.all_insts().map(Value::Inst));
        values.filter_map(|value: Value| self.format_directive(value, &positions)).collect()
    }

    /// `None` if the parser gives that order anyway, or if a use may not be one in LLVM's view.
    fn format_directive(
        &self,
        value: Value,
        positions: &FxHashMap<InstId, usize>,
    ) -> Option<String> {
        let uses: Vec<Use> = self.uses(value).collect();
        let get_type = |used: &Use| self.operand_type(used.user, used.index);
        let ty: &Type =
            get_type(uses.first()?).filter(|ty| !matches!(ty, Type::Void | Type::Other(_)))?;
        let definition: Option<&usize> = value.inst().and_then(|inst: InstId| positions.get(&inst));
        if !uses
            .iter()
            .all(|used: &Use| get_type(used) == Some(ty) && positions.contains_key(&used.user))
        {
            return None;
        }
        // The parser's order, newest first: the uses below the definition from the last one up, and
        // then the uses above it from the first one down.
        let mut indices: Vec<usize> = (0..uses.len()).collect();
        indices.sort_by_key(|&index: &usize| {
            let key: (usize, usize) = (positions[&uses[index].user], uses[index].index);
            if Some(&key.0) <= definition { Err(key) } else { Ok(Reverse(key)) }
        });
        (!indices.is_sorted()).then(|| {
            let indices: Vec<String> = indices.iter().map(usize::to_string).collect();
            format!("  uselistorder {ty} {}, {{ {} }}\n", self.name(value), indices.join(", "))
        })
    }

    /// `uselistorder TYPE %value, { 1, 0, 2 }` gives each use, newest first, its new position.
    fn follow_directive(&mut self, line: &str) -> Option<()> {
        let mut parts = fields(line.trim_start().strip_prefix("uselistorder ")?);
        let value = self.value_named(words(parts.next()?).last()?)?;
        let positions = fields(bracketed(parts.next()?)?.0).map(|position| position.parse().ok());
        let positions: Vec<usize> = positions.collect::<Option<_>>()?;
        let mut placed: Vec<_> = positions.into_iter().zip(self.uses(value)).collect();
        placed.sort_unstable();
        self.reorder_uses(value, placed.into_iter().map(|(_, used)| used).collect())
    }

    fn follow_predecessor_comment(&mut self, block: BlockId) -> Option<()> {
        let comment = split_comment(self.blocks[block].label.as_deref()?).1;
        let mut edges: FxHashMap<&str, Vec<Use>> = FxHashMap::default();
        for edge in self.uses(block) {
            edges.entry(self.name(self.block_of(edge.user))).or_default().push(edge);
        }
        let names = fields(comment.trim_start().strip_prefix("; preds = ")?);
        let listed = names.map(|name| edges.get_mut(name)?.pop()).collect::<Option<_>>()?;
        self.reorder_uses(block.into(), listed)
    }

    /// An order that leaves some use out is not believed.
    fn reorder_uses(&mut self, value: Value, mut newest_first: Vec<Use>) -> Option<()> {
        newest_first.extend(self.uses.get(&value)?.iter().filter(|used| !self.is_real(used.user)));
        newest_first.reverse();
        let uses = self.uses.get_mut(&value).filter(|uses| uses.len() == newest_first.len())?;
        *uses = newest_first;
        Some(())
    }
}
