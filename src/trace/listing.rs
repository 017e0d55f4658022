//! Code as a trace knows it: lines with stable ids, and every version that each line has had.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::StepRange;

/// Names a line through all its edits and moves. The stepper chooses the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineId(pub u32);

#[derive(Clone, Debug)]
pub struct LineVersion {
    pub id: LineId,
    pub text: Arc<str>,
    pub life: StepRange,
}

/// A listing being edited. Old versions stay linked in place, just above their replacements.
pub(super) struct Listing {
    versions: Vec<LineVersion>,
    /// The version below each version.
    below: Vec<Option<usize>>,
    top: Option<usize>,
    live: FxHashMap<LineId, usize>,
}

impl Listing {
    pub fn new(lines: impl IntoIterator<Item = (LineId, Arc<str>)>) -> Self {
        let mut listing =
            Self { versions: Vec::new(), below: Vec::new(), top: None, live: FxHashMap::default() };
        for (id, text) in lines {
            listing.link(listing.versions.len().checked_sub(1), id, text, StepRange::INITIAL);
        }
        listing
    }

    pub fn text(&self, id: LineId) -> Option<&str> {
        self.live.get(&id).map(|&version| &*self.versions[version].text)
    }

    pub fn versions(&self) -> &[LineVersion] {
        &self.versions
    }

    pub fn place(&mut self, id: LineId, after: Option<LineId>, text: Arc<str>, step: usize) {
        let above = after.and_then(|after| self.live.get(&after).copied());
        self.remove(id, step);
        self.link(above, id, text, StepRange::from_step(step));
    }

    pub fn remove(&mut self, id: LineId, step: usize) {
        if let Some(version) = self.live.remove(&id) {
            self.versions[version].life.end_at(step);
        }
    }

    fn link(&mut self, above: Option<usize>, id: LineId, text: Arc<str>, life: StepRange) {
        let version = self.versions.len();
        let link = above.map_or(&mut self.top, |above| &mut self.below[above]);
        let below = link.replace(version);
        self.below.push(below);
        self.versions.push(LineVersion { id, text, life });
        self.live.insert(id, version);
    }

    /// All versions from top to bottom, less those that none of the first `steps` showed.
    pub fn into_layout(self, steps: usize) -> Vec<LineVersion> {
        std::iter::successors(self.top, |&version| self.below[version])
            .map(|version| &self.versions[version])
            .map(|version| LineVersion { life: version.life.within(steps), ..version.clone() })
            .filter(|version| !version.life.is_empty())
            .collect()
    }
}
