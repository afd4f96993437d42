//! Records to rows.
//!
//! A file is first cut into records by its format's [`frame::Framer`]; messages arrive already
//! cut. From there both go through the format's [`RowReader`], which fills [`column::Column`]s.

mod column;
mod csv;
mod file;
mod frame;
mod input;
mod json;
mod names;
mod number;
mod plain;
mod problem;
#[cfg(test)]
mod tests;
mod time;
mod time_format;

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};

pub use self::file::{Chunk, FileDecoder, FilePosition};
pub use self::json::documents;
pub use self::time::parse_timestamp;
pub use self::time_format::TimeFormat;
use crate::{Format, FormatError, Records};

/// The longest record that is decoded.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// A checked recipe for decoding: a format, a schema and the columns that are wanted.
#[derive(Clone, Debug)]
pub struct Decoding {
    format: Format,
    schema: SchemaRef,
    used: Arc<[usize]>,
    output: SchemaRef,
}

impl Decoding {
    /// `schema` is all that the user declared, and `used` are the ascending indices of the
    /// columns to decode. With none, batches have only a row count.
    pub fn new(format: Format, schema: SchemaRef, used: &[usize]) -> Result<Self, FormatError> {
        format.check()?;
        match format {
            Format::Json => json::check(&schema)?,
            Format::Csv(_) => csv::check(&format, &schema)?,
            Format::Text | Format::Raw => plain::check(&format, &schema)?,
        }
        let output = Arc::new(schema.project(used).expect("used columns are in the schema"));
        Ok(Self { format, schema, used: used.into(), output })
    }

    /// A decoder for which one message is one row.
    pub fn messages(&self) -> MessageDecoder {
        let (schema, used): (&Schema, &[usize]) = (&self.schema, &self.used);
        self.decoder(match &self.format {
            Format::Json => Box::new(json::Reader::new(schema, used)),
            Format::Csv(options) => {
                let layout = csv::Layout::by_position(schema, options.delimiter_or_comma());
                Box::new(csv::Reader::new(schema, used, options, &layout))
            }
            Format::Text | Format::Raw => Box::new(plain::Reader::new(&self.output)),
        })
    }

    /// A decoder of the rows of `file` that come after `from`.
    pub fn file(&self, file: File, from: FilePosition) -> Result<FileDecoder, FormatError> {
        FileDecoder::open(self, file, from)
    }

    fn decoder(&self, reader: Box<dyn RowReader>) -> MessageDecoder {
        MessageDecoder { reader, schema: Arc::clone(&self.output) }
    }
}

/// What became of some records.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// The used columns, with one row for each record that did not fail, in order.
    pub rows: RecordBatch,
    /// The records that failed, in order.
    pub failures: Vec<Failure>,
}

/// A record that did not decode, or a row that did not encode.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// Its index among the records.
    pub index: usize,
    /// What is wrong with it, for the user.
    pub reason: String,
}

/// Decodes messages, one row from each.
pub struct MessageDecoder {
    reader: Box<dyn RowReader>,
    schema: SchemaRef,
}

impl MessageDecoder {
    /// Decodes `records`. One that fails affects no other, and an error is the fault of none.
    pub fn decode(&mut self, records: &Records) -> Result<Decoded, FormatError> {
        let mut failures = Vec::new();
        for (index, record) in records.iter().enumerate() {
            let outcome = match record.len() {
                ..=MAX_RECORD_BYTES => self.reader.push(record),
                _ => Err(too_long()),
            };
            if let Err(reason) = outcome {
                failures.push(Failure { index, reason });
            }
        }
        Ok(Decoded { rows: self.finish(records.len() - failures.len()), failures })
    }

    fn finish(&mut self, rows: usize) -> RecordBatch {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(Arc::clone(&self.schema), self.reader.finish(), &options)
            .expect("columns are built from the schema, and get one value per row")
    }
}

/// One format's way from a record to a row.
trait RowReader: Send {
    /// Appends the row in `record`, or leaves no trace and says why not.
    fn push(&mut self, record: &[u8]) -> Result<(), String>;

    /// Takes the used columns of the rows so far.
    fn finish(&mut self) -> Vec<ArrayRef>;
}

fn too_long() -> String {
    format!("the record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

/// A message that was sent from a file may still carry that file's byte-order mark.
fn without_mark(record: &[u8]) -> &[u8] {
    record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record)
}
