//! The selected pass, and the timeline that it belongs to.

use std::sync::Arc;

use super::published::Published;
use crate::analysis::Kind;
use crate::llvm::Pass;
use crate::query::registers::Peak;
use crate::timeline::{Timeline, TimelineEntry};

#[derive(Default)]
pub struct Passes {
    pub selected: Option<Pass>,
    pub timeline: Published<Arc<Timeline>>,
    /// The passes that have run so far, until there is a complete timeline.
    pub partial_timeline: Option<Arc<Timeline>>,
    /// The peak pressure for each entry of `timeline`, once measured.
    pub peaks: Arc<Vec<Option<Peak>>>,
}

impl Passes {
    pub fn get_timeline_so_far(&self) -> Option<&Arc<Timeline>> {
        self.timeline.get().or(self.partial_timeline.as_ref())
    }

    pub fn get_selected_entry(&self) -> Option<&TimelineEntry> {
        self.get_timeline_so_far()?.find_entry(self.selected.as_ref()?)
    }

    /// Returns the peak after the pass of `entry`, and the VGPR peak before it if the pass raised that.
    pub fn get_peak_after(&self, entry: &TimelineEntry) -> Option<(Peak, Option<u32>)> {
        let first: &TimelineEntry = self.timeline.get()?.entries.first()?;
        let index: usize = entry.pass.index.checked_sub(first.pass.index)?;
        let increase: Option<[u32; 2]> = Peak::find_rise(&self.peaks, index, Kind::Vgpr);
        Some(((*self.peaks.get(index)?)?, increase.map(|[before, _]| before)))
    }

    /// Returns what LLVM printed while the selected pass ran.
    pub fn get_messages(&self) -> &[String] {
        self.get_selected_entry().map_or(&[], |entry| &entry.messages)
    }

    /// Returns the id of the pass in which LLVM failed.
    pub fn get_failing_pass(&self) -> Option<&String> {
        self.timeline.get()?.failure.as_ref()?.failing_pass.as_ref()
    }
}
