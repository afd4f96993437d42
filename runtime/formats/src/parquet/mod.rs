//! The format Parquet, which only files can have.

mod read;
mod write;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};

pub(crate) use self::read::Reader;
pub(crate) use self::write::{Writer, is_writable};
use crate::is_json;

/// The same type with what `change` makes of each part that is a column in a file, in their order.
fn map_leaves(data_type: &DataType, change: &mut dyn FnMut(&DataType) -> DataType) -> DataType {
    let mut part = |field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(map_leaves(field.data_type(), change)))
    };
    match data_type {
        DataType::List(item) => DataType::List(part(item)),
        DataType::Map(entry, is_sorted) => DataType::Map(part(entry), *is_sorted),
        DataType::Struct(fields) if !is_json(data_type) => {
            DataType::Struct(fields.iter().map(part).collect())
        }
        leaf => change(leaf),
    }
}
