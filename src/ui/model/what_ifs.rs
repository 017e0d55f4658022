//! The active what-if, and its undo history.

use crate::compile::WhatIf;
use crate::trace::DecisionId;

#[derive(Default)]
pub struct WhatIfs {
    pub current: WhatIf,
    pub history: Vec<WhatIf>,
    /// The flips that match no decision.
    pub stale_flips: Vec<DecisionId>,
    /// Notes on the attributes that LLVM ignores.
    pub notes: Vec<String>,
}

impl WhatIfs {
    pub fn is_active(&self) -> bool {
        self.current != WhatIf::default()
    }

    /// Drops what has no meaning in another module: flips, per-function attributes and the history.
    pub fn clear_module_specific(&mut self) {
        self.current.flips.clear();
        self.current.attributes.retain(|attribute, _| attribute.function.is_none());
        self.history.clear();
    }
}
