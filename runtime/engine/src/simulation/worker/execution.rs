//! One worker's share of one assignment, after `worker/execution.rs`.

use std::sync::Arc;

use anyhow::anyhow;
use bytes::Bytes;
use futures::future::join_all;
use futures::{FutureExt, TryFutureExt};
use millrace_dataflow::{Channel, Fault, KEY_GROUPS, KeyGroup, Result};
use millrace_state::{Blob, StepState};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{sources, totals};
use crate::protocol::{Assignment, News, Orphan, Reply, Request, TaskId, TaskReport, WorkerId};
use crate::simulation::cluster::Cluster;
use crate::simulation::input::KEYS;
use crate::simulation::job::{ORDERS_HEAD, REGION, SENSOR_HEAD, Spec, TOTALS_HEAD};
use crate::simulation::outside::Caller;
use crate::worker::{Liaison, Signals, Uplink};

/// Stops its tasks when it is dropped. As with real ones, they notice that only when they next wait
/// for the engine, and until then go on talking to Kafka.
pub struct Execution {
    pub liaison: Arc<Liaison>,
    pub signals: watch::Sender<Signals>,
    worker: WorkerId,
    assignment: Arc<Assignment>,
    _stop: DropGuard,
}

/// What its tasks have in common.
pub struct Shared {
    pub cluster: Arc<Cluster>,
    pub caller: Caller,
    pub assignment: Arc<Assignment>,
    pub spec: Spec,
    liaison: Arc<Liaison>,
    signals: watch::Receiver<Signals>,
    stopped: CancellationToken,
}

impl Execution {
    pub fn start(
        cluster: Arc<Cluster>,
        caller: Caller,
        worker: WorkerId,
        assignment: Arc<Assignment>,
        uplink: &Uplink,
    ) -> Self {
        let (spec, stopped) = (Spec::parse(&assignment.spec), CancellationToken::new());
        let liaison = Arc::new(Liaison::new(assignment.epoch, uplink.clone()));
        let execution = Self {
            liaison: liaison.clone(),
            signals: watch::Sender::default(),
            worker,
            assignment: assignment.clone(),
            _stop: stopped.clone().drop_guard(),
        };
        let (starter, signals) = (caller.clone(), execution.signals.subscribe());
        let shared = Shared { cluster, caller, assignment, spec, liaison, signals, stopped };
        starter.spawn(async move { shared.run_tasks(worker).await });
        execution
    }

    pub fn as_orphan(&self) -> Orphan {
        self.signals.borrow().orphan(&self.assignment, self.liaison.epoch(), self.worker)
    }
}

impl Shared {
    /// All are polled together, as a watch would wake them in an order that no seed decides.
    async fn run_tasks(&self, worker: WorkerId) {
        let mut tasks = Vec::new();
        let hosts = self.assignment.regions[REGION].hosts.iter().enumerate();
        for (channel, _) in hosts.filter(|(_, (host, _))| *host == worker) {
            let task = |head| TaskId { head, channel };
            tasks.push(sources::run(self, task(ORDERS_HEAD)).boxed());
            tasks.extend((channel == 0).then(|| sources::run(self, task(SENSOR_HEAD)).boxed()));
            tasks.push(totals::run(self, task(TOTALS_HEAD)).boxed());
        }
        let fail = |fault: Fault| {
            let is_fatal = matches!(fault, Fault::Fatal(_));
            self.tell(News::Failed { is_fatal, message: fault.to_string() });
        };
        join_all(tasks.into_iter().map(|task| task.unwrap_or_else(fail))).await;
    }

    pub fn channel(&self, task: TaskId) -> Channel {
        Channel { index: task.channel, width: self.spec.width }
    }

    /// The channel that keeps the total of `key`.
    pub fn owner(&self, key: usize) -> usize {
        self.assignment.regions[REGION].owner(key_group(key), self.spec.width)
    }

    pub fn saved(&self, step: &str) -> &StepState {
        &self.assignment.snapshot.steps[step]
    }

    pub fn epoch(&self) -> millrace_dataflow::Epoch {
        self.liaison.epoch()
    }

    pub async fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let outcome = self.stopped.run_until_cancelled(future).await;
        outcome.ok_or_else(|| anyhow!("the assignment was stopped").into())
    }

    /// Waits until the coordinator has said what `find` looks for.
    pub async fn signal<T>(&self, find: impl Fn(&Signals) -> Option<T>) -> Result<T> {
        let mut signals = self.signals.clone();
        loop {
            if let Some(found) = find(&signals.borrow_and_update()) {
                return Ok(found);
            }
            self.wait(signals.changed()).await??;
        }
    }

    pub async fn call(&self, request: Request) -> Result<Reply> {
        self.wait(self.liaison.call(request)).await?
    }

    pub async fn read(&self, blob: &Blob) -> Result<Bytes> {
        let Reply::Bytes(bytes) = self.call(Request::Read(blob.clone())).await? else {
            unreachable!("a read gives bytes")
        };
        Ok(bytes)
    }

    pub fn report(&self, task: TaskId, report: TaskReport) {
        self.tell(News::Task(task, report));
    }

    pub fn tell(&self, news: News) {
        if !self.stopped.is_cancelled() {
            self.liaison.tell(news);
        }
    }
}

pub fn key_group(key: usize) -> KeyGroup {
    (key * KEY_GROUPS / KEYS) as KeyGroup
}
