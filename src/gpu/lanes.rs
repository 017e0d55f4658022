//! Subregister indices.

use std::fmt;

/// A subregister index, as the bits that it selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lanes {
    pub offset: u16,
    pub bits: u16,
}

impl Lanes {
    pub const LO16: Self = Self { offset: 0, bits: 16 };

    /// Reads `sub1`, `sub2_sub3`, `lo16` or `sub1_hi16`.
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split('_').peekable();
        let mut lanes: Option<Self> = None;
        while let Some(word) = parts.peek().and_then(|part| part.strip_prefix("sub")) {
            let offset = u16::from(word.parse::<u8>().ok()?) * 32;
            let so_far = lanes.get_or_insert(Self { offset, bits: 0 });
            if so_far.offset + so_far.bits != offset {
                return None;
            }
            so_far.bits += 32;
            parts.next();
        }
        let half = match parts.next() {
            None => return lanes,
            Some("lo16") => 0,
            Some("hi16") => 16,
            Some(_) => return None,
        };
        let word = lanes.unwrap_or(Self { offset: 0, bits: 32 });
        (word.bits == 32 && parts.next().is_none())
            .then_some(Self { offset: word.offset + half, bits: 16 })
    }
}

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.offset / 32;
        if self.bits == 16 {
            if first > 0 {
                write!(f, "sub{first}_")?;
            }
            return f.write_str(if self.offset.is_multiple_of(32) { "lo16" } else { "hi16" });
        }
        write!(f, "sub{first}")?;
        (1..self.bits / 32).try_for_each(|word| write!(f, "_sub{}", first + word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subregister_names_come_back_as_written() {
        for name in ["lo16", "hi16", "sub0", "sub3_hi16", "sub2_sub3", "sub29_sub30_sub31"] {
            assert_eq!(Lanes::parse(name).unwrap().to_string(), name);
        }
        assert_eq!(Lanes::parse("sub2_sub3"), Some(Lanes { offset: 64, bits: 64 }));
        for name in ["", "sub", "sub0_sub2", "sub0_sub1_lo16", "lo16_sub0", "sub999"] {
            assert_eq!(Lanes::parse(name), None, "{name}");
        }
    }
}
