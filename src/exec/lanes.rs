//! Lane masks, and which lane each lane reads in an exchange.

pub type PerLane = [u64; 64];

/// The lanes that are on, from the lowest.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

pub fn has_lane(mask: u64, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

/// Lane 0 if none is on, as `V_READFIRSTLANE` has it.
pub fn first_lane(mask: u64) -> usize {
    mask.trailing_zeros() as usize % 64
}

/// The mask of the first `count` lanes.
pub fn all_lanes(count: usize) -> u64 {
    super::cell::ones(count.min(64) as u32) as u64
}

/// Where a lane gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetch {
    Lane(usize),
    Zero,
    /// The lane is not written.
    Old,
}

/// A fixed pattern of exchange between lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exchange {
    Dpp {
        control: u32,
        rows: u32,
        banks: u32,
        zeroes: bool,
    },
    /// `ds_swizzle`'s offset.
    Swizzle(u32),
    /// `permlane16`, or with `crosses` `permlanex16`.
    Rows {
        selectors: u64,
        crosses: bool,
        reads_inactive: bool,
        zeroes: bool,
    },
    /// `permlane64`.
    Halves,
}

impl Exchange {
    pub fn is_known(self) -> bool {
        match self {
            Self::Dpp { control, .. } => matches!(control,
                0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f
                | 0x130 | 0x134 | 0x138 | 0x13c | 0x140..=0x143 | 0x150..=0x16f),
            Self::Swizzle(pattern) => pattern < 0x8100,
            Self::Rows { .. } | Self::Halves => true,
        }
    }

    pub fn fetch(self, lane: usize, exec: u64, wave: usize) -> Fetch {
        let from = |source: Option<usize>, on: u64, zeroes: bool| {
            let missing = if zeroes { Fetch::Zero } else { Fetch::Old };
            source
                .filter(|&source| source < wave && has_lane(on, source))
                .map_or(missing, Fetch::Lane)
        };
        match self {
            Self::Dpp { rows, banks, .. }
                if rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 0 =>
            {
                Fetch::Old
            }
            Self::Dpp { control, zeroes, .. } => {
                from(dpp_source(control as usize, lane), exec, zeroes)
            }
            Self::Swizzle(pattern @ 0x8000..) => {
                from(dpp_source(pattern as usize & 0xff, lane), exec, true)
            }
            Self::Swizzle(pattern) => {
                let [and, or, xor] = [0, 5, 10].map(|shift| pattern as usize >> shift & 31);
                from(Some(lane & 32 | ((lane & and | or) ^ xor)), exec, true)
            }
            Self::Rows { selectors, crosses, reads_inactive, zeroes } => {
                let row = (lane & !15) ^ if crosses { 16 } else { 0 };
                let source = row | (selectors >> (lane % 16 * 4)) as usize & 15;
                from(Some(source), if reads_inactive { u64::MAX } else { exec }, zeroes)
            }
            Self::Halves => Fetch::Lane((lane ^ 32) % wave),
        }
    }
}

fn dpp_source(control: usize, lane: usize) -> Option<usize> {
    let (row, place, count) = (lane & !15, lane & 15, control & 15);
    match control {
        0..=0xff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
        0x101..=0x10f => (place + count < 16).then_some(lane + count),
        0x111..=0x11f => (place >= count).then(|| lane - count),
        0x121..=0x12f => Some(row | ((place + 16 - count) % 16)),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | count),
        _ => Some(lane ^ count),
    }
}

/// The lane that a `ds_bpermute` or `ds_permute` addresses. It reaches `span` lanes.
pub fn addressed_lane(address: u64, lane: usize, span: usize) -> usize {
    lane / span * span + (address as usize / 4) % span
}
