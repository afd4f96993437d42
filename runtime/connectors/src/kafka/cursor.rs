//! How far one partition has been read.

use millrace_dataflow::Progress;
use serde::{Deserialize, Serialize};

/// What a checkpoint holds of a partition.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Bookmark {
    /// The cluster's id, as offsets mean nothing in another.
    pub cluster: String,
    /// Nor do they in another topic of the same name.
    pub topic_id: Option<String>,
    #[serde(flatten)]
    pub cursor: Cursor,
}

/// A partition's position. Offsets have gaps, left by transactions and by compaction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The first offset that has not been read.
    pub next: i64,
    /// The first offset that is not to be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<i64>,
    #[serde(skip)]
    caught_up: bool,
}

impl Cursor {
    pub fn new(next: i64, end: Option<i64>) -> Self {
        Self { next, end, caught_up: false }
    }

    /// Moves past the message at `offset`, and tells whether it is one to read.
    pub fn admit(&mut self, offset: i64) -> bool {
        let is_wanted = offset >= self.next && self.end.is_none_or(|end| offset < end);
        self.advance(offset + 1);
        self.caught_up = false;
        is_wanted
    }

    /// Notes that the partition ends at `offset` for now. Moving over a last gap matters: once
    /// retention has removed it, a position inside it would look like lost messages.
    pub fn reach_end(&mut self, offset: i64) {
        self.advance(offset);
        self.caught_up = true;
    }

    /// Goes on at `offset`, which may lie either way.
    pub fn jump(&mut self, offset: i64) {
        *self = Self::new(offset.min(self.end.unwrap_or(i64::MAX)), self.end);
    }

    pub fn progress(&self) -> Progress {
        match self.end {
            Some(end) if self.next >= end => Progress::Finished,
            None if self.caught_up => Progress::CaughtUp,
            _ => Progress::Behind,
        }
    }

    fn advance(&mut self, to: i64) {
        self.next = self.next.max(to.min(self.end.unwrap_or(i64::MAX)));
    }
}
