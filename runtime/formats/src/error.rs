//! What stops a whole recipe or file. A single bad record is a [`crate::Failure`] instead.

use std::io::ErrorKind;

use arrow::datatypes::{DataType, Field, Fields};
use arrow::error::ArrowError;

use crate::{Format, MAX_RECORD_BYTES};

/// Why a format cannot be used, or a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),

    /// A column's type does not suit the format.
    #[error("the format {format} cannot hold the column `{column}` of type {data_type}; {remedy}")]
    UnsupportedType {
        /// The format's name.
        format: &'static str,
        /// The column's name.
        column: String,
        /// The column's type.
        data_type: DataType,
        /// What to do instead.
        remedy: &'static str,
    },

    /// One column is needed, and there are more or none.
    #[error(
        "the format {format} takes exactly one column here, but there are {found}; \
         select one, name it with a sink's `value`, or use the format json"
    )]
    NotOneColumn {
        /// The format's name.
        format: &'static str,
        /// How many columns there are.
        found: usize,
    },

    /// The CSV separator has another meaning.
    #[error("{0:?} cannot separate cells; set `csv.delimiter` to a character such as `,` or `;`")]
    Delimiter(char),

    /// No row near the top of a CSV file names all columns.
    #[error(
        "no header row names all of the schema's columns: the closest, line {line}, lacks {} and has {}; \
         correct the schema, or set `csv.header: false` to take columns by position",
        quoted(missing),
        quoted(found)
    )]
    MissingColumns {
        /// The line of the row that names most columns.
        line: u64,
        /// The columns that it lacks.
        missing: Vec<String>,
        /// Its first cells.
        found: Vec<String>,
    },

    /// A CSV header names a column twice.
    #[error("the header on line {line} has more than one column `{column}`; rename all but one")]
    RepeatedColumn {
        /// The header's line.
        line: u64,
        /// The column's name.
        column: String,
    },

    /// A JSON file keeps its rows inside an outer object.
    #[error(
        "the rows are wrapped in an object, under the key `{0}`; \
         save that list alone, or declare `{0}` in the schema as an array of structs"
    )]
    WrappedRows(String),

    /// A record is too long, and nothing tells where the next one starts.
    #[error(
        "the record on line {line} is longer than the limit of {} MiB; split it into smaller ones",
        MAX_RECORD_BYTES >> 20
    )]
    RecordTooLong {
        /// The line on which it starts.
        line: u64,
    },

    /// A file ends before the position at which reading was to resume.
    #[error(
        "the file is shorter than what was already read from it; \
         put the original back, or start the job afresh"
    )]
    Shrunk,

    /// A compressed or binary file stops before its end.
    #[error("the file is truncated; replace it with a whole copy")]
    Truncated,

    /// A compressed or binary file is not what it should be.
    #[error("the file is damaged, or in another format: {0}")]
    Unreadable(String),

    /// An Avro or Protobuf schema is invalid, or does not suit the columns.
    #[error("{0}")]
    Schema(String),

    /// A schema registry refuses a request.
    #[error("the schema registry at {url} {what}")]
    Registry {
        /// Its address.
        url: String,
        /// What it does.
        what: String,
    },

    /// A schema registry cannot answer for now.
    #[error("the schema registry at {url} {what}")]
    RegistryDown {
        /// Its address.
        url: String,
        /// What it does.
        what: String,
    },

    /// Values could not be made into a column, or the reverse.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl FormatError {
    /// Whether trying again may help. All else is for the user to fix.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Io(_) | Self::RegistryDown { .. })
    }

    /// Tells a file's own faults, which decompressors report as I/O errors, from the system's.
    pub(crate) fn in_file(self) -> Self {
        match self {
            Self::Io(cause) if cause.kind() == ErrorKind::UnexpectedEof => Self::Truncated,
            Self::Io(cause) if cause.raw_os_error().is_none() => {
                Self::Unreadable(cause.to_string())
            }
            other => other,
        }
    }

    pub(crate) fn no_field(column: &str, fields: &Fields, remedy: &str) -> Self {
        let names = quoted(&Vec::from_iter(fields.iter().map(|field| field.name().clone())));
        Self::Schema(format!("the record has no field `{column}`, only {names}; {remedy}"))
    }

    pub(crate) fn unsupported(format: &Format, field: &Field, remedy: &'static str) -> Self {
        Self::UnsupportedType {
            format: format.name(),
            column: field.name().clone(),
            data_type: field.data_type().clone(),
            remedy,
        }
    }
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
