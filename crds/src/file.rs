//! The file source and sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Reads files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSource {
    /// A file, a directory or a glob. Files that end in `.gz` or `.zst` are decompressed.
    pub path: String,

    /// Whether to go on reading files as they arrive, and not to end with those that are there.
    pub watch: Option<bool>,

    /// With `watch`, how long a file must stay unchanged before it is read. By default `1s`.
    pub settle: Option<String>,
}

/// Writes part files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSink {
    /// The directory. The names of unfinished files start with a dot.
    pub path: String,

    /// How files are compressed, or in Avro and Parquet their blocks.
    pub compression: Option<FileCompression>,
}

/// A way to compress files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum FileCompression {
    Gzip,
    Zstd,
}
