//! All that exactly-once delivery needs of Kafka.
//!
//! A process cannot commit the transaction of one that died, nor learn how it ended. So each
//! transaction also writes a marker, which is committed if and only if its messages are.

use std::cmp::Ordering;

use millrace_dataflow::Result;
use serde::{Deserialize, Serialize};

use super::refusal::Refusal;
use crate::message::Message;

/// One writer's hold on a log that has transactions. Its successors use the same id.
pub trait TransactionalLog: Send {
    /// Fences all who took over before, and settles the transaction that they left open.
    fn take_over(&mut self) -> Result<()>;

    /// The last marker that was committed under this id.
    fn last_marker(&mut self) -> Result<Option<Marker>>;

    /// Commits the messages with their marker, or else neither and tells why they were refused.
    ///
    /// A fault leaves open which of these has happened, or still will. After a fault or a refusal,
    /// the log has to be taken over anew.
    fn commit(&mut self, messages: &[Message<'_>], marker: &Marker) -> Result<Option<Refusal>>;
}

/// The last output that a writer has committed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    /// The checkpoint that it belongs to.
    pub checkpoint: u64,
    /// How many of that checkpoint's messages.
    pub messages: usize,
    /// Whether those are all, and none was refused, so that a recovery need not look at them.
    pub is_whole: bool,
    /// The indices of those among them that were left out. Their dead letters are stored only after
    /// the release, so a recovery has to make them again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<(usize, Refusal)>,
}

impl Marker {
    /// The marker of a release that has not begun.
    pub(super) fn start_of(checkpoint: u64) -> Self {
        Self { checkpoint, messages: 0, is_whole: false, refused: Vec::new() }
    }

    /// How far the release of `checkpoint` has come, if this is the last marker.
    pub(super) fn resume(self, checkpoint: u64) -> Self {
        match self.checkpoint.cmp(&checkpoint) {
            Ordering::Less => Self::start_of(checkpoint),
            Ordering::Equal => self,
            Ordering::Greater => Self { is_whole: true, ..Self::start_of(checkpoint) },
        }
    }

    /// The marker that follows once `more` of the checkpoint's `total` messages are committed.
    pub(super) fn advanced(&self, more: usize, total: usize) -> Self {
        let messages = self.messages + more;
        Self { messages, is_whole: messages == total && self.refused.is_empty(), ..self.clone() }
    }

    /// The marker that follows if the next message is left out.
    pub(super) fn skip(&mut self, refusal: Refusal) {
        self.refused.push((self.messages, refusal));
        self.messages += 1;
    }
}
