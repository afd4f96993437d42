//! Numbers as spreadsheets write them, which depends on where they are.

use std::borrow::Cow;
use std::ops::Range;

use arrow::datatypes::DataType;

use crate::decode::problem::Problem;

/// Spreadsheets count the days of the years 1954 to 2119 with these numbers.
const DAY_SERIALS: Range<u32> = 20_000..80_000;

/// What stands between a number's units and its tenths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::decode) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that `number` proves to be in use. `12,5` and `1.234,5` do, and `1,234` does not.
    pub fn shown_by(number: &[u8]) -> Option<Self> {
        let last = number.iter().rposition(is_mark)?;
        let is_proof = number.get(last + 1).is_some_and(u8::is_ascii_digit)
            && !number[..last].contains(&number[last])
            && !could_be_thousands(number);
        is_proof.then_some(if number[last] == b',' { Self::Comma } else { Self::Point })
    }
}

/// `text` as a column of `data_type` reads it, unless it could mean two things. `mark` is what
/// the rest of the file uses.
#[inline]
pub(super) fn standardize<'a>(
    text: &'a [u8],
    data_type: &DataType,
    mark: DecimalMark,
) -> Result<Cow<'a, [u8]>, Problem> {
    if data_type.is_numeric() {
        standardize_number(text.trim_ascii(), data_type.is_integer(), mark)
    } else if data_type.is_temporal() && is_day_serial(text) {
        Err(Problem::AmbiguousEpoch)
    } else {
        Ok(Cow::Borrowed(text))
    }
}

fn standardize_number(
    text: &[u8],
    is_integer: bool,
    usual: DecimalMark,
) -> Result<Cow<'_, [u8]>, Problem> {
    let Some(at) = text.iter().position(is_mark) else { return Ok(Cow::Borrowed(text)) };
    if text[at + 1..].iter().any(is_mark) {
        let is_grouped = text.iter().skip(1).all(|byte| byte.is_ascii_digit() || is_mark(byte));
        return Err(if is_grouped { Problem::Thousands } else { Problem::Not("a number") });
    }
    let mark = if text[at] == b',' { DecimalMark::Comma } else { DecimalMark::Point };
    // As an integer, 12.000 is at least as likely to be twelve thousand as twelve.
    if (mark != usual || is_integer) && could_be_thousands(text) {
        return Err(Problem::AmbiguousNumber);
    }
    Ok(match mark {
        DecimalMark::Point => Cow::Borrowed(text),
        DecimalMark::Comma => Cow::Owned([&text[..at], b".", &text[at + 1..]].concat()),
    })
}

/// Whether `number` is one to three digits, a mark, and three more.
fn could_be_thousands(number: &[u8]) -> bool {
    let ([b'+' | b'-', digits @ ..] | digits) = number;
    matches!(
        digits,
        [b'1'..=b'9', more @ .., b'.' | b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']
            if more.len() <= 2 && more.iter().all(u8::is_ascii_digit)
    )
}

fn is_day_serial(text: &[u8]) -> bool {
    let (days, fraction) = text.split_at(text.len().min(5));
    fraction.first().is_none_or(is_mark)
        && lexical_core::parse(days).is_ok_and(|days| DAY_SERIALS.contains(&days))
}

fn is_mark(byte: &u8) -> bool {
    matches!(byte, b'.' | b',')
}
