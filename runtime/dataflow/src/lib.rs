//! What a job is made of.
//!
//! The planner builds a [`Plan`] out of [`Source`]s, [`Operator`]s and [`Sink`]s, and the engine
//! runs it. Both depend on this crate and neither on the other, so the engine knows no SQL, no
//! broker and no Kubernetes.

mod batch;
mod concealment;
mod context;
mod fault;
mod journal;
mod key_group;
mod operator;
mod origin;
mod plan;
mod rank;
mod rejection;
mod sink;
mod source;
mod storage;
mod time;

pub use batch::{BATCH_ROWS, Batch, HIDDEN, record_batch};
pub use concealment::{conceal, redact};
pub use context::{Channel, Context, Epoch, Guarantee, Host, Identity, Remark};
pub use fault::{Fault, Result};
pub use journal::{Intake, Journal, JournalPage};
pub use key_group::{EVERY_CHANNEL, KEY_GROUPS, KeyGroup, channel_group, key_groups, row_hashes};
pub use operator::{Inlet, Operator, OperatorFactory, Output, Segment, SegmentId};
pub use origin::{Fetch, Lane, Origins};
pub use plan::{Checkpoints, Feed, Flow, Input, Node, NodeId, OnError, Plan, Planner};
pub use plan::{Port, Reading, Region, Routing, Work};
pub use rank::{
    LAST_RANK, Rank, Turn, rank_after, rank_before, rank_of_element, rank_of_hash, rank_of_record,
};
pub use rejection::Rejection;
pub use sink::{
    Committer, Courier, Digest, Remake, Rewriter, Sink, Staging, Writer, foreign_output,
};
pub use source::{Fetched, Partition, Position, Progress, Reader, Source};
pub use storage::{SavepointReference, bucket_url};
pub use time::{AS_BEFORE, Time, Timing, nanos, now};
