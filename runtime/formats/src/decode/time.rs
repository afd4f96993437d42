//! Timestamps and dates from their text.

use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use chrono::{Datelike, NaiveDate};

use super::number;
use super::problem::{Problem, excerpt};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const UNREADABLE: Problem =
    Problem::Not("a date or time such as 2025-01-31 or 2025-01-31T12:00:00Z");

const YEAR_FIRST: &[&str] = &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%B-%d"];
const YEAR_LAST: &[&str] =
    &["%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%B %d, %Y", "%B %d %Y", "%A, %d %B %Y", "%A, %B %d, %Y"];

/// Nanoseconds since the epoch, from any spelling of a time that the formats accept.
pub fn parse_timestamp(text: &str) -> Result<i64, String> {
    let text = text.as_bytes();
    timestamp(text.trim_ascii()).map_err(|problem| match problem {
        Problem::OutOfRange => format!("`{}` is outside the years 1678 to 2261", excerpt(text)),
        _ => format!("`{}` {problem}", excerpt(text)),
    })
}

/// Days since the epoch, from any spelling of a date that the formats accept.
pub(crate) fn parse_date(text: &str) -> Option<i32> {
    date(text.as_bytes().trim_ascii()).ok()?.try_into().ok()
}

/// Nanoseconds since the epoch.
pub(super) fn timestamp(text: &[u8]) -> Result<i64, Problem> {
    if compact_date(text).is_some() {
        return Err(Problem::AmbiguousEpoch);
    }
    i64::try_from(instant(text)?).map_err(|_| Problem::OutOfRange)
}

/// Days since the epoch.
pub(super) fn date(text: &[u8]) -> Result<i64, Problem> {
    const NANOS_PER_DAY: i128 = (SECONDS_PER_DAY * NANOS_PER_SECOND) as i128;
    if let Some(date) = compact_date(text) {
        return Ok(date.to_epoch_days().into());
    }
    match instant(text)? {
        nanos if nanos % NANOS_PER_DAY != 0 => Err(Problem::NotMidnight),
        nanos => i32::try_from(nanos / NANOS_PER_DAY).map(i64::from).or(Err(Problem::OutOfRange)),
    }
}

/// Nanoseconds since the epoch, wide enough for dates such as 9999-12-31.
#[inline(always)]
fn instant(text: &[u8]) -> Result<i128, Problem> {
    let (date, rest) = match iso_date(text) {
        Some(found) => found,
        None if lexical_core::parse::<f64>(text).is_ok_and(f64::is_finite) => return epoch(text),
        None => other_date(text)?,
    };
    let (seconds, nanos) = time_of_day(rest).ok_or(UNREADABLE)?;
    let seconds = i64::from(date.to_epoch_days()) * SECONDS_PER_DAY + seconds;
    Ok(i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(nanos))
}

/// A count since the epoch. Its size tells its unit for every time from 1974 on.
fn epoch(text: &[u8]) -> Result<i128, Problem> {
    let billionths = match lexical_core::parse::<i64>(text) {
        Ok(whole) => i128::from(whole) * i128::from(NANOS_PER_SECOND),
        Err(_) => number::decimal(text, DECIMAL128_MAX_PRECISION, 9)?,
    };
    let is_below = |digits: u32| billionths.abs() < 10_i128.pow(digits + 9);
    Ok(match () {
        () if is_below(11) => billionths,
        () if is_below(14) => billionths / 1_000,
        () if is_below(17) => billionths / 1_000_000,
        () => billionths / 1_000_000_000,
    })
}

#[inline(always)]
fn iso_date(text: &[u8]) -> Option<(NaiveDate, &[u8])> {
    let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk()? else {
        return None;
    };
    Some((calendar_date([y1, y2, y3, y4, m1, m2, d1, d2])?, rest))
}

/// A date such as 20250131.
#[inline(always)]
fn compact_date(text: &[u8]) -> Option<NaiveDate> {
    calendar_date(text.try_into().ok()?).filter(|date| (1900..2100).contains(&date.year()))
}

#[inline(always)]
fn calendar_date([y1, y2, y3, y4, m1, m2, d1, d2]: [u8; 8]) -> Option<NaiveDate> {
    let year = two_digits(y1, y2)? * 100 + two_digits(y3, y4)?;
    NaiveDate::from_ymd_opt(year.cast_signed(), two_digits(m1, m2)?, two_digits(d1, d2)?)
}

fn other_date(text: &[u8]) -> Result<(NaiveDate, &[u8]), Problem> {
    let text = str::from_utf8(text).map_err(|_| UNREADABLE)?;
    let leading_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let patterns = match (leading_digits, &text.as_bytes()[leading_digits..]) {
        (4, _) => YEAR_FIRST,
        (1 | 2, [b'/' | b'.' | b'-', b'0'..=b'9', ..]) => return Err(Problem::AmbiguousDate),
        _ => YEAR_LAST,
    };
    patterns
        .iter()
        .find_map(|pattern| NaiveDate::parse_and_remainder(text, pattern).ok())
        // A year of two digits does not tell its century.
        .filter(|(date, _)| date.year() >= 1000)
        .map(|(date, rest)| (date, rest.as_bytes()))
        .ok_or(UNREADABLE)
}

/// What follows a date, as seconds and nanoseconds after that date's midnight in UTC.
#[inline(always)]
fn time_of_day(text: &[u8]) -> Option<(i64, u32)> {
    let text = match text {
        [] => return Some((0, 0)),
        [b',', b' ', rest @ ..] | [b'T' | b't' | b' ' | b':', rest @ ..] => rest,
        _ => return None,
    };
    let (hour, minute, text) = match *text {
        [h1, h2, b':', m1, m2, ref rest @ ..] => (two_digits(h1, h2)?, two_digits(m1, m2)?, rest),
        [h, b':', m1, m2, ref rest @ ..] => (two_digits(b'0', h)?, two_digits(m1, m2)?, rest),
        _ => return None,
    };
    let (second, (nanos, text)) = match *text {
        [b':', s1, s2, ref rest @ ..] => (two_digits(s1, s2)?, fraction(rest)?),
        _ => (0, (0, text)),
    };
    let (hour, text) = match text.trim_ascii_start() {
        [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..]
            if (1..=12).contains(&hour) =>
        {
            (hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 }, rest)
        }
        rest => (hour, rest),
    };
    let offset = zone_offset(text.trim_ascii_start())?;
    // A leap second counts as the second after it, as in Unix time.
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| (i64::from(hour * 3600 + minute * 60 + second) - offset, nanos))
}

/// The nanoseconds of a leading fraction, if there is one, and the rest.
#[inline(always)]
fn fraction(text: &[u8]) -> Option<(u32, &[u8])> {
    const PLACES: [u32; 9] =
        [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    let [b'.' | b',', text @ ..] = text else { return Some((0, text)) };
    let (digits, rest) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    let nanos = digits.iter().zip(&PLACES).map(|(digit, place)| u32::from(digit - b'0') * place);
    (!digits.is_empty()).then(|| (nanos.sum(), rest))
}

/// Seconds ahead of UTC.
#[inline(always)]
fn zone_offset(text: &[u8]) -> Option<i64> {
    let (sign, digits) = match text {
        b"" | b"Z" | b"z" | b"UTC" | b"GMT" => return Some(0),
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    let (hours, minutes) = match *digits {
        [h1, h2] => (two_digits(h1, h2)?, 0),
        [h1, h2, b':', m1, m2] | [h1, h2, m1, m2] => (two_digits(h1, h2)?, two_digits(m1, m2)?),
        _ => return None,
    };
    (hours < 24 && minutes < 60).then(|| sign * i64::from(hours * 3600 + minutes * 60))
}

#[inline(always)]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
}
