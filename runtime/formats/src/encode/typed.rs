//! Rows to Avro and Protobuf, whose schemas may refuse a row.

use std::sync::OnceLock;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Fields};

use super::Encoded;
use crate::value::{Misfit, Value, rows_of, values_of};
use crate::{AvroSchema, Failure, Format, FormatError, ProtoSchema, Records, Registry, is_json};

#[derive(Debug)]
pub(super) struct Typed {
    pub target: Target,
    /// Whether a record is the value of the only column, and not the whole row.
    is_value: bool,
    registry: Option<Registry>,
    /// What each message starts with, once the registry has told.
    header: OnceLock<Vec<u8>>,
}

#[derive(Debug)]
pub(super) enum Target {
    Avro(AvroSchema),
    Protobuf(ProtoSchema),
}

impl Typed {
    /// `None` for the formats that have no schema of their own.
    pub fn new(
        format: &Format,
        columns: &Fields,
        is_value: bool,
    ) -> Result<Option<Self>, FormatError> {
        let is_bare =
            matches!(format, Format::Avro { schema: Some(schema), .. } if schema.is_bare());
        let is_value = is_value || is_bare;
        let record = match &columns[..] {
            [only] if is_value => only.data_type().clone(),
            _ if is_value => {
                return Err(FormatError::NotOneColumn {
                    format: format.name(),
                    found: columns.len(),
                });
            }
            _ => DataType::Struct(columns.clone()),
        };
        let (target, registry) = match format {
            Format::Avro { schema, registry } => {
                let schema = schema.clone().map_or_else(|| AvroSchema::derive(&record), Ok)?;
                if schema.is_record() {
                    check_names(&record, &schema.columns(), &schema.required())?;
                }
                (Target::Avro(schema), registry)
            }
            Format::Protobuf { schema, registry } => {
                let missing = "say which message to write, with `protobuf.schema`";
                let schema =
                    schema.clone().ok_or_else(|| FormatError::Schema(missing.to_owned()))?;
                check_names(&record, &schema.columns(), &schema.required())?;
                (Target::Protobuf(schema), registry)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { target, is_value, registry: registry.clone(), header: OnceLock::new() }))
    }

    pub fn encode(&self, rows: &RecordBatch) -> Result<Encoded, FormatError> {
        let header = self.header()?;
        let values = if self.is_value { values_of(rows.column(0)) } else { rows_of(rows) }?;
        let (mut data, mut ranges, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (index, value) in values.into_iter().enumerate() {
            let start = data.len();
            data.extend_from_slice(header);
            if let Err(misfit) = self.write(value, &mut data) {
                data.truncate(start);
                failures.push(Failure { index, reason: misfit.to_string() });
            }
            ranges.push(start..data.len());
        }
        Ok(Encoded { records: Records::new(data.into(), ranges), failures })
    }

    fn write<'a>(&'a self, value: Value<'a>, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let (start, has_header) = (out.len(), self.registry.is_some());
        match &self.target {
            Target::Avro(schema) => schema.write(value, has_header, out),
            Target::Protobuf(schema) => schema.write(value, has_header, out),
        }?;
        crate::decode::within_limit(&out[start..]).map(drop).map_err(Misfit::new)
    }

    fn header(&self) -> Result<&[u8], FormatError> {
        let Some(registry) = &self.registry else { return Ok(&[]) };
        if let Some(header) = self.header.get() {
            return Ok(header);
        }
        let header = registry.header(&match &self.target {
            Target::Avro(schema) => schema.definition(),
            Target::Protobuf(schema) => schema.definition(),
        })?;
        Ok(self.header.get_or_init(|| header))
    }
}

/// Refuses what would fail every row: a column that has no field, or a field that needs a column.
fn check_names(record: &DataType, fields: &Fields, required: &[String]) -> Result<(), FormatError> {
    let columns = match record {
        DataType::Struct(columns) if !is_json(record) => columns,
        // The names in these are known only row by row.
        DataType::Struct(_) | DataType::Map(..) => return Ok(()),
        _ => {
            return Err(FormatError::Schema(
                "the schema is of a record, so `value` must be a struct".to_owned(),
            ));
        }
    };
    let has = |all: &Fields, name: &str| all.iter().any(|f| f.name().eq_ignore_ascii_case(name));
    if let Some(extra) = columns.iter().find(|column| !has(fields, column.name())) {
        return Err(FormatError::no_field(
            extra.name(),
            fields,
            "rename the column, or leave it out with `select`",
        ));
    }
    match required.iter().find(|name| !has(columns, name)) {
        Some(name) => Err(FormatError::Schema(format!(
            "the schema needs a column `{name}`; add it with `select`"
        ))),
        None => Ok(()),
    }
}
