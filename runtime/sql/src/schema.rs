//! The columns that a source declares.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion_sql::sqlparser::keywords::Keyword;
use millrace_formats::{Rules, TimeFormat};

use crate::error::Result;
use crate::syntax::parse;
use crate::types::arrow_type;
use crate::{SqlError, spl, type_name};

/// Parses a column list such as `id string, day date format '%d/%m/%Y'`, or an SPL tuple type.
/// What it says besides names and types is in each column's [`Rules`].
pub fn parse_schema(text: &str) -> Result<Schema> {
    let columns = if spl::is_spl(text) { spl::attributes(text)? } else { column_list(text)? };
    let fields: Vec<_> = columns.into_iter().map(|(field, rules)| rules.attach(field)).collect();
    let schema = Schema::new(fields);
    check_nested(&DataType::Struct(schema.fields().clone()))?;
    Ok(schema)
}

fn column_list(text: &str) -> Result<Vec<(Field, Rules)>> {
    let columns = parse(text, |parser| {
        parser.parse_comma_separated(|p| {
            let (name, sql_type) = (p.parse_identifier()?, p.parse_data_type()?);
            let format = p.parse_keyword(Keyword::FORMAT).then(|| p.parse_literal_string());
            Ok((name.value, sql_type, format.transpose()?))
        })
    })?;
    let column = |(name, sql_type, time_format): (String, _, Option<String>)| {
        let field = Field::new(name, arrow_type(sql_type)?, true);
        if let Some(pattern) = &time_format {
            check_format(&field, pattern)?;
        }
        Ok((field, Rules { time_format, ..Rules::default() }))
    };
    columns.into_iter().map(column).collect()
}

fn check_format(column: &Field, pattern: &str) -> Result<()> {
    if !holds_times(column.data_type()) {
        return Err(SqlError(format!(
            "`format` is for timestamps and dates, but `{}` is a {}",
            column.name(),
            type_name(column.data_type())
        )));
    }
    TimeFormat::new(pattern).map(drop).map_err(SqlError)
}

fn holds_times(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(inner) | DataType::Map(inner, _) => holds_times(inner.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_times(field.data_type())),
        scalar => matches!(scalar, DataType::Timestamp(..) | DataType::Date32),
    }
}

/// Refuses repeated names, and maps whose keys no format could write.
fn check_nested(data_type: &DataType) -> Result<()> {
    match data_type {
        DataType::List(item) => check_nested(item.data_type()),
        DataType::Map(entry, _) => match entry.data_type() {
            DataType::Struct(parts) if parts[0].data_type().is_nested() => Err(SqlError(format!(
                "the keys of a map must be scalars, not {}",
                type_name(parts[0].data_type())
            ))),
            parts => check_nested(parts),
        },
        DataType::Struct(fields) => {
            let mut seen = HashSet::new();
            if let Some(twice) = fields.iter().find(|field| !seen.insert(field.name())) {
                return Err(SqlError(format!("the column `{}` stands twice", twice.name())));
            }
            fields.iter().try_for_each(|field| check_nested(field.data_type()))
        }
        _ => Ok(()),
    }
}
