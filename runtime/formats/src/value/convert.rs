//! A value as another type. Only floats and decimals are ever rounded.

use std::borrow::Cow;
use std::fmt;

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{Decimal128Type, DecimalType};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, NaiveDate, SecondsFormat};

use super::{Misfit, Value};
use crate::decode::parse_date;
use crate::parse_timestamp;

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;
/// The days from the epoch to the end of the year 9999.
const MAX_DAYS: i128 = 2_932_896;

/// A string as a format has it. One that is not UTF-8 fails only if it is used as text.
pub(crate) fn utf8_or_bytes(bytes: &[u8]) -> Value<'_> {
    simdutf8::basic::from_utf8(bytes).map_or(Value::Bytes(bytes.into()), Value::text)
}

impl<'a> Value<'a> {
    pub fn boolean(&self) -> Result<bool, Misfit> {
        match self {
            Self::Boolean(value) => Ok(*value),
            Self::Integer(value @ (0 | 1)) => Ok(*value == 1),
            Self::Text(text) if text.eq_ignore_ascii_case("true") => Ok(true),
            Self::Text(text) if text.eq_ignore_ascii_case("false") => Ok(false),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub fn integer<T: TryFrom<i128>>(&self) -> Result<T, Misfit> {
        let whole = match *self {
            Self::Integer(value) => Some(value),
            Self::Single(value) => (value.fract() == 0.0).then_some(value as i128),
            Self::Double(value) => (value.fract() == 0.0).then_some(value as i128),
            Self::Decimal(digits, scale) => (u32::try_from(scale).ok())
                .and_then(|scale| 10_i128.checked_pow(scale))
                .and_then(|one| (digits % one == 0).then_some(digits / one)),
            Self::Text(ref text) => text.trim().parse().ok(),
            _ => None,
        };
        T::try_from(whole.ok_or_else(|| self.is_not("an integer"))?)
            .map_err(|_| self.out_of_range())
    }

    pub fn double(&self) -> Result<f64, Misfit> {
        match *self {
            Self::Integer(value) => Ok(value as f64),
            Self::Single(value) => Ok(value.into()),
            Self::Double(value) => Ok(value),
            Self::Decimal(..) | Self::Text(_) => {
                let text = self.to_string();
                let value: f64 = text.trim().parse().map_err(|_| self.is_not("a number"))?;
                let has_overflowed =
                    value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
                if has_overflowed { Err(self.out_of_range()) } else { Ok(value) }
            }
            _ => Err(self.is_not("a number")),
        }
    }

    pub fn single(&self) -> Result<f32, Misfit> {
        let wide = self.double()?;
        let narrow = wide as f32;
        if narrow.is_finite() == wide.is_finite() { Ok(narrow) } else { Err(self.out_of_range()) }
    }

    /// The digits of a decimal of this precision and scale.
    pub fn decimal(&self, precision: u8, scale: i8) -> Result<i128, Misfit> {
        match *self {
            Self::Decimal(digits, own) if own == scale => {
                Decimal128Type::is_valid_decimal_precision(digits, precision).then_some(digits)
            }
            _ => {
                self.double()?;
                parse_decimal::<Decimal128Type>(self.to_string().trim(), precision, scale).ok()
            }
        }
        .ok_or_else(|| self.out_of_range())
    }

    /// Days since the epoch, which is also what a small integer counts. Text and other numbers
    /// are read as they are in JSON.
    pub fn date(&self) -> Result<i32, Misfit> {
        match self {
            Self::Date(days) => Ok(*days),
            Self::Integer(days) if days.abs() <= MAX_DAYS => self.integer(),
            Self::Integer(_) | Self::Text(_) => {
                parse_date(&self.to_string()).ok_or_else(|| self.is_not("a date"))
            }
            _ => match self.timestamp() {
                Ok(nanos) if nanos % NANOS_PER_DAY == 0 => {
                    i32::try_from(nanos / NANOS_PER_DAY).map_err(|_| self.out_of_range())
                }
                _ => Err(self.is_not("a date")),
            },
        }
    }

    /// Nanoseconds since the epoch. Text and bare numbers are read as they are in JSON.
    pub fn timestamp(&self) -> Result<i128, Misfit> {
        match *self {
            Self::Timestamp(nanos) => Ok(nanos),
            Self::Date(days) => Ok(i128::from(days) * NANOS_PER_DAY),
            Self::Integer(_) | Self::Double(_) | Self::Decimal(..) | Self::Text(_) => {
                parse_timestamp(&self.to_string()).map(i128::from).map_err(Misfit::new)
            }
            _ => Err(self.is_not("a timestamp")),
        }
    }

    pub fn into_text(self) -> Result<Cow<'a, str>, Misfit> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Bytes(ref bytes) => match str::from_utf8(bytes) {
                Ok(text) => Ok(text.to_owned().into()),
                Err(_) => Err(self.is_not("valid UTF-8")),
            },
            Self::Null => Err(self.is_not("text")),
            other => Ok(other.to_string().into()),
        }
    }

    pub fn into_bytes(self) -> Result<Cow<'a, [u8]>, Misfit> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Text(Cow::Borrowed(text)) => Ok(text.as_bytes().into()),
            Self::Text(Cow::Owned(text)) => Ok(text.into_bytes().into()),
            other => Err(other.is_not("bytes")),
        }
    }

    pub fn into_items(self) -> Result<Vec<Self>, Misfit> {
        match self.unpacked() {
            Self::List(items) => Ok(items),
            other => Err(other.is_not("an array")),
        }
    }

    pub fn into_entries(self) -> Result<Vec<(Self, Self)>, Misfit> {
        match self.unpacked() {
            Self::Entries(entries) => Ok(entries),
            other => Err(other.is_not("a record or a map")),
        }
    }
}

/// Scalars as the format text writes them, and the rest as JSON.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Text(ref text) => f.write_str(text),
            Self::Bytes(ref bytes) => f.write_str(&BASE64_STANDARD.encode(bytes)),
            Self::Single(value) => f.write_str(ryu::Buffer::new().format(value)),
            Self::Double(value) => f.write_str(ryu::Buffer::new().format(value)),
            Self::Decimal(digits, scale) => {
                f.write_str(&Decimal128Type::format_decimal(digits, u8::MAX, scale))
            }
            Self::Date(days) => match NaiveDate::from_epoch_days(days) {
                Some(date) => date.fmt(f),
                None => days.fmt(f),
            },
            Self::Timestamp(nanos) => {
                let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok();
                let fraction = nanos.rem_euclid(NANOS_PER_SECOND) as u32;
                match seconds.and_then(|seconds| DateTime::from_timestamp(seconds, fraction)) {
                    Some(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
                    None => nanos.fmt(f),
                }
            }
            Self::Integer(value) => value.fmt(f),
            Self::Null | Self::Boolean(_) | Self::List(_) | Self::Entries(_) => {
                f.write_str(&self.to_json())
            }
        }
    }
}
