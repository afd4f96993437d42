//! Timestamps and dates in the format that a schema states.

use std::fmt::Write;
use std::sync::Arc;

use chrono::format::{Fixed, Item, Parsed, StrftimeItems, parse};
use chrono::{DateTime, Datelike, NaiveTime, Utc};

use super::problem::Problem;

/// A `strftime` pattern that tells at least the day.
#[derive(Clone, Debug)]
pub struct TimeFormat {
    pattern: Arc<str>,
    items: Vec<Item<'static>>,
}

impl TimeFormat {
    /// Checks `pattern`, and says what is wrong with it.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let refusal = |flaw: &str| {
            format!("the format '{pattern}' {flaw}; write one such as '%d/%m/%Y %H:%M:%S'")
        };
        let items = StrftimeItems::new(pattern).parse_to_owned();
        let items = items.map_err(|_| refusal("has an unknown `%` code"))?;
        // The parser would pass over the name, and take the time for UTC.
        if items.contains(&Item::Fixed(Fixed::TimezoneName)) {
            return Err(refusal("has `%Z`, but only offsets (`%z`) tell a zone"));
        }
        let format = Self { pattern: pattern.into(), items };
        if !format.reads_what_it_writes() {
            return Err(refusal("does not tell the day, or tells only part of the time"));
        }
        Ok(format)
    }

    fn reads_what_it_writes(&self) -> bool {
        let sample = DateTime::from_timestamp_nanos(1_700_000_000_000_000_000);
        let mut text = String::new();
        // A few codes are for reading only.
        write!(text, "{}", sample.format_with_items(self.items.iter())).is_err()
            || self.parse(&text).is_some_and(|time| time.date_naive() == sample.date_naive())
    }

    /// Nanoseconds since the epoch.
    pub(super) fn timestamp(&self, text: &[u8]) -> Result<i64, Problem> {
        self.read(text)?.timestamp_nanos_opt().ok_or(Problem::OutOfRange)
    }

    /// The same outside the text decoders, with the end of a sentence that starts with `text`.
    pub(crate) fn nanos(&self, text: &str) -> Result<i64, String> {
        self.timestamp(text.as_bytes()).map_err(|problem| problem.to_string())
    }

    /// Days since the epoch.
    pub(super) fn date(&self, text: &[u8]) -> Result<i64, Problem> {
        match self.read(text)? {
            time if time.time() != NaiveTime::MIN => Err(Problem::NotMidnight),
            time => Ok(time.date_naive().to_epoch_days().into()),
        }
    }

    fn read(&self, text: &[u8]) -> Result<DateTime<Utc>, Problem> {
        let time = str::from_utf8(text).ok().and_then(|text| self.parse(text));
        time.ok_or_else(|| Problem::NotInFormat(Arc::clone(&self.pattern)))
    }

    fn parse(&self, text: &str) -> Option<DateTime<Utc>> {
        let mut parts = Parsed::new();
        parse(&mut parts, text, self.items.iter()).ok()?;
        // Setting a part that the text has given changes nothing.
        if parts.timestamp().is_none() {
            if parts.hour_mod_12().is_none() && parts.minute().is_none() {
                parts.set_hour(0).ok();
            }
            parts.set_minute(0).ok();
        }
        parts.set_offset(0).ok();
        // `%Y` also takes two digits, which do not tell the century.
        Some(parts.to_datetime().ok()?.to_utc()).filter(|time| time.year() >= 1000)
    }
}
