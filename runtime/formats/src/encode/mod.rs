//! Rows to records, straight from Arrow's buffers.

mod csv;
mod file;
mod json;
mod scalar;
#[cfg(test)]
mod tests;
mod typed;
mod values;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, Fields, SchemaRef};

pub use self::file::FileEncoder;
pub use self::json::to_json;
use self::typed::Typed;
use self::values::Values;
use crate::{Failure, Format, FormatError, Records, RecordsBuilder, is_json, parquet};

/// A checked recipe for encoding: a format, and what of a row makes the record.
#[derive(Clone, Debug)]
pub struct Encoding {
    format: Format,
    subject: Subject,
    /// The columns, or the fields of the one column.
    fields: Fields,
    /// Present for Avro and Protobuf.
    typed: Option<Arc<Typed>>,
}

/// What became of some rows.
#[derive(Clone, Debug)]
pub struct Encoded {
    /// One record for each row. That of a row that failed is empty.
    pub records: Records,
    /// The rows that failed, in order.
    pub failures: Vec<Failure>,
}

impl Encoded {
    /// The record of a row, or why it has none.
    pub fn get(&self, row: usize) -> Result<&[u8], &str> {
        match self.failures.binary_search_by_key(&row, |failure| failure.index) {
            Ok(failure) => Err(&self.failures[failure].reason),
            Err(_) => Ok(self.records.get(row)),
        }
    }

    fn successes(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.records.len()).filter_map(|row| self.get(row).ok())
    }
}

/// What is written of each row.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    Columns,
    OnlyColumn,
    FieldsOfOnlyColumn,
}

impl Encoding {
    /// Encodes whole rows. Text and raw need exactly one column.
    pub fn rows(format: Format, schema: SchemaRef) -> Result<Self, FormatError> {
        match format {
            Format::Text | Format::Raw => Self::value(format, schema),
            _ => Self::new(format, Subject::Columns, schema.fields()),
        }
    }

    /// Encodes the value of the only column: in CSV and Parquet a struct's fields or else one
    /// column, and otherwise the bare value.
    #[expect(clippy::needless_pass_by_value, reason = "every recipe is made from a shared schema")]
    pub fn value(format: Format, schema: SchemaRef) -> Result<Self, FormatError> {
        let [field] = &schema.fields()[..] else {
            let found = schema.fields().len();
            return Err(FormatError::NotOneColumn { format: format.name(), found });
        };
        match (&format, field.data_type()) {
            (Format::Csv(_) | Format::Parquet, DataType::Struct(fields))
                if !is_json(field.data_type()) =>
            {
                Self::new(format, Subject::FieldsOfOnlyColumn, fields)
            }
            _ => Self::new(format, Subject::OnlyColumn, schema.fields()),
        }
    }

    fn new(format: Format, subject: Subject, fields: &Fields) -> Result<Self, FormatError> {
        format.check()?;
        for field in fields {
            let remedy = match (&format, Values::new(&new_empty_array(field.data_type()))) {
                (_, Err(_)) => "cast it to a string",
                (Format::Parquet, _) if !parquet::is_writable(field.data_type()) => {
                    "cast it to a string"
                }
                (Format::Text, Ok(values)) if values.is_nested() => "use the format json",
                (Format::Raw, Ok(values)) if !values.is_bytes() => {
                    "cast it to a string, or use the format text"
                }
                _ => continue,
            };
            return Err(FormatError::unsupported(&format, field, remedy));
        }
        let typed = Typed::new(&format, fields, subject == Subject::OnlyColumn)?.map(Arc::new);
        Ok(Self { format, subject, fields: fields.clone(), typed })
    }

    /// The format that is written.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// What a file starts with: the header line of CSV, unless that is turned off.
    pub fn file_header(&self) -> Vec<u8> {
        match &self.format {
            Format::Csv(options) if options.has_header() => csv::header(&self.fields, options),
            _ => Vec::new(),
        }
    }

    /// Appends one line for each row to `out`, or for the format raw the bytes alone. The formats
    /// that are not [`Format::is_plain`] need [`Self::file`].
    pub fn append_to_file(&self, rows: &RecordBatch, out: &mut Vec<u8>) {
        let writer = self.writer(rows);
        let has_lines = self.format != Format::Raw;
        for row in 0..rows.num_rows() {
            writer.write(row, out);
            if has_lines {
                out.push(b'\n');
            }
        }
    }

    /// One record for each row, without a line break. A row that fails affects no other, and an
    /// error is the fault of none.
    pub fn messages(&self, rows: &RecordBatch) -> Result<Encoded, FormatError> {
        if let Some(typed) = &self.typed {
            return typed.encode(rows);
        }
        let writer = self.writer(rows);
        let mut records = RecordsBuilder::with_capacity(rows.num_rows(), 0);
        for row in 0..rows.num_rows() {
            records.push_with(|out| writer.write(row, out));
        }
        Ok(Encoded { records: records.finish(), failures: Vec::new() })
    }

    /// The columns that `fields` describes.
    fn columns(&self, rows: &RecordBatch) -> Vec<ArrayRef> {
        match self.subject {
            Subject::Columns | Subject::OnlyColumn => rows.columns().to_vec(),
            Subject::FieldsOfOnlyColumn => rows.column(0).as_struct().flatten().1,
        }
    }

    fn writer(&self, rows: &RecordBatch) -> RowWriter<'_> {
        let prepare = |array: &ArrayRef| Values::new(array).expect("the column's type was checked");
        let mut columns: Vec<Values> = self.columns(rows).iter().map(prepare).collect();
        match (&self.format, self.subject) {
            (Format::Csv(options), _) => RowWriter::Csv(csv::Row::new(columns, options)),
            (Format::Json, Subject::Columns) => {
                RowWriter::JsonObject(json::Object::new(&self.fields, columns))
            }
            (Format::Json, _) => RowWriter::JsonValue(columns.swap_remove(0)),
            (Format::Text, _) => RowWriter::Text(columns.swap_remove(0)),
            (Format::Raw, _) => RowWriter::Raw(columns.swap_remove(0)),
            (other, _) => unreachable!("a plan has no lines or messages of {}", other.name()),
        }
    }
}

/// Writes the rows of one batch.
enum RowWriter<'a> {
    JsonObject(json::Object),
    JsonValue(Values),
    Csv(csv::Row<'a>),
    Text(Values),
    Raw(Values),
}

impl RowWriter<'_> {
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::JsonObject(object) => object.write(row, out),
            Self::JsonValue(values) => json::write(values, row, out),
            Self::Csv(cells) => cells.write(row, out),
            Self::Text(values) | Self::Raw(values) if values.is_null(row) => {}
            Self::Text(values) => values.write_text(row, out),
            Self::Raw(values) => values.write_bytes(row, out),
        }
    }
}
