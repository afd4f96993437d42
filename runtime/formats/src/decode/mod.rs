//! Records to rows.
//!
//! A text file is cut into records by its format's [`frame::Framer`]; messages arrive already
//! cut. From there both go through the format's [`RowReader`], which fills [`column::Column`]s.
//! Avro, Protobuf and Parquet have modules of their own, and go through [`crate::value`].

mod absence;
mod buffers;
mod column;
mod contents;
mod csv;
mod cutters;
mod file;
mod frame;
mod framed;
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

use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};

pub(crate) use self::absence::{Absentees, Sighting};
pub(crate) use self::contents::ByteStream;
pub use self::contents::Contents;
pub use self::file::{Chunk, FileDecoder, FilePosition};
pub(crate) use self::file::{ChunkReader, MAX_CHUNK_RECORDS};
pub(crate) use self::json::compact;
pub use self::json::documents;
pub(crate) use self::time::parse_date;
pub use self::time::parse_timestamp;
pub use self::time_format::TimeFormat;
use crate::{Format, FormatError, Records, avro, extension, protobuf};

/// The longest record that is decoded.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// A checked recipe for decoding: a format, a schema and the columns that are wanted.
#[derive(Clone, Debug)]
pub struct Decoding {
    format: Format,
    pub(crate) schema: SchemaRef,
    used: Arc<[usize]>,
    pub(crate) output: SchemaRef,
    pub(crate) absentees: Absentees,
    goes_by_extension: bool,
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
            Format::Avro { .. } | Format::Protobuf { .. } | Format::Parquet => {
                format.check_columns(&schema)?;
            }
        }
        let output = Arc::new(schema.project(used).expect("used columns are in the schema"));
        let (used, absentees) = (used.into(), Absentees::default());
        Ok(Self { format, schema, used, output, absentees, goes_by_extension: false })
    }

    /// The same recipe for JSON, where nothing has said that the files are JSON.
    pub fn by_extension(self) -> Self {
        Self { goes_by_extension: true, ..self }
    }

    /// The recipe for the file at `path`.
    pub fn for_file(&self, path: &Path) -> Self {
        match Format::of_extension(&extension(path)) {
            // Text and Protobuf would not give the columns that the job was planned with.
            format @ (Format::Csv(_) | Format::Avro { .. } | Format::Parquet)
                if self.goes_by_extension =>
            {
                Self { format, ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// The format that is read.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// A decoder for which one message is one row.
    pub fn messages(&self) -> MessageDecoder {
        let (schema, used): (&Schema, &[usize]) = (&self.schema, &self.used);
        match &self.format {
            Format::Json => {
                self.decoder(Box::new(json::Reader::new(schema, used, &self.absentees)))
            }
            Format::Csv(options) => {
                let layout = csv::Layout::by_position(schema, options.delimiter_or_comma());
                self.decoder(Box::new(csv::Reader::new(schema, used, options, &layout)))
            }
            Format::Text | Format::Raw => self.decoder(Box::new(plain::Reader::new(&self.output))),
            Format::Avro { schema, registry } => MessageDecoder(Box::new(
                avro::MessageReader::new(self, schema.as_ref(), registry.as_ref()),
            )),
            Format::Protobuf { schema, registry } => MessageDecoder(Box::new(
                protobuf::MessageReader::new(self, schema.as_ref(), registry.as_ref()),
            )),
            Format::Parquet => unreachable!("a plan has Parquet only in files"),
        }
    }

    /// A decoder of the rows of a file that come after `from`.
    pub fn file(&self, contents: Contents, from: FilePosition) -> Result<FileDecoder, FormatError> {
        FileDecoder::open(self, contents, from).map_err(FormatError::in_file)
    }

    /// Whether a text file stops within a line, as one that is still being written mostly does.
    /// Other files show this by being [`FormatError::Truncated`].
    pub fn ends_within_a_line(&self, contents: &Contents) -> io::Result<bool> {
        let is_text = matches!(self.format, Format::Json | Format::Csv(_) | Format::Text);
        let last = contents.stored_at(contents.length().saturating_sub(1))?;
        Ok(is_text && !contents.is_compressed() && last.is_some_and(|last| last != *b"\n"))
    }

    fn decoder(&self, reader: Box<dyn RowReader>) -> MessageDecoder {
        MessageDecoder(Box::new(RowByRow { reader, schema: Arc::clone(&self.output) }))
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
pub struct MessageDecoder(Box<dyn BatchReader>);

impl MessageDecoder {
    /// Decodes `records`. One that fails affects no other, and an error is the fault of none.
    pub fn decode(&mut self, records: &Records) -> Result<Decoded, FormatError> {
        self.0.decode(records)
    }
}

/// One format's way from records to rows.
pub(crate) trait BatchReader: Send {
    fn decode(&mut self, records: &Records) -> Result<Decoded, FormatError>;
}

struct RowByRow {
    reader: Box<dyn RowReader>,
    schema: SchemaRef,
}

impl BatchReader for RowByRow {
    fn decode(&mut self, records: &Records) -> Result<Decoded, FormatError> {
        let mut failures = Vec::new();
        for (index, record) in records.iter().enumerate() {
            if let Err(reason) = within_limit(record).and_then(|record| self.reader.push(record)) {
                failures.push(Failure { index, reason });
            }
        }
        let options =
            RecordBatchOptions::new().with_row_count(Some(records.len() - failures.len()));
        let rows =
            RecordBatch::try_new_with_options(self.schema.clone(), self.reader.finish(), &options)?;
        Ok(Decoded { rows, failures })
    }
}

/// A text format's way from a record to a row.
trait RowReader: Send {
    /// Appends the row in `record`, or leaves no trace and says why not.
    fn push(&mut self, record: &[u8]) -> Result<(), String>;

    /// Takes the used columns of the rows so far.
    fn finish(&mut self) -> Vec<ArrayRef>;
}

#[inline]
pub(crate) fn within_limit(record: &[u8]) -> Result<&[u8], String> {
    if record.len() <= MAX_RECORD_BYTES { Ok(record) } else { Err(too_long()) }
}

fn too_long() -> String {
    format!("the record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

/// A message that was sent from a file may still carry that file's byte-order mark.
fn without_mark(record: &[u8]) -> &[u8] {
    record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record)
}
