//! The columns that an Avro schema stands for, and the Avro schema that columns stand for.

use arrow::datatypes::{DataType, Field, Fields};
use serde_json::{Value as Json, json};

use super::schema::{Schema, Type};
use crate::value::{Expansion, TIMESTAMP};
use crate::{is_json, json_type, map_type};

/// The column of a schema that is not that of a record.
pub(super) const ONLY_COLUMN: &str = "value";

pub(super) fn of_schema(schema: &Schema) -> Fields {
    match data_type(schema, &schema.root, &mut Expansion::new()) {
        DataType::Struct(fields) if schema.fields().is_some_and(|own| !own.is_empty()) => fields,
        other => vec![Field::new(ONLY_COLUMN, other, true)].into(),
    }
}

fn data_type(schema: &Schema, kind: &Type, open: &mut Expansion<usize>) -> DataType {
    match kind.without_null() {
        Type::Boolean => DataType::Boolean,
        Type::Int => DataType::Int32,
        Type::Long => DataType::Int64,
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Null | Type::String | Type::Enum { .. } => DataType::Utf8,
        Type::Bytes(_) => DataType::Binary,
        &Type::Decimal { precision, scale, .. } => DataType::Decimal128(precision, scale),
        Type::Date => DataType::Date32,
        Type::Timestamp { .. } => TIMESTAMP,
        Type::Array(item) => DataType::new_list(data_type(schema, item, open), true),
        Type::Map(value) => map_type(DataType::Utf8, data_type(schema, value, open)),
        Type::Union(branches) => {
            let has_text = branches.iter().any(|b| matches!(b, Type::String | Type::Enum { .. }));
            if has_text { DataType::Utf8 } else { json_type() }
        }
        Type::Record(index) => {
            let fields = &schema.records[*index].fields;
            let columns = open.within(*index, fields.len(), |open| {
                fields
                    .iter()
                    .map(|f| Field::new(&f.name, data_type(schema, &f.kind, open), true))
                    .collect()
            });
            columns.map_or_else(json_type, DataType::Struct)
        }
    }
}

/// The schema for values of a type. Every field may be null and defaults to it, so that adding
/// and removing columns is compatible both ways. A record's fields make up its namespace.
pub(super) fn to_schema(data_type: &DataType, name: &str) -> Result<Json, String> {
    let nullable = |field: &Field, name: &str| {
        to_schema(field.data_type(), name).map(|kind| json!(["null", kind]))
    };
    let decimal = |precision: u8, scale: i8| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    Ok(match data_type {
        DataType::Boolean => json!("boolean"),
        DataType::UInt32 | DataType::Int64 => json!("long"),
        DataType::UInt64 => decimal(20, 0),
        _ if data_type.is_integer() => json!("int"),
        DataType::Float16 | DataType::Float32 => json!("float"),
        DataType::Float64 => json!("double"),
        &DataType::Decimal128(precision, scale @ 0..) => decimal(precision, scale),
        DataType::Date32 | DataType::Date64 => json!({"type": "int", "logicalType": "date"}),
        DataType::Timestamp(..) => json!({"type": "long", "logicalType": "timestamp-micros"}),
        _ if data_type.is_binary() => json!("bytes"),
        DataType::List(item) | DataType::LargeList(item) => {
            json!({"type": "array", "items": nullable(item, name)?})
        }
        DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
            json!({"type": "map", "values": nullable(&parts[1], name)?})
        }
        DataType::Struct(fields) if !is_json(data_type) => {
            let fields = fields.iter().map(|field| {
                let own = checked_name(field.name())?;
                let kind = nullable(field, &format!("{name}.{own}_record"))?;
                Ok(json!({"name": own, "type": kind, "default": null}))
            });
            let fields: Vec<_> = fields.collect::<Result<_, String>>()?;
            json!({"type": "record", "name": name, "fields": fields})
        }
        _ => json!("string"),
    })
}

fn checked_name(name: &str) -> Result<&str, String> {
    let is_legal = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    is_legal.then_some(name).ok_or_else(|| {
        format!(
            "Avro names have only letters, digits and `_`; rename the column `{name}` with `as`"
        )
    })
}
