//! What the name of an ALU opcode says: `V_CVT_F32_F16_t16_e64` is the verb `CVT`, two types and
//! two variants.

use super::Type;

pub struct Name<'a> {
    /// Verb and types as they stand in the name: `CVT_F32_F16`.
    pub stem: &'a str,
    /// The stem up to its first type.
    pub verb: &'a str,
    variants: &'a str,
}

impl<'a> Name<'a> {
    pub fn new(opcode: &'a str) -> Self {
        let name = opcode.split_once('_').map_or(opcode, |(_, name)| name);
        let before = |is_end: fn(&str) -> bool| {
            let words = name.split('_').take_while(|word| !is_end(word));
            &name[..words.map(|word| word.len() + 1).sum::<usize>().saturating_sub(1)]
        };
        let stem = before(is_variant);
        let verb = before(|word| is_variant(word) || type_of(word).is_some());
        Self { stem, verb, variants: &name[stem.len()..] }
    }

    pub fn has(&self, variant: &str) -> bool {
        self.variants.split('_').any(|own| own == variant)
    }

    /// Whether its verb is one of the space-separated `verbs`.
    pub fn verb_in(&self, verbs: &str) -> bool {
        verbs.split(' ').any(|verb| verb == self.verb)
    }

    /// Whether its stem is one of the space-separated `stems`. A final `*` stands for any ending.
    pub fn stem_in(&self, stems: &str) -> bool {
        let fits =
            |stem: &str| stem.strip_suffix('*').is_some_and(|start| self.stem.starts_with(start));
        stems.split(' ').any(|stem| stem == self.stem || fits(stem))
    }

    pub fn result_type(&self) -> Option<Type> {
        self.stem.split('_').find_map(type_of)
    }

    pub fn source_type(&self) -> Option<Type> {
        self.stem.rsplit('_').find_map(type_of)
    }
}

fn is_variant(word: &str) -> bool {
    word == "PSEUDO" || word.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Anything narrower than 16 bits travels in a 32-bit integer.
fn type_of(word: &str) -> Option<Type> {
    Some(match word {
        "F16" => Type::F16,
        "BF16" => Type::Bf16,
        "F32" => Type::F32,
        "F64" => Type::F64,
        "B16" | "I16" | "U16" => Type::I16,
        "B64" | "I64" | "U64" => Type::I64,
        "B32" | "I32" | "U32" | "I24" | "U24" | "I8" | "U8" | "IU8" | "I4" | "U4" | "IU4"
        | "FP8" | "BF8" | "FP4" | "UBYTE0" | "UBYTE1" | "UBYTE2" | "UBYTE3" => Type::I32,
        _ => return None,
    })
}
