//! What lies between Arrow and the formats that carry types of their own.
//!
//! Avro, Protobuf and Parquet say what each value is, and that need not be what the other side
//! wants. So all go through [`Value`], whose conversions are the same in both directions.

mod convert;
mod expansion;
mod from_arrow;
mod json;
mod members;
mod slot;
mod table;
#[cfg(test)]
mod tests;
mod to_arrow;

use std::borrow::Cow;
use std::fmt;

use arrow::datatypes::{DataType, TimeUnit};

pub(crate) use self::convert::{NANOS_PER_SECOND, utf8_or_bytes};
pub(crate) use self::expansion::Expansion;
pub(crate) use self::from_arrow::{rows_of, values_of};
pub(crate) use self::members::{Members, in_another_case};
pub(crate) use self::slot::Slot;
pub(crate) use self::table::Table;
pub(crate) use self::to_arrow::convert_column;

/// How deep values and the schemas that describe them may be nested.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);

/// One value, which borrows what it can from its record or column.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value<'a> {
    #[default]
    Null,
    Boolean(bool),
    Integer(i128),
    Single(f32),
    Double(f64),
    /// Digits, and how many of them follow the point.
    Decimal(i128, i8),
    /// Days since the epoch.
    Date(i32),
    /// Nanoseconds since the epoch.
    Timestamp(i128),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    List(Vec<Value<'a>>),
    /// A record or a map.
    Entries(Vec<(Value<'a>, Value<'a>)>),
}

impl<'a> Value<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Says that this is not `what`, as in "an integer".
    pub fn is_not(&self, what: impl fmt::Display) -> Misfit {
        self.misfit(format_args!("is not {what}"))
    }

    pub fn out_of_range(&self) -> Misfit {
        self.misfit("is out of range for its type")
    }

    fn misfit(&self, predicate: impl fmt::Display) -> Misfit {
        const MAX_CHARACTERS: usize = 80;
        let text = self.to_string();
        let excerpt = String::from_iter(text.chars().take(MAX_CHARACTERS));
        let more = if excerpt.len() < text.len() { "…" } else { "" };
        Misfit::new(format!("`{}{more}` {predicate}", excerpt.replace(char::is_control, " ")))
    }
}

/// Why a record or a row fails.
#[derive(Debug, PartialEq)]
pub(crate) struct Misfit {
    /// The way to the value, from the inside out.
    path: Vec<String>,
    reason: String,
}

impl Misfit {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { path: Vec::new(), reason: reason.into() }
    }

    /// The same, seen from the record that has this as its field `name`.
    pub fn within(mut self, name: &str) -> Self {
        self.path.push(name.to_owned());
        self
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            let path = Vec::from_iter(self.path.iter().rev().map(String::as_str));
            write!(f, "column `{}`: ", path.join("."))?;
        }
        f.write_str(&self.reason)
    }
}
