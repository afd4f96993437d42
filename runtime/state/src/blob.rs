//! Stretches of data files.

use std::ops::Range;

use bytes::Bytes;
use millrace_dataflow::Epoch;
use serde::{Deserialize, Serialize};

/// A stretch of a data file, with its checksum.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob {
    pub(crate) file: String,
    pub(crate) offset: u64,
    pub(crate) len: u64,
    pub(crate) crc32: u32,
}

impl Blob {
    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.len
    }

    pub(crate) fn matches(&self, bytes: &[u8]) -> bool {
        bytes.len() as u64 == self.len && crc32fast::hash(bytes) == self.crc32
    }

    /// Whether it is intact in the content of its file.
    pub(crate) fn is_in(&self, file: &[u8]) -> bool {
        let Range { start, end } = self.range();
        file.get(start as usize..end as usize).is_some_and(|bytes| self.matches(bytes))
    }
}

/// Blobs that are written as one file, to cost one sync.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    pub(crate) file: String,
    pub(crate) parts: Vec<Bytes>,
}

impl Bundle {
    /// An empty bundle. No other of the same epoch may have the same `label`.
    pub fn new(epoch: Epoch, label: &str) -> Self {
        Self { file: format!("{epoch}-{label}"), parts: Vec::new() }
    }

    /// Adds bytes, and says where they will be.
    pub fn add(&mut self, bytes: Bytes) -> Blob {
        let blob = Blob {
            file: self.file.clone(),
            offset: self.parts.iter().map(|part| part.len() as u64).sum(),
            len: bytes.len() as u64,
            crc32: crc32fast::hash(&bytes),
        };
        self.parts.push(bytes);
        blob
    }

    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}
