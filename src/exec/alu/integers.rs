//! The ALU's operations on integers and bits.

use super::{Alu, Flag, Lane, Number, Stem, WORD, field};

pub(super) fn named(stem: &Stem) -> Option<Alu> {
    arithmetic(stem).or_else(|| logic(stem)).or_else(|| bit_fields(stem)).or_else(|| parts(stem))
}

fn arithmetic(stem: &Stem) -> Option<Alu> {
    let carrying = |arity, compute| stem.int(arity, compute).with_flag(Flag::OutOfRange);
    Some(match stem.verb {
        "ADD" | "ADD_CO" | "ADD_NC" | "ADDK" => carrying(2, |l| l.a + l.b),
        "SUB" | "SUB_CO" | "SUB_NC" => carrying(2, |l| l.a - l.b),
        "SUBREV" | "SUBREV_CO" => carrying(2, |l| l.b - l.a),
        "ADDC" => carrying(2, |l| l.a + l.b + i128::from(l.flag)).reading_flag(),
        "SUBB" => carrying(2, |l| l.a - l.b - i128::from(l.flag)).reading_flag(),
        "SUBBREV" => carrying(2, |l| l.b - l.a - i128::from(l.flag)).reading_flag(),
        "MUL" | "MUL_LO" | "MULK" => stem.int(2, |l| l.a.wrapping_mul(l.b)),
        "MUL_HI" => stem.int(2, |l| (l.a * l.b) >> 32),
        // Its flag is bit 64 of the sum.
        "MAD" => {
            let mad = stem.int(3, |l| l.a * l.b + l.c).with_source(2, stem.result);
            mad.with_flag(Flag::Of(|l| (l.a * l.b + l.c) >> 64 & 1 == 1))
        }
        "ADD3" => stem.int(3, |l| l.a + l.b + l.c),
        "XAD" => stem.int(3, |l| (l.a ^ l.b) + l.c),
        "LSHL_ADD" if stem.result.bits() == 64 => {
            stem.int(3, |l| (l.a << (l.b & 7)) + l.c).with_source(1, WORD)
        }
        "LSHL_ADD" => stem.int(3, |l| (l.a << (l.b & 31)) + l.c),
        "ADD_LSHL" => stem.int(3, |l| (l.a + l.b) << (l.c & 31)),
        "LSHL1_ADD" => carrying(2, |l| (l.a << 1) + l.b),
        "LSHL2_ADD" => carrying(2, |l| (l.a << 2) + l.b),
        "LSHL3_ADD" => carrying(2, |l| (l.a << 3) + l.b),
        "LSHL4_ADD" => carrying(2, |l| (l.a << 4) + l.b),
        "ABS" => stem.int(1, |l| l.a.abs()),
        "ABSDIFF" => stem.int(2, |l| field(l.a - l.b, 0, 32, true).abs()),
        "MIN" => stem.int(2, |l| l.a.min(l.b)).with_flag(Flag::Of(|l| l.a < l.b)),
        "MAX" => stem.int(2, |l| l.a.max(l.b)).with_flag(Flag::Of(|l| l.a >= l.b)),
        "MIN3" => stem.int(3, |l| l.a.min(l.b).min(l.c)),
        "MAX3" => stem.int(3, |l| l.a.max(l.b).max(l.c)),
        "MINMAX" => stem.int(3, |l| l.a.min(l.b).max(l.c)),
        "MAXMIN" => stem.int(3, |l| l.a.max(l.b).min(l.c)),
        "MED3" => stem.int(3, |l| l.c.clamp(l.a.min(l.b), l.a.max(l.b))),
        _ => return None,
    })
}

fn logic(stem: &Stem) -> Option<Alu> {
    Some(match stem.verb {
        "MOV" | "MOVK" | "SEXT" | "CVT" => stem.int(1, |l| l.a),
        "CNDMASK" => stem.int(2, |l| if l.flag { l.b } else { l.a }).reading_flag(),
        "CSELECT" => stem.int(2, |l| if l.flag { l.a } else { l.b }).reading_flag(),
        "NOT" => stem.int(1, |l| !l.a),
        "AND" => stem.int(2, |l| l.a & l.b),
        "OR" => stem.int(2, |l| l.a | l.b),
        "XOR" => stem.int(2, |l| l.a ^ l.b),
        "NAND" => stem.int(2, |l| !(l.a & l.b)),
        "NOR" => stem.int(2, |l| !(l.a | l.b)),
        "XNOR" => stem.int(2, |l| !(l.a ^ l.b)),
        "ANDN1" => stem.int(2, |l| !l.a & l.b),
        "ANDN2" => stem.int(2, |l| l.a & !l.b),
        "ORN1" => stem.int(2, |l| !l.a | l.b),
        "ORN2" => stem.int(2, |l| l.a | !l.b),
        "AND_OR" => stem.int(3, |l| l.a & l.b | l.c),
        "OR3" => stem.int(3, |l| l.a | l.b | l.c),
        "XOR3" => stem.int(3, |l| l.a ^ l.b ^ l.c),
        "BFI" => stem.int(3, |l| l.a & l.b | !l.a & l.c),
        "BITOP3" => stem.int(3, by_truth_table),
        "LSHL_OR" => stem.int(3, |l| l.a << (l.b & 31) | l.c),
        "LSHL" => stem.int(2, |l| l.a << count(l, l.b)).with_source(1, WORD),
        "LSHR" | "ASHR" => stem.int(2, |l| l.a >> count(l, l.b)).with_source(1, WORD),
        "LSHLREV" => stem.int(2, |l| l.b << count(l, l.a)),
        "LSHRREV" | "ASHRREV" => stem.int(2, |l| l.b >> count(l, l.a)),
        _ => return None,
    })
}

fn bit_fields(stem: &Stem) -> Option<Alu> {
    let by_lane = |compute| Alu { reads_lane_number: true, ..stem.int(2, compute) };
    Some(match stem.verb {
        "BFE" if stem.is_scalar => {
            let extract =
                |l: &Lane| field(l.a, count(l, l.b), (l.b >> 16 & 0x7f) as u32, is_signed(l));
            stem.int(2, extract).with_source(1, WORD)
        }
        "BFE" => stem.int(3, |l| field(l.a, count(l, l.b), count(l, l.c), is_signed(l))),
        "BFM" => stem.int(2, |l| ((1 << count(l, l.a)) - 1) << count(l, l.b)),
        "BFREV" | "BREV" => {
            stem.int(1, |l| ((l.a as u64).reverse_bits() >> (64 - l.width())).into())
        }
        "BCNT" => stem.int(2, |l| i128::from(l.a.count_ones()) + l.b),
        "BCNT1" => stem.int(1, |l| l.a.count_ones().into()),
        "BCNT0" => stem.int(1, |l| (l.width() - l.a.count_ones()).into()),
        // A signed source counts the bits that equal its sign.
        "FFBH" | "FLBIT" => stem.int(1, |l| match l.a.max(!l.a) {
            0 => -1,
            bits => (bits.leading_zeros() + l.width() - 128).into(),
        }),
        "FFBL" | "FF1" => stem.int(1, |l| lowest_bit(l.a)),
        "FF0" => stem.int(1, |l| lowest_bit(field(!l.a, 0, l.width(), false))),
        "BITCMP0" => stem.test(|l| !l.a >> count(l, l.b) & 1),
        "BITCMP1" => stem.test(|l| l.a >> count(l, l.b) & 1),
        "BITSET0" => stem.int(2, |l| l.b & !(1 << count(l, l.a))),
        "BITSET1" => stem.int(2, |l| l.b | 1 << count(l, l.a)),
        "ALIGNBIT" => stem.int(3, |l| (l.a << 32 | l.b) >> (l.c & 31)),
        "ALIGNBYTE" => stem.int(3, |l| (l.a << 32 | l.b) >> (8 * (l.c & 3))),
        "MBCNT_LO" => by_lane(|l| i128::from((l.a & ((1 << l.number) - 1)).count_ones()) + l.b),
        "MBCNT_HI" => {
            by_lane(|l| i128::from((l.a & ((1 << l.number) - 1) >> 32).count_ones()) + l.b)
        }
        "WQM" => {
            stem.int(1, |l| (0..16).map(|quad| (any_in_quad(l, quad) * 15) << (4 * quad)).sum())
        }
        "QUADMASK" => stem.int(1, |l| (0..16).map(|quad| any_in_quad(l, quad) << quad).sum()),
        "BITREPLICATE" => {
            stem.int(1, |l| (0..32).map(|bit| ((l.a >> bit & 1) * 3) << (2 * bit)).sum())
        }
        _ => return None,
    })
}

/// Operations on the bytes or the halves of a word.
fn parts(stem: &Stem) -> Option<Alu> {
    let on_words =
        |arity, compute| Alu { sources: [WORD; 3], result: WORD, ..stem.int(arity, compute) };
    let dot = |signs: u8, compute| Alu {
        sources: [WORD, WORD, stem.result],
        table: signs,
        ..stem.int(3, compute)
    };
    let signs = if matches!(stem.source, Number::Signed(_)) { 3 } else { 0 };
    Some(match (stem.verb, stem.text) {
        ("PERM", _) => stem.int(3, permuted),
        ("PACK_LL", _) => on_words(2, |l| l.a & 0xffff | l.b << 16),
        ("PACK_LH", _) => on_words(2, |l| l.a & 0xffff | l.b >> 16 << 16),
        ("PACK_HL", _) => on_words(2, |l| l.a >> 16 | l.b << 16),
        ("PACK_HH", _) => on_words(2, |l| l.a >> 16 | l.b >> 16 << 16),
        ("CVT_PK", _) => {
            let pack = |l: &Lane| {
                let half = if is_signed(l) { Number::Signed(16) } else { Number::Unsigned(16) };
                half.saturated(l.a) & 0xffff | half.saturated(l.b) << 16
            };
            Alu { result: WORD, ..stem.int(2, pack) }
        }
        (_, "SAT_PK_U8_I16") => {
            let pack = |l: &Lane| {
                (0..2).map(|at| field(l.a, 16 * at, 16, true).clamp(0, 255) << (8 * at)).sum()
            };
            Alu { result: Number::Unsigned(16), ..on_words(1, pack) }
        }
        (_, "SAD_U8") => on_words(3, |l| distance(l, 8) + l.c),
        (_, "SAD_HI_U8") => on_words(3, |l| (distance(l, 8) << 16) + l.c),
        (_, "SAD_U16") => on_words(3, |l| distance(l, 16) + l.c),
        (_, "SAD_U32") => on_words(3, |l| distance(l, 32) + l.c),
        (_, "LERP_U8") => on_words(3, |l| {
            let mean = |at| field(l.a, at, 8, false) + field(l.b, at, 8, false) + (l.c >> at & 1);
            [0, 8, 16, 24].map(|at| mean(at) >> 1 << at).iter().sum()
        }),
        ("DOT2" | "DOT2C", _) => dot(signs, |l| dot_product(l, 16)),
        ("DOT4" | "DOT4C", _) => dot(signs, |l| dot_product(l, 8)),
        ("DOT8" | "DOT8C", _) => dot(signs, |l| dot_product(l, 4)),
        _ => return None,
    })
}

fn is_signed(lane: &Lane) -> bool {
    matches!(lane.alu.sources[0], Number::Signed(_))
}

/// The part of `value` that counts as a place in the first source.
fn count(lane: &Lane, value: i128) -> u32 {
    value as u32 & (lane.width() - 1)
}

fn lowest_bit(bits: i128) -> i128 {
    if bits == 0 { -1 } else { bits.trailing_zeros().into() }
}

fn any_in_quad(lane: &Lane, quad: u32) -> i128 {
    (field(lane.a, 4 * quad, 4, false) != 0).into()
}

fn by_truth_table(l: &Lane) -> i128 {
    let rows = (0..8).filter(|row| l.alu.table >> row & 1 == 1);
    let as_in = |row: u8, bit: u8, source: i128| if row & bit == 0 { !source } else { source };
    rows.fold(0, |bits, row| bits | as_in(row, 4, l.a) & as_in(row, 2, l.b) & as_in(row, 1, l.c))
}

fn permuted(l: &Lane) -> i128 {
    let bytes = l.a << 32 | l.b;
    let byte = |at: u32| match field(l.c, at, 8, false) as u32 {
        selector @ 0..8 => field(bytes, 8 * selector, 8, false),
        selector @ 8..12 => field(bytes, 16 * (selector - 8) + 15, 1, false) * 0xff,
        12 => 0,
        _ => 0xff,
    };
    [0, 8, 16, 24].map(|at| byte(at) << at).iter().sum()
}

fn distance(l: &Lane, bits: u32) -> i128 {
    let places = (0..32).step_by(bits as usize);
    places.map(|at| (field(l.a, at, bits, false) - field(l.b, at, bits, false)).abs()).sum()
}

fn dot_product(l: &Lane, bits: u32) -> i128 {
    let product = |at| {
        field(l.a, at, bits, l.alu.table & 1 != 0) * field(l.b, at, bits, l.alu.table & 2 != 0)
    };
    (0..32).step_by(bits as usize).map(product).sum::<i128>() + l.c
}
