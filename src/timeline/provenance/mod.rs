//! Mapping each instruction after a pass to the instructions before the pass that it derives from.
//!
//! From release 21 LLVM prints the address of each instruction, and during register allocation it
//! prints slot indexes. Those, and the single definition of a virtual register, are identities that
//! LLVM maintains. A mapping that is based on anything else is marked as uncertain.

mod listing;
mod mapping;
mod matching;
mod new_instructions;

use std::sync::{Arc, OnceLock};

use super::events::{Timeline, TimelineEntry};
use crate::code::Language;
use listing::Listing;
pub use mapping::{IselMapping, Mapping, MappingKind, PassMappings};
use matching::Matching;

pub struct InstructionProvenance {
    pub timeline: Arc<Timeline>,
    /// The same passes with a name for every IR value, for releases that print no addresses.
    named: Option<Timeline>,
    pub isel_mappings: Vec<IselMapping>,
    pub has_addresses: bool,
    mappings: Vec<OnceLock<PassMappings>>,
}

impl InstructionProvenance {
    pub fn new(
        timeline: Arc<Timeline>,
        named: Option<Timeline>,
        isel_mappings: Vec<IselMapping>,
    ) -> Self {
        let mappings: Vec<OnceLock<PassMappings>> =
            timeline.entries.iter().map(|_| OnceLock::new()).collect();
        let has_addresses: bool = timeline.entries.iter().any(|entry| entry.after.has_addresses());
        Self { timeline, named, isel_mappings, has_addresses, mappings }
    }

    /// Each entry that changed a line or an identity, with its index.
    pub fn iter_changed_entries(&self) -> impl DoubleEndedIterator<Item = (usize, &TimelineEntry)> {
        self.timeline.entries.iter().enumerate().filter(|(_, entry)| entry.changed)
    }

    /// The entry at `entry_index` must have the same language before and after.
    pub fn get_mappings(&self, entry_index: usize) -> &PassMappings {
        self.mappings[entry_index].get_or_init(|| {
            let entry: &TimelineEntry = &self.timeline.entries[entry_index];
            let named = self.named.as_ref().and_then(|named| named.find_entry(&entry.pass)).filter(
                |named| {
                    entry.after.language == Language::Ir
                        && named.before.has_same_opcodes(&entry.before)
                        && named.after.has_same_opcodes(&entry.after)
                },
            );
            let TimelineEntry { before, after, .. } = named.unwrap_or(entry);
            let [old, new]: [Listing; 2] = [before, after].map(Listing::new);
            let mut matching: Matching = matching::match_kept_instructions(&old, &new, &entry.pass);
            new_instructions::match_new_instructions(&old, &new, &mut matching, &entry.pass);
            matching.mark_redirected_jumps(&old, &new);
            PassMappings::new(entry, matching.mappings.into_iter().flatten())
        })
    }

    pub fn bytes(&self) -> usize {
        let line_count: usize =
            self.iter_changed_entries().map(|(_, entry)| entry.after.lines.len()).sum();
        let mapping_bytes: usize = line_count * (size_of::<Mapping>() + size_of::<Vec<usize>>());
        self.timeline.get_byte_count()
            + self.named.as_ref().map_or(0, Timeline::get_byte_count)
            + mapping_bytes
    }
}
