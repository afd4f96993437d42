//! What a job is made of.
//!
//! The planner builds a [`Plan`] out of [`Source`]s, [`Operator`]s and [`Sink`]s, and the engine
//! runs it. Both depend on this crate and neither on the other, so the engine knows no SQL, no
//! broker and no Kubernetes.

mod batch;
mod context;
mod fault;
mod journal;
mod key_group;
mod operator;
mod origin;
mod plan;
mod rejection;
mod sink;
mod source;
mod time;

pub use batch::{BATCH_ROWS, Batch, record_batch};
pub use context::{Channel, Context, Epoch, Guarantee, Host, Identity};
pub use fault::{Fault, Result};
pub use journal::{Intake, Journal, JournalPage};
pub use key_group::{KEY_GROUPS, KeyGroup, key_groups, row_hashes};
pub use operator::{Operator, OperatorFactory, Output, Segment, SegmentId};
pub use origin::{Fetch, Lane, Origins};
pub use plan::{Input, Node, NodeId, OnError, Plan, Planner, Port, Reading, Region, Routing, Work};
pub use rejection::Rejection;
pub use sink::{Committer, Sink, Staging, Writer};
pub use source::{Fetched, Partition, Position, Progress, Reader, Source};
pub use time::{Time, Timing, nanos, now};
