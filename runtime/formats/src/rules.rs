//! What a schema says of a column besides its type.

use std::collections::HashMap;

use arrow::datatypes::Field;
use serde::{Deserialize, Serialize};

const METADATA_KEY: &str = "rules";

/// How a value is written and what it may be. This concerns the decoder alone, so it travels as
/// metadata of the column, and types that differ only in their rules are the same type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// It cannot be null or missing.
    pub is_required: bool,
    /// The most bytes of a string, or the most items of an array or map.
    pub max_size: Option<usize>,
    /// No item of this array equals another.
    pub is_set: bool,
    /// The only strings that are allowed, if there are any.
    pub members: Vec<String>,
    /// This string spells a decimal number.
    pub is_number: bool,
    /// The `strftime` pattern of all timestamps and dates within the value.
    pub time_format: Option<String>,
    /// The rules of an array's item, a map's key and value, or a struct's fields.
    pub parts: Vec<Rules>,
}

impl Rules {
    /// The rules that `column` carries.
    pub fn of(column: &Field) -> Self {
        let parse = |text: &String| serde_json::from_str(text).expect("`attach` wrote this");
        column.metadata().get(METADATA_KEY).map(parse).unwrap_or_default()
    }

    /// Makes `column` carry these rules.
    pub fn attach(&self, column: Field) -> Field {
        if *self == Self::default() {
            return column;
        }
        let text = serde_json::to_string(self).expect("rules are plain data");
        column.with_metadata(HashMap::from([(METADATA_KEY.to_owned(), text)]))
    }

    pub(crate) fn restricts_text(&self) -> bool {
        self.max_size.is_some() || !self.members.is_empty() || self.is_number
    }

    pub(crate) fn part(&self, index: usize) -> Self {
        let part = self.parts.get(index).cloned().unwrap_or_default();
        Self { time_format: part.time_format.or_else(|| self.time_format.clone()), ..part }
    }
}
