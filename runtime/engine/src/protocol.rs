//! What a coordinator and its workers say to each other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use millrace_dataflow::{Epoch, Identity, KeyGroup, NodeId, Remark, Result, Time};
use millrace_state::{Blob, Bundle, Snapshot, StagedDeadLetters};
use serde::{Deserialize, Serialize};

/// Numbers the workers that have joined one coordinator. A worker that returns gets a new one.
pub type WorkerId = u64;

/// One channel of a stage, which is one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    /// The stage's first node.
    pub head: NodeId,
    pub channel: usize,
}

/// How a worker introduces itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub name: String,
    pub region: String,
    /// Where other workers fetch its rows.
    pub address: String,
    pub orphan: Option<Orphan>,
}

/// Tasks that have run on since their coordinator went away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Orphan {
    pub epoch: Epoch,
    /// The last barrier that they were told of.
    pub checkpoint: u64,
    /// Whether that barrier had no source wait for a lookup.
    pub has_lookups_loaded: bool,
    /// The worker's id in `regions`.
    pub worker: WorkerId,
    pub regions: Placement,
    pub outline: u64,
}

/// The hosts and key groups of each region.
pub type Placement = BTreeMap<String, RegionAssignment>;

/// What runs where, and from which checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub epoch: Epoch,
    pub identity: Identity,
    pub spec: String,
    /// The [outline](crate::stages::outline) of the spec's plan.
    pub outline: u64,
    pub regions: Placement,
    pub checkpoint: u64,
    pub snapshot: Snapshot,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RegionAssignment {
    /// The worker of each channel, and its address.
    pub hosts: Vec<(WorkerId, String)>,
    /// The channel of each key group.
    pub key_group_owners: Vec<usize>,
}

impl RegionAssignment {
    /// The channel that owns a key group, in a node that has `width` channels.
    pub fn owner(&self, group: KeyGroup, width: usize) -> usize {
        if width == 1 { 0 } else { self.key_group_owners[usize::from(group)] }
    }
}

/// From the coordinator. They arrive in order, so each concerns the last assignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// The worker is registered, under this id.
    Welcome(WorkerId),
    /// Get ready for this assignment while the last one runs. It will start from a later checkpoint.
    Prepare(Arc<Assignment>),
    /// The assignment that was prepared will not come.
    Withdraw,
    /// Drop whatever runs, and start these tasks.
    Assign(Arc<Assignment>),
    /// The orphaned tasks go on, under this epoch.
    Adopt(Epoch),
    Barrier(Barrier),
    /// This checkpoint is durable, so its output may go out.
    Release(u64),
    Pace(Pace),
    /// Drop whatever runs.
    Stop,
    /// The worker asked to leave, and now holds nothing.
    Dismiss,
}

/// How sources and queues are to go on, given what the others do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// The watermark that the idle channels of each source may take.
    pub floors: BTreeMap<NodeId, Time>,
    /// For each source that must keep pace with others, the slowest channel and its watermark.
    pub slowest: BTreeMap<NodeId, (Time, TaskId)>,
    /// The sources and queues that feed a congested step.
    pub paused: BTreeSet<NodeId>,
}

/// Tells every source to start a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Barrier {
    pub checkpoint: u64,
    /// Whether sources read on behind it. They do not if the assignment ends, or the job pauses.
    pub keep_reading: bool,
    /// Whether the assignment ends with it, so that whatever came after would come again.
    pub is_last: bool,
    /// The sources that still wait behind it, as a lookup that they feed is not loaded yet.
    pub waiting: BTreeSet<NodeId>,
}

/// From a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// It has been told to stop, and wants to hand its channels over first.
    Draining,
    /// It is ready for the assignment of this epoch, or says what would not work.
    Prepared(Epoch, Result<(), String>),
    Running(Epoch, News),
}

/// From the tasks of an assignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    Task(TaskId, TaskReport),
    /// From one channel of a step.
    Remark((String, usize), Remark),
    /// Something cannot go on.
    Failed {
        is_fatal: bool,
        message: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskReport {
    /// Its part of the current checkpoint is in the store.
    Saved(Snapshot),
    /// Its output of the current checkpoint is out, but for these rows that were refused.
    Released(Option<StagedDeadLetters>),
    /// It wants a barrier now, as its staged output is large or urgent.
    Full,
    /// It has passed on all that it ever will.
    Exhausted,
    /// A source's channel has, at least once, read all that each partition had.
    CaughtUp,
    /// The sources and queues that it needs paused, from now on.
    Congested(BTreeSet<NodeId>),
    Clock(SourceClock),
}

/// Where a source's channel stands in time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceClock {
    /// `None` while all of its partitions are idle.
    pub watermark: Option<Time>,
    pub highest_time: Time,
}

/// What a task asks of the coordinator, and waits for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Confirm,
    Write(Bundle),
    Read(Blob),
    ReadJournal {
        step: String,
        position: u64,
        patience: Duration,
    },
    /// Offers a source's partitions. All channels get the first offer, so that they agree even if
    /// a file appears while they look.
    AgreeOnPartitions {
        source: NodeId,
        offer: Vec<String>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Bytes(Bytes),
    Journal { entries: Vec<Bytes>, caught_up: bool },
    Partitions(Vec<String>),
}

/// Answers requests, in this process or across the network.
#[async_trait]
pub trait Services: Send + Sync {
    /// Refuses any epoch but the current one, except to read state.
    async fn call(&self, epoch: Epoch, request: Request) -> Result<Reply>;
}
