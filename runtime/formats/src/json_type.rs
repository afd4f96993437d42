//! The column types `json` and `map`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields, Schema};

/// Marks the column that takes a whole JSON record.
const WHOLE_RECORD: &str = "whole record";

static JSON_FIELDS: LazyLock<Fields> =
    LazyLock::new(|| vec![Field::new("$json", DataType::Utf8, true)].into());

/// Any JSON value, as its compact text inside a struct, so that no text function can spoil it.
/// JSON's null is SQL's.
pub fn json_type() -> DataType {
    DataType::Struct(JSON_FIELDS.clone())
}

/// Whether this is [`json_type`].
pub fn is_json(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(fields) if *fields == *JSON_FIELDS)
}

/// The texts of a `json` column.
pub fn json_texts(column: &dyn Array) -> StringArray {
    column.as_struct().flatten().1[0].as_string().clone()
}

/// A `json` column of `texts`, each of which must be compact JSON other than `null`.
pub fn json_column(texts: StringArray) -> ArrayRef {
    let nulls = texts.nulls().cloned();
    Arc::new(StructArray::new(JSON_FIELDS.clone(), vec![Arc::new(texts)], nulls))
}

/// The type `map<key, value>`, laid out as DataFusion's functions make it.
pub fn map_type(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
}

/// The columns of a JSON source without a schema.
pub fn whole_record_schema() -> Schema {
    let mark = HashMap::from([(WHOLE_RECORD.to_owned(), String::new())]);
    Schema::new(vec![Field::new("doc", json_type(), true).with_metadata(mark)])
}

/// Whether `schema` is [`whole_record_schema`].
pub fn is_whole_record(schema: &Schema) -> bool {
    matches!(&schema.fields()[..], [only] if only.metadata().contains_key(WHOLE_RECORD))
}
