//! Decoding a file chunk by chunk, from any position at which a chunk ended.

use bytes::Bytes;

use super::cutters::{Delimited, Whole};
use super::framed::Framed;
use super::{Contents, Decoded, Decoding, Failure, MessageDecoder};
use crate::{Format, FormatError, Records, avro, is_whole_record, parquet};

pub(crate) const MAX_CHUNK_RECORDS: usize = 8192;

/// How far a file has been read. The default is its start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FilePosition {
    /// Bytes read, once decompressed. Text counts as UTF-8 without a byte-order mark. Avro and
    /// Parquet go by `line` alone.
    pub offset: u64,
    /// Lines read to their end, or records where there are no lines.
    pub line: u64,
}

/// Consecutive records of a file, at least one.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The records as the file has them. Parquet has none, and gives JSON if any has failed.
    pub records: Option<Records>,
    /// The line on which each record starts, or else its number, counted from 1.
    pub lines: Vec<u64>,
    /// Their rows and failures.
    pub decoded: Decoded,
}

/// Decodes one file.
pub struct FileDecoder(Box<dyn ChunkReader>);

/// One kind of file's way to give chunks.
pub(crate) trait ChunkReader: Send {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, FormatError>;

    fn position(&self) -> FilePosition;
}

impl FileDecoder {
    pub(super) fn open(
        decoding: &Decoding,
        contents: Contents,
        from: FilePosition,
    ) -> Result<Self, FormatError> {
        Ok(Self(match &decoding.format {
            other if *other != Format::Json && is_whole_record(&decoding.schema) => {
                let remedy = "say which columns to read, as in `schema: id string, price double`";
                return Err(FormatError::Schema(format!("it is {}; {remedy}", other.name())));
            }
            Format::Json | Format::Csv(_) | Format::Text => {
                let (cutter, decoder) = Framed::open(decoding, contents, from)?;
                Box::new(Cuts { cutter, decoder })
            }
            Format::Raw => {
                let cutter = Whole::new(contents.stored(), from);
                Box::new(Cuts { cutter, decoder: decoding.messages() })
            }
            // Spark leaves an empty file beside its output.
            _ if contents.length() == 0 && from.line == 0 => Box::new(Empty),
            Format::Avro { schema, .. } => {
                Box::new(avro::ContainerReader::open(decoding, schema.as_ref(), &contents, from)?)
            }
            Format::Parquet => Box::new(parquet::Reader::open(decoding, &contents, from)?),
            Format::Protobuf { .. } => {
                let cutter = Delimited::open(&contents, from)?;
                Box::new(Cuts { cutter, decoder: decoding.messages() })
            }
        }))
    }

    /// The next records, or `None` at the end of the file.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, FormatError> {
        self.0.next_chunk().map_err(FormatError::in_file)
    }

    /// The position after the last chunk. Resuming there yields exactly the remaining rows.
    pub fn position(&self) -> FilePosition {
        self.0.position()
    }
}

struct Empty;

impl ChunkReader for Empty {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, FormatError> {
        Ok(None)
    }

    fn position(&self) -> FilePosition {
        FilePosition::default()
    }
}

/// Finds a file's records without decoding them.
pub(super) trait Cutter: Send {
    fn next_cut(&mut self) -> Result<Option<Cut>, FormatError>;

    fn position(&self) -> FilePosition;
}

/// Records that are yet to be decoded.
pub(super) struct Cut {
    pub records: Records,
    pub lines: Vec<u64>,
    /// Set for a single record that fails without being decoded.
    pub refusal: Option<String>,
}

impl Cut {
    pub fn single(record: Bytes, line: u64, refusal: Option<String>) -> Self {
        let ranges = std::iter::once(0..record.len()).collect();
        Self { records: Records::new(record, ranges), lines: vec![line], refusal }
    }
}

/// A file whose records are decoded as messages would be.
struct Cuts<C> {
    cutter: C,
    decoder: MessageDecoder,
}

impl<C: Cutter> ChunkReader for Cuts<C> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, FormatError> {
        let Some(Cut { records, lines, refusal }) = self.cutter.next_cut()? else {
            return Ok(None);
        };
        let decoded = match refusal {
            None => self.decoder.decode(&records)?,
            Some(reason) => Decoded {
                rows: self.decoder.decode(&Records::default())?.rows,
                failures: vec![Failure { index: 0, reason }],
            },
        };
        Ok(Some(Chunk { records: Some(records), lines, decoded }))
    }

    fn position(&self) -> FilePosition {
        self.cutter.position()
    }
}
