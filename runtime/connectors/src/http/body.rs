//! Puts rows into the bodies of requests.

use millrace_formats::{Encoding, Format};

use crate::SettingError;
use crate::message::{Message, leading};

/// The most that the rows of a request come to, unless it has just one.
const MAX_BYTES: usize = 1 << 20;

/// The form of a sink's requests.
#[derive(Clone)]
pub(super) struct Bodies {
    pub content_type: &'static str,
    framing: Framing,
    max_rows: usize,
}

#[derive(Clone)]
enum Framing {
    Alone,
    Array,
    Lines { header: Vec<u8> },
}

impl Bodies {
    pub fn new(
        encoding: &Encoding,
        batch_size: Option<usize>,
        json_lines: bool,
    ) -> Result<Self, SettingError> {
        const TEXT: &str = "text/plain; charset=utf-8";
        let lines = || Framing::Lines { header: encoding.file_header() };
        let (content_type, framing) = match (encoding.format(), batch_size) {
            (Format::Json, _) if json_lines => ("application/x-ndjson", lines()),
            _ if json_lines => {
                return Err(SettingError::new("jsonLines", "it needs `format: json`"));
            }
            (Format::Json, None) => ("application/json", Framing::Alone),
            (Format::Json, Some(_)) => ("application/json", Framing::Array),
            (Format::Csv(_), _) => ("text/csv; charset=utf-8", lines()),
            (Format::Text, None) => (TEXT, Framing::Alone),
            (Format::Text, Some(_)) => (TEXT, lines()),
            (Format::Protobuf { .. }, None) => ("application/x-protobuf", Framing::Alone),
            (_, None) => ("application/octet-stream", Framing::Alone),
            (_, Some(_)) => {
                let message = "only JSON, CSV and text can share a request; remove it";
                return Err(SettingError::new("batchSize", message));
            }
        };
        Ok(Self { content_type, framing, max_rows: batch_size.unwrap_or(1) })
    }

    /// How many of the first messages the next request takes.
    pub fn next_len(&self, messages: &[Message<'_>]) -> usize {
        leading(messages, self.max_rows, MAX_BYTES).len()
    }

    pub fn body(&self, messages: &[Message<'_>]) -> Vec<u8> {
        let values = Vec::from_iter(messages.iter().map(|message| message.value));
        match &self.framing {
            Framing::Alone => values.concat(),
            Framing::Array => [b"[", &*values.join(&b','), b"]"].concat(),
            Framing::Lines { header } => [header, &*values.join(&b'\n'), b"\n"].concat(),
        }
    }
}
