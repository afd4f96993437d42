//! SQL's names for types, and Arrow's.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use datafusion_common::plan_err;
use datafusion_expr::planner::TypePlanner;
use datafusion_sql::sqlparser::ast::{self, ColumnDef, Ident};
use datafusion_sql::sqlparser::parser::Parser;

use crate::SqlError;
use crate::catalog::translator;
use crate::error::Result;
use crate::syntax::parse;

/// The one type of instants: nanoseconds, in UTC.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);

/// Parses a column list such as `id string, tags array<string>`.
pub fn parse_schema(text: &str) -> Result<Schema> {
    let columns = parse(text, |parser| {
        parser.parse_comma_separated(|p| Ok((p.parse_identifier()?, p.parse_data_type()?)))
    })?;
    let mut fields: Vec<Field> = Vec::new();
    for (Ident { value: name, .. }, sql_type) in columns {
        if fields.iter().any(|field| *field.name() == name) {
            return Err(SqlError(format!("the column `{name}` stands twice")));
        }
        fields.push(Field::new(name, arrow_type(sql_type)?, true));
    }
    Ok(Schema::new(fields))
}

/// Parses a type such as `bigint`.
pub fn parse_type(text: &str) -> Result<DataType> {
    arrow_type(parse(text, Parser::parse_data_type)?)
}

fn arrow_type(data_type: ast::DataType) -> Result<DataType> {
    let unknown = format!(
        "`{}` is not a type that a column can have; use string, boolean, int, bigint, double, \
         decimal(p, s), timestamp, date, binary, array<...> or struct<...>",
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
            // DataFusion would take it for plain text, which is written back in quotes.
            Sql::JSON => return plan_err!("the type json is not supported"),
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}
