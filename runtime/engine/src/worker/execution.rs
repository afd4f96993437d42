//! One worker's share of one assignment, and what its threads have in common.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use arrow::array::RecordBatch;
use millrace_dataflow::{
    Channel, Context, Epoch, Fault, Host, JournalPage, Node, NodeId, Plan, Remark, Result, Time,
    now,
};
use millrace_state::StepState;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::liaison::Liaison;
use super::share::{Fetched, Share};
use super::shelf::Shelf;
use super::{Worker, task, unexpected_reply};
use crate::exchange::{Message, QUEUE_MESSAGES, QueueId};
use crate::protocol::{Assignment, Barrier, News, Orphan, Pace, RegionAssignment, Reply, Request};
use crate::protocol::{TaskId, TaskReport, WorkerId};
use crate::stages;

/// Batches recurse through a stage's steps, and expressions through their operators.
const STACK_BYTES: usize = 32 << 20;

/// The latest that the coordinator has said about this assignment.
#[derive(Default)]
pub struct Signals {
    pub barrier: Option<Barrier>,
    /// The last checkpoint whose output may go out.
    pub durable: u64,
    pub pace: Pace,
}

pub struct Surroundings {
    pub worker: Worker,
    pub liaison: Arc<Liaison>,
    pub shelf: Arc<Shelf>,
    pub fetched: Arc<Fetched>,
}

/// Stops its tasks when it is dropped. It does not wait for them: one may be stuck in a call to a
/// broker, and whatever it still does is fenced by its epoch.
pub struct Execution {
    pub liaison: Arc<Liaison>,
    pub fetched: Arc<Fetched>,
    worker: WorkerId,
    assignment: Arc<Assignment>,
    signals: watch::Sender<Signals>,
    _stop: DropGuard,
}

impl Signals {
    /// The barrier that follows `checkpoint`, if it has been announced.
    pub fn barrier_after(&self, checkpoint: u64) -> Option<&Barrier> {
        self.barrier.as_ref().filter(|barrier| barrier.checkpoint > checkpoint)
    }

    /// Describes the tasks that have heard this much to the next coordinator.
    pub fn orphan(&self, assignment: &Assignment, epoch: Epoch, worker: WorkerId) -> Orphan {
        let Assignment { checkpoint, regions, outline, .. } = assignment;
        let checkpoint = self.barrier.as_ref().map_or(*checkpoint, |barrier| barrier.checkpoint);
        let has_lookups_loaded = self.barrier.as_ref().is_some_and(|it| it.waiting.is_empty());
        Orphan {
            epoch,
            checkpoint,
            has_lookups_loaded,
            worker,
            regions: regions.clone(),
            outline: *outline,
        }
    }
}

impl Execution {
    pub fn start(
        worker: WorkerId,
        assignment: Arc<Assignment>,
        plan: Arc<Plan>,
        surroundings: Surroundings,
    ) -> Self {
        let stopped = CancellationToken::new();
        let execution = Self {
            liaison: surroundings.liaison.clone(),
            fetched: surroundings.fetched.clone(),
            worker,
            assignment: assignment.clone(),
            signals: watch::Sender::default(),
            _stop: stopped.clone().drop_guard(),
        };
        let (signals, runtime) = (execution.signals.subscribe(), Handle::current());
        Arc::new(Shared { plan, assignment, signals, surroundings, stopped, runtime })
            .start_tasks(worker);
        execution
    }

    pub fn as_orphan(&self) -> Orphan {
        self.signals.borrow().orphan(&self.assignment, self.liaison.epoch(), self.worker)
    }

    pub fn signal(&self, change: impl FnOnce(&mut Signals)) {
        self.signals.send_modify(change);
    }
}

/// The bridge from a task's thread to the asynchronous world. Every wait ends, with a fault that
/// nobody hears, when the assignment is stopped.
pub struct Shared {
    pub plan: Arc<Plan>,
    pub assignment: Arc<Assignment>,
    pub signals: watch::Receiver<Signals>,
    surroundings: Surroundings,
    stopped: CancellationToken,
    runtime: Handle,
}

impl Shared {
    fn start_tasks(self: Arc<Self>, worker: WorkerId) {
        for id in stages::tasks(&self.plan) {
            let head = &self.plan.nodes[id.head];
            if self.region(head).hosts[id.channel].0 == worker {
                self.spawn(format!("{}[{}]", head.step, id.channel), move |shared| {
                    task::run(shared, id)
                });
            }
        }
    }

    /// Runs `work` on a thread of its own, and reports it if it fails.
    pub fn spawn(
        self: &Arc<Self>,
        name: String,
        work: impl FnOnce(&Arc<Self>) -> Result<()> + Send + 'static,
    ) {
        let shared = self.clone();
        let tracked = self.surroundings.worker.threads.token();
        let run = move || {
            let bug = |_| Err(Fault::fatal(anyhow!("millrace has a bug; its log has the panic")));
            if let Err(fault) = catch_unwind(AssertUnwindSafe(|| work(&shared))).unwrap_or_else(bug)
            {
                shared.fail(&fault);
            }
            drop(tracked);
        };
        if let Err(error) =
            std::thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(run)
        {
            self.fail(&Fault::from(error).context("starting a thread"));
        }
    }

    pub fn region(&self, node: &Node) -> &RegionAssignment {
        &self.assignment.regions[&node.region]
    }

    /// What the checkpoint that this assignment starts from holds for a node's step.
    pub fn saved(&self, node: &Node) -> &StepState {
        &self.assignment.snapshot.steps[&node.step]
    }

    /// One channel's segments of that checkpoint.
    pub fn saved_segments(&self, node: &Node, channel: usize) -> Result<Vec<RecordBatch>> {
        let Surroundings { liaison, shelf, fetched, .. } = &self.surroundings;
        let share = Share::new(&self.assignment, node, channel);
        self.wait(share.load(fetched, shelf, async |request| liaison.call(request).await))?
    }

    pub fn shelf(&self) -> &Shelf {
        &self.surroundings.shelf
    }

    /// The epoch under which it stores, which an adoption renews. Its queues keep the assignment's.
    pub fn epoch(&self) -> Epoch {
        self.surroundings.liaison.epoch()
    }

    pub fn context(self: &Arc<Self>, node: &Node, channel: usize) -> Context {
        Context {
            identity: self.assignment.identity.clone(),
            step: node.step.clone(),
            channel: Channel { index: channel, width: node.width },
            epoch: self.assignment.epoch,
            has_positions: !self.saved(node).partitions.is_empty(),
            host: self.clone(),
        }
    }

    pub fn check_running(&self) -> Result<()> {
        if self.stopped.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.runtime.block_on(self.stopped.run_until_cancelled(future)).ok_or_else(stopped)
    }

    /// Like [`Self::wait`], but gives up when the wall clock reaches `alarm`.
    pub fn wait_before<T>(
        &self,
        alarm: Option<Time>,
        future: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        self.wait(async {
            let Some(alarm) = alarm else { return Some(future.await) };
            tokio::time::timeout(until(alarm), future).await.ok()
        })
    }

    /// Waits for the assignment to be stopped. For a task whose neighbour has gone: that neighbour
    /// reports the cause, and a second report might get there first and hide it.
    pub fn abandon(&self) -> Fault {
        self.runtime.block_on(self.stopped.cancelled());
        stopped()
    }

    pub fn wait_until(&self, condition: impl FnMut(&Signals) -> bool) -> Result<()> {
        let mut signals = self.signals.clone();
        self.wait(async { signals.wait_for(condition).await.map(drop) })?
            .map_err(|_| self.abandon())
    }

    pub fn call(&self, request: Request) -> Result<Reply> {
        self.wait(self.surroundings.liaison.call(request))?
    }

    pub fn read_blob(&self, blob: &millrace_state::Blob) -> Result<bytes::Bytes> {
        match self.call(Request::Read(blob.clone()))? {
            Reply::Bytes(bytes) => Ok(bytes),
            _ => Err(unexpected_reply()),
        }
    }

    pub fn agree_on_partitions(&self, source: NodeId, offer: Vec<String>) -> Result<Vec<String>> {
        let seen = offer.len();
        let Reply::Partitions(agreed) = self.call(Request::AgreeOnPartitions { source, offer })?
        else {
            return Err(unexpected_reply());
        };
        // One came between two channels' looks, and this channel will not see it as new again.
        if seen > agreed.len() {
            self.remark(&self.plan.nodes[source].step, 0, Remark::Repartitioned);
        }
        Ok(agreed)
    }

    pub fn report(&self, task: TaskId, report: TaskReport) {
        self.tell(News::Task(task, report));
    }

    pub fn sender(&self, queue: QueueId) -> Result<mpsc::Sender<Message>> {
        self.surroundings.worker.switchboard.sender(queue)
    }

    /// The reading end of a queue, whose sender may be in another process.
    pub fn receiver(self: &Arc<Self>, queue: QueueId) -> Result<mpsc::Receiver<Message>> {
        let upstream = &self.plan.nodes[self.plan.nodes[queue.node].inputs[queue.input].node];
        let address = self.region(upstream).hosts[queue.from_channel].1.clone();
        if address == self.surroundings.worker.address {
            return self.surroundings.worker.switchboard.receiver(queue);
        }
        let (sender, receiver) = mpsc::channel(QUEUE_MESSAGES);
        let shared = self.clone();
        self.runtime.spawn(self.stopped.clone().run_until_cancelled_owned(async move {
            if let Err(fault) = shared.surroundings.worker.peers.pull(&address, queue, sender).await
            {
                shared.fail(&fault.context(format!("reading rows from the worker at {address}")));
            }
        }));
        Ok(receiver)
    }

    fn fail(&self, fault: &Fault) {
        let is_fatal = matches!(fault, Fault::Fatal(_));
        self.tell(News::Failed { is_fatal, message: fault.to_string() });
    }

    fn tell(&self, news: News) {
        if !self.stopped.is_cancelled() {
            self.surroundings.liaison.tell(news);
        }
    }
}

impl Host for Shared {
    fn confirm_epoch(&self) -> Result<()> {
        self.call(Request::Confirm).map(drop)
    }

    fn read_journal(&self, step: &str, position: u64, patience: Duration) -> Result<JournalPage> {
        match self.call(Request::ReadJournal { step: step.to_owned(), position, patience })? {
            Reply::Journal { entries, caught_up } => Ok(JournalPage { entries, caught_up }),
            _ => Err(unexpected_reply()),
        }
    }

    fn remark(&self, step: &str, channel: usize, remark: Remark) {
        self.tell(News::Remark((step.to_owned(), channel), remark));
    }

    fn pause(&self, duration: Duration) -> Result<()> {
        self.wait(async { tokio::time::sleep(duration).await })
    }
}

/// How long the wall clock takes to reach `moment`.
pub fn until(moment: Time) -> Duration {
    Duration::from_nanos(moment.saturating_sub(now()).try_into().unwrap_or(0))
}

fn stopped() -> Fault {
    anyhow!("the assignment was stopped").into()
}
