//! The column type `json`.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Schema};

/// Marks the column that takes a whole JSON record.
const WHOLE_RECORD: &str = "whole record";

/// Any JSON value, as its compact text inside a struct, so that no text function can spoil it.
pub fn json_type() -> DataType {
    DataType::Struct(vec![Field::new("$json", DataType::Utf8, true)].into())
}

/// The columns of a JSON source without a schema.
pub fn whole_record_schema() -> Schema {
    let mark = HashMap::from([(WHOLE_RECORD.to_owned(), String::new())]);
    Schema::new(vec![Field::new("doc", json_type(), true).with_metadata(mark)])
}
