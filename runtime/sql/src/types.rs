//! SQL's names for types, and Arrow's.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion_expr::planner::TypePlanner;
use datafusion_sql::sqlparser::ast::{self, ColumnDef, Ident};
use datafusion_sql::sqlparser::parser::Parser;
use millrace_formats::{is_json, json_type};

use crate::SqlError;
use crate::catalog::translator;
use crate::error::Result;
use crate::syntax::parse;

/// The one type of instants: nanoseconds, in UTC.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);

/// Parses a type such as `bigint`.
pub fn parse_type(text: &str) -> Result<DataType> {
    arrow_type(parse(text, Parser::parse_data_type)?)
}

pub(crate) fn arrow_type(data_type: ast::DataType) -> Result<DataType> {
    let unknown = format!(
        "`{}` is not a type that a column can have; use string, boolean, int, bigint, double, \
         decimal(p, s), timestamp, date, binary, json, array<...>, map<..., ...> or struct<...>",
        data_type.to_string().to_lowercase()
    );
    let column = ColumnDef { name: Ident::new("column"), data_type, options: Vec::new() };
    let schema = translator().build_schema(vec![column]).map_err(|_| SqlError(unknown))?;
    Ok(schema.field(0).data_type().clone())
}

/// A type as users write it.
pub fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Utf8 => "string".to_owned(),
        DataType::Int8 => "tinyint".to_owned(),
        DataType::Int16 => "smallint".to_owned(),
        DataType::Int32 => "int".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Float32 => "float".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Date32 => "date".to_owned(),
        DataType::Timestamp(..) => "timestamp".to_owned(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision}, {scale})"),
        DataType::List(item) => format!("array<{}>", type_name(item.data_type())),
        DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
            format!("map<{}, {}>", type_name(parts[0].data_type()), type_name(parts[1].data_type()))
        }
        json if is_json(json) => "json".to_owned(),
        DataType::Struct(fields) => {
            let describe = |f: &FieldRef| format!("{} {}", f.name(), type_name(f.data_type()));
            format!("struct<{}>", fields.iter().map(describe).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string().to_lowercase(),
    }
}

/// The one Arrow layout in which steps exchange values of this type.
pub(crate) fn canonical(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View | DataType::LargeUtf8 => DataType::Utf8,
        DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
        DataType::Timestamp(..) => TIMESTAMP,
        DataType::LargeList(item) | DataType::FixedSizeList(item, _) | DataType::List(item) => {
            DataType::new_list(canonical(item.data_type()), true)
        }
        DataType::Dictionary(_, values) => canonical(values),
        other => other.clone(),
    }
}

/// Spellings that users bring from other engines.
#[derive(Debug)]
pub(crate) struct Spellings;

impl TypePlanner for Spellings {
    fn plan_type_field(
        &self,
        sql_type: &ast::DataType,
    ) -> datafusion_common::Result<Option<FieldRef>> {
        use ast::DataType as Sql;
        let data_type = match sql_type {
            Sql::Binary(None) | Sql::Varbinary(None) | Sql::Blob(None) | Sql::Bytes(None) => {
                DataType::Binary
            }
            Sql::Timestamp(..) | Sql::Datetime(_) => TIMESTAMP,
            Sql::Int64 => DataType::Int64,
            Sql::Float64 => DataType::Float64,
            Sql::Custom(name, _) if name.to_string().eq_ignore_ascii_case("long") => {
                DataType::Int64
            }
            Sql::JSON | Sql::JSONB => json_type(),
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}
