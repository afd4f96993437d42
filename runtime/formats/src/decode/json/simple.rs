//! The commonest values: ASCII strings without escapes, and short whole numbers.
//!
//! Calling the parser costs more than scanning such a value does, so they are recognised inline.
//! Anything else, valid or not, is left to the parser.

use super::block::{BLOCK_BYTES, Block};

/// The content of the simple string with which `text` starts, and what follows it.
#[inline(always)]
pub(super) fn string(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b"\"")?;
    let (content, rest) = text.split_at_checked(first_special(text)?)?;
    Some((content, rest.strip_prefix(b"\"")?))
}

/// Where the first quote, backslash, control character or byte beyond ASCII is.
#[inline(always)]
fn first_special(text: &[u8]) -> Option<usize> {
    let within = |block: &[u8; BLOCK_BYTES]| {
        let block = Block(*block);
        let special =
            block.equal_to_byte(b'"') | block.equal_to_byte(b'\\') | block.below_byte(b' ');
        (special != 0).then(|| special.trailing_zeros() as usize)
    };
    let Some(last) = text.last_chunk() else {
        return text.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ' | 0x80..));
    };
    let mut blocks = text.as_chunks().0.iter().enumerate();
    blocks
        .find_map(|(index, block)| Some(index * BLOCK_BYTES + within(block)?))
        .or_else(|| Some(text.len() - BLOCK_BYTES + within(last)?))
}

/// The unsigned integer of up to sixteen digits with which `text` starts, and what follows it.
#[inline(always)]
pub(super) fn integer(text: &[u8]) -> Option<(i64, &[u8])> {
    let (mut value, mut length) = leading_digits(text);
    if length == WORD_BYTES {
        let (more, more_length) = leading_digits(&text[WORD_BYTES..]);
        (value, length) = (value * 10_u64.pow(more_length as u32) + more, length + more_length);
    }
    match text.split_at_checked(length)? {
        ([] | [b'0', _, ..], _) | (_, [b'0'..=b'9' | b'.' | b'e' | b'E', ..]) => None,
        (_, rest) => Some((value.cast_signed(), rest)),
    }
}

const WORD_BYTES: usize = size_of::<u64>();

/// The value and the count of up to eight leading digits, with no branch on that count.
#[inline(always)]
fn leading_digits(text: &[u8]) -> (u64, usize) {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let word = match text.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    // A digit becomes 0 to 9. Any other byte has its top bit set, now or once 118 is added.
    let digits = word ^ (EACH_BYTE * u64::from(b'0'));
    let others = (digits | digits.wrapping_add(EACH_BYTE * 118)) & (EACH_BYTE * 0x80);
    let count = others.trailing_zeros() / 8;

    // Neighbours are merged into numbers of two, four and then eight digits.
    let ones = digits.unbounded_shl(64 - 8 * count);
    let twos = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}
