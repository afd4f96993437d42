//! The file source and sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Reads files to their end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSource {
    /// A file, a directory or a glob. Each file is a partition.
    pub path: String,
}

/// Writes part files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSink {
    /// The directory. The names of unfinished files start with a dot.
    pub path: String,
}
