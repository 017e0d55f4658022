//! A run, instruction by instruction, for those who want to look.

use std::sync::Arc;

use itertools::Itertools;

use super::shape::Scalar;

/// About 130 MB.
const MAX_VALUES: usize = 4 << 20;

/// One scalar across the wave. `None` is poison.
#[derive(Clone, Debug)]
pub(super) struct Part {
    scalar: Scalar,
    /// Just one if all are the same.
    lanes: Vec<Option<u128>>,
}

impl Part {
    pub fn new(scalar: Scalar, lanes: impl Iterator<Item = Option<u128>>) -> Self {
        let mut lanes: Vec<_> = lanes.collect();
        if lanes.iter().all(|lane| *lane == lanes[0]) {
            lanes = lanes.first().copied().into_iter().collect();
        }
        Self { scalar, lanes }
    }

    fn get(&self, lane: usize) -> Option<u128> {
        self.lanes.get(lane).or(self.lanes.first()).copied().flatten()
    }
}

/// A value that an instruction defined, or stored.
#[derive(Clone, Debug)]
pub struct Produced {
    pub name: Arc<str>,
    pub(super) parts: Vec<Part>,
}

impl Produced {
    /// The name of what a store stores.
    pub const STORED: &str = "stored";
    pub const RETURNED: &str = "returned";

    pub fn is_condition(&self) -> bool {
        matches!(self.parts[..], [Part { scalar: Scalar::Int(1), .. }])
    }

    /// Each of its scalars in one lane. `None` is poison.
    pub fn bits(&self, lane: usize) -> impl Iterator<Item = Option<u128>> {
        self.parts.iter().map(move |part| part.get(lane))
    }

    pub fn text(&self, lane: usize) -> String {
        let show =
            |part: &Part| part.get(lane).map_or("poison".to_owned(), |bits| part.scalar.show(bits));
        match &self.parts[..] {
            [only] => show(only),
            parts => format!("<{}>", parts.iter().map(show).join(", ")),
        }
    }
}

/// One instruction, run once by one wave.
#[derive(Clone, Debug)]
pub struct Executed {
    /// Its index in the snapshot.
    pub line: usize,
    pub wave: usize,
    /// The lanes that were on when it was done.
    pub exec: u64,
    pub values: Vec<Produced>,
}

/// What the function itself ran. Its callees are left out.
#[derive(Debug, Default)]
pub struct Recording {
    pub steps: Vec<Executed>,
    /// The run went on for longer.
    pub is_cut_short: bool,
    values: usize,
}

impl Recording {
    pub(super) fn add(&mut self, step: impl FnOnce() -> Executed) {
        self.is_cut_short = self.values > MAX_VALUES;
        if !self.is_cut_short {
            let step = step();
            let parts = step.values.iter().flat_map(|value| &value.parts);
            self.values += 4 + parts.map(|part| 2 + part.lanes.len()).sum::<usize>();
            self.steps.push(step);
        }
    }
}
