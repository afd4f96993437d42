//! The formats and their settings.

use std::path::Path;

use arrow::datatypes::Schema;

use crate::{AvroSchema, Compression, FormatError, ProtoSchema, Registry};

/// How rows are written as bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    /// One JSON object per row.
    Json,
    /// Separated values.
    Csv(CsvOptions),
    /// One line of text per row.
    Text,
    /// Bytes, unchanged.
    Raw,
    /// One Avro datum per row.
    Avro {
        /// The reader's schema, or the writer's. Without a registry, messages need it.
        schema: Option<AvroSchema>,
        /// Where the schemas of messages are kept.
        registry: Option<Registry>,
    },
    /// One Protobuf message per row. In a file, each follows its length.
    Protobuf {
        /// The message. Only a source with a registry can do without.
        schema: Option<ProtoSchema>,
        /// Where the schemas of messages are kept.
        registry: Option<Registry>,
    },
    /// Columns, in files only.
    Parquet,
}

/// The extension of `path` in lower case, not counting that of its compression.
pub fn extension(path: &Path) -> String {
    let plain = if Compression::of(path).is_some() { &path.with_extension("") } else { path };
    plain.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Format {
    /// The format of files with this [`extension`], if nothing else is said of them.
    pub fn of_extension(extension: &str) -> Self {
        match extension {
            "csv" => Self::Csv(CsvOptions::default()),
            "tsv" => Self::Csv(CsvOptions { delimiter: Some(b'\t'), ..CsvOptions::default() }),
            "txt" | "log" => Self::Text,
            "avro" => Self::Avro { schema: None, registry: None },
            "pb" => Self::Protobuf { schema: None, registry: None },
            "parquet" => Self::Parquet,
            _ => Self::Json,
        }
    }

    /// Whether a file is just its records, one after another, and so can be printed.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Json | Self::Csv(_) | Self::Text | Self::Raw)
    }

    /// The columns that follow from the format's own schema, if it has been given one.
    pub fn columns(&self) -> Option<Schema> {
        match self {
            Self::Avro { schema, .. } => schema.as_ref().map(AvroSchema::columns),
            Self::Protobuf { schema, .. } => schema.as_ref().map(ProtoSchema::columns),
            _ => None,
        }
        .map(Schema::new)
    }

    /// Refuses a declared column that the format's own schema lacks, and so would always be null.
    pub(crate) fn check_columns(&self, declared: &Schema) -> Result<(), FormatError> {
        let own = match self {
            Self::Avro { schema: Some(schema), .. } if !schema.is_record() => None,
            _ => self.columns(),
        };
        let Some(own) = own else { return Ok(()) };
        let is_known = |name| own.fields().iter().any(|own| own.name().eq_ignore_ascii_case(name));
        match declared.fields().iter().find(|column| !is_known(column.name())) {
            Some(column) => Err(FormatError::no_field(
                column.name(),
                own.fields(),
                "correct `schema`, or leave it out",
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn extension(&self) -> &'static str {
        match self {
            Self::Json => "jsonl",
            Self::Csv(_) => "csv",
            Self::Text => "txt",
            Self::Raw => "bin",
            Self::Avro { .. } => "avro",
            Self::Protobuf { .. } => "pb",
            Self::Parquet => "parquet",
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv(_) => "csv",
            Self::Text => "text",
            Self::Raw => "raw",
            Self::Avro { .. } => "avro",
            Self::Protobuf { .. } => "protobuf",
            Self::Parquet => "parquet",
        }
    }

    pub(crate) fn check(&self) -> Result<(), FormatError> {
        match self {
            Self::Csv(CsvOptions { delimiter: Some(byte), .. })
                if !byte.is_ascii() || matches!(byte, b'"' | b'\r' | b'\n') =>
            {
                Err(FormatError::Delimiter(char::from(*byte)))
            }
            _ => Ok(()),
        }
    }
}

/// The settings of [`Format::Csv`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsvOptions {
    /// The separator. Unset, a file that is read shows its own, and otherwise it is a comma.
    pub delimiter: Option<u8>,
    /// Whether files have a row of column names. Unset, they do.
    pub header: Option<bool>,
    /// Spellings of null besides the empty cell. The first is also written.
    pub nulls: Vec<String>,
}

impl CsvOptions {
    pub(crate) fn delimiter_or_comma(&self) -> u8 {
        self.delimiter.unwrap_or(b',')
    }

    pub(crate) fn has_header(&self) -> bool {
        self.header.unwrap_or(true)
    }
}
