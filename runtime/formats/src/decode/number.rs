//! Numbers and booleans from their text.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, Decimal128Type};
use lexical_core::FromLexical;

use super::problem::Problem;

/// A whole number in any notation, such as `12`, `12.0` or `1.2e1`, without loss of digits.
pub(super) fn integer<T: FromLexical + TryFrom<i128>>(text: &[u8]) -> Result<T, Problem> {
    lexical_core::parse(text).or_else(|_| {
        // This leaves the 20 digits of the largest 64-bit integer before the point.
        const SCALE: i8 = 18;
        const ONE: i128 = 10_i128.pow(SCALE as u32);
        const NOT_AN_INTEGER: Problem = Problem::Not("an integer");

        let rough: f64 = lexical_core::parse(text).map_err(|_| NOT_AN_INTEGER)?;
        if rough.is_nan() || rough.fract().abs() > 0.0 {
            return Err(NOT_AN_INTEGER);
        }
        match decimal(text, DECIMAL128_MAX_PRECISION, SCALE)? {
            exact if exact % ONE == 0 => T::try_from(exact / ONE).map_err(|_| Problem::OutOfRange),
            _ => Err(NOT_AN_INTEGER),
        }
    })
}

/// The nearest float. Infinity has to be spelt out: digits that overflow are out of range.
pub(super) fn float<T: FromLexical + Into<f64> + Copy>(text: &[u8]) -> Result<T, Problem> {
    let value: T = lexical_core::parse(text).map_err(|_| Problem::Not("a number"))?;
    if value.into().is_infinite() && text.iter().any(u8::is_ascii_digit) {
        return Err(Problem::OutOfRange);
    }
    Ok(value)
}

/// The number times ten to the power of `scale`, rounded as a SQL cast rounds.
pub(super) fn decimal(text: &[u8], precision: u8, scale: i8) -> Result<i128, Problem> {
    str::from_utf8(text)
        .ok()
        .and_then(|text| parse_decimal::<Decimal128Type>(text, precision, scale).ok())
        .ok_or_else(|| float::<f64>(text).err().unwrap_or(Problem::OutOfRange))
}

/// A truth value as databases and spreadsheets write it.
pub(super) fn boolean(text: &[u8]) -> Result<bool, Problem> {
    let is_among = |words: [&str; 4]| words.iter().any(|w| text.eq_ignore_ascii_case(w.as_bytes()));
    if is_among(["true", "t", "yes", "1"]) {
        Ok(true)
    } else if is_among(["false", "f", "no", "0"]) {
        Ok(false)
    } else {
        Err(Problem::Not("true or false"))
    }
}
