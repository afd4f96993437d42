//! The formats and their settings.

use crate::FormatError;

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
}

impl Format {
    /// The extension of files written in this format.
    pub fn extension(&self) -> &'static str {
        match self {
            Self::Json => "jsonl",
            Self::Csv(_) => "csv",
            Self::Text => "txt",
            Self::Raw => "bin",
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv(_) => "csv",
            Self::Text => "text",
            Self::Raw => "raw",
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
