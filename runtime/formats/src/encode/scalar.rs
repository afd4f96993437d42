//! The text of scalars, the same in every format.

use std::cell::Cell;
use std::io::Write;

use arrow::datatypes::TimeUnit;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Datelike, NaiveDate, Timelike, Utc};
use lexical_core::ToLexical;

/// Written in place, as copying so few bytes from a buffer would cost as much again.
#[inline]
pub(super) fn integer(value: impl ToLexical, out: &mut Vec<u8>) {
    const LONGEST: usize = 20;
    let start = out.len();
    out.extend_from_slice(&[0; LONGEST]);
    let length = lexical_core::write(value, &mut out[start..]).len();
    out.truncate(start + length);
}

/// The shortest text that reads back as the same float.
#[inline]
pub(super) fn float(value: impl ryu::Float, out: &mut Vec<u8>) {
    out.extend_from_slice(ryu::Buffer::new().format(value).as_bytes());
}

pub(super) fn decimal(value: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if value < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

pub(super) fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
}

/// A day beyond the calendar's 262,000 years is written as its number.
pub(super) fn date(days: i32, out: &mut Vec<u8>) {
    match NaiveDate::from_epoch_days(days) {
        Some(date) => calendar_date(date, out),
        None => integer(days, out),
    }
}

/// Writes times as RFC 3339 in UTC, with 0, 3, 6 or 9 digits of fraction.
pub(super) struct Clock {
    unit: TimeUnit,
    /// The last second that was written, and its text. Neighbouring rows mostly share it.
    last: Cell<(i64, [u8; 19])>,
}

impl Clock {
    pub fn new(unit: TimeUnit) -> Self {
        Self { unit, last: Cell::new((0, *b"1970-01-01T00:00:00")) }
    }

    /// A time beyond the calendar is written as its number.
    pub fn write(&self, value: i64, out: &mut Vec<u8>) {
        let (second, nanos) = match self.unit {
            TimeUnit::Second => (value, 0),
            TimeUnit::Millisecond => split_seconds::<1_000>(value),
            TimeUnit::Microsecond => split_seconds::<1_000_000>(value),
            TimeUnit::Nanosecond => split_seconds::<1_000_000_000>(value),
        };
        match self.last.get() {
            (last, text) if last == second => out.extend_from_slice(&text),
            _ => match DateTime::from_timestamp_secs(second) {
                Some(time) => self.write_second(time, out),
                None => return integer(value, out),
            },
        }
        if nanos > 0 {
            let [m1, m2, m3] = digits(nanos / 1_000_000);
            out.extend_from_slice(&[b'.', m1, m2, m3]);
        }
        if nanos % 1_000_000 > 0 {
            out.extend_from_slice(&digits::<3>(nanos / 1_000));
        }
        if nanos % 1_000 > 0 {
            out.extend_from_slice(&digits::<3>(nanos));
        }
        out.push(b'Z');
    }

    fn write_second(&self, time: DateTime<Utc>, out: &mut Vec<u8>) {
        let start = out.len();
        calendar_date(time.date_naive(), out);
        let [[h1, h2], [m1, m2], [s1, s2]] =
            [time.hour(), time.minute(), time.second()].map(digits);
        out.extend_from_slice(&[b'T', h1, h2, b':', m1, m2, b':', s1, s2]);
        if let Ok(text) = out[start..].try_into() {
            self.last.set((time.timestamp(), text));
        }
    }
}

/// Seconds and nanoseconds. The constant spares a division.
fn split_seconds<const PER_SECOND: i64>(value: i64) -> (i64, u32) {
    let nanos = value.rem_euclid(PER_SECOND) * (1_000_000_000 / PER_SECOND);
    (value.div_euclid(PER_SECOND), nanos as u32)
}

fn calendar_date(date: NaiveDate, out: &mut Vec<u8>) {
    let year @ 0..=9999 = date.year() else {
        return write!(out, "{date}").expect("writing to memory succeeds");
    };
    let [y1, y2, y3, y4] = digits(year.cast_unsigned());
    let ([m1, m2], [d1, d2]) = (digits(date.month()), digits(date.day()));
    out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
}

/// The last `N` digits of `value`.
fn digits<const N: usize>(mut value: u32) -> [u8; N] {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
    digits
}
