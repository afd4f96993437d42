//! The rows that a job lists itself, and their columns if it declares none.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use millrace_crds::AnyValue;
use millrace_formats::{Records, is_whole_record};
use serde_json::{Value, json};

use crate::error::{At, Result};

const SCALAR_COLUMN: &str = "value";

type Test = fn(&Value) -> bool;

/// The values as JSON records, and their columns.
pub(super) fn records(
    values: &[AnyValue],
    declared: Option<Schema>,
    at: &At,
) -> Result<(Records, Schema)> {
    let scalar_column = match declared.as_ref().map(|schema| &schema.fields()[..]) {
        Some([only]) => only.name().clone(),
        _ => SCALAR_COLUMN.to_owned(),
    };
    let is_whole = declared.as_ref().is_some_and(is_whole_record);
    let as_object = |AnyValue(value): &AnyValue| match value {
        _ if is_whole || value.is_object() => value.clone(),
        scalar => json!({ &scalar_column: scalar }),
    };
    let objects: Vec<_> = values.iter().map(as_object).collect();
    let schema = match declared {
        Some(schema) => schema,
        None if objects.is_empty() => {
            Schema::new([Arc::new(column(SCALAR_COLUMN, DataType::Utf8))])
        }
        None => {
            Schema::new(common_fields(&objects.iter().collect::<Vec<_>>()).ok_or_else(|| {
                at.error(
                    "a column has values of different types here; say which it is in `schema`, \
                     where `json` takes any",
                )
            })?)
        }
    };
    Ok((objects.iter().map(Value::to_string).collect(), schema))
}

fn column(name: &str, data_type: DataType) -> Field {
    Field::new(name, data_type, true)
}

/// Every key of `objects`, in order of first appearance.
fn common_fields(objects: &[&Value]) -> Option<Fields> {
    let mut keys = Vec::new();
    for key in objects.iter().filter_map(|object| object.as_object()).flat_map(|o| o.keys()) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    let field = |key: &String| {
        Some(column(
            key,
            common_type(objects.iter().filter_map(|object| object.get(key)).collect())?,
        ))
    };
    keys.into_iter().map(field).collect()
}

fn common_type(mut values: Vec<&Value>) -> Option<DataType> {
    values.retain(|value| !value.is_null());
    let all = |is: Test| values.iter().all(|value| is(value));
    let scalars: [(Test, _); 5] = [
        (Value::is_string, DataType::Utf8),
        (Value::is_boolean, DataType::Boolean),
        (Value::is_i64, DataType::Int64),
        (Value::is_u64, DataType::UInt64),
        (Value::is_number, DataType::Float64),
    ];
    if let Some((_, scalar)) = scalars.into_iter().find(|(is, _)| all(*is)) {
        Some(scalar)
    } else if all(Value::is_array) {
        let items: Vec<_> = values.iter().filter_map(|value| value.as_array()).flatten().collect();
        Some(DataType::new_list(common_type(items)?, true))
    } else if all(Value::is_object) {
        common_fields(&values).map(DataType::Struct)
    } else {
        None
    }
}
