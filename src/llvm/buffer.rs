//! A module as LLVM reads it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Format {
    /// Text or bitcode.
    Ir,
    Mir,
}

/// A module for LLVM to read. It is hashed once, being part of many keys.
#[derive(Clone, Debug)]
pub struct ModuleBuffer {
    pub format: Format,
    pub(super) bytes: Arc<[u8]>,
    hash: u64,
}

impl ModuleBuffer {
    pub fn new(format: Format, bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        Self { format, hash: rustc_hash::FxBuildHasher.hash_one(&bytes), bytes }
    }

    pub fn from_text(format: Format, text: impl Into<Arc<str>>) -> Self {
        Self::new(format, text.into())
    }

    pub fn as_text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok()
    }

    pub fn get_byte_count(&self) -> usize {
        self.bytes.len()
    }
}

impl PartialEq for ModuleBuffer {
    fn eq(&self, other: &Self) -> bool {
        self.format == other.format
            && (Arc::ptr_eq(&self.bytes, &other.bytes) || self.bytes == other.bytes)
    }
}

impl Eq for ModuleBuffer {}

impl Hash for ModuleBuffer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}
