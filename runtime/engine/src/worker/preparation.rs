//! Does ahead of an assignment all that would otherwise lengthen the pause before it.

use std::sync::{Arc, OnceLock};

use millrace_dataflow::{Epoch, Node, Plan, Result, Time, Work};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::share::{Fetched, Share};
use super::shelf::Shelf;
use super::{Uplink, Worker};
use crate::protocol::{Assignment, Report, WorkerId};

/// Stops fetching when it is dropped.
pub struct Preparation {
    groundwork: Arc<Groundwork>,
    _stop: DropGuard,
}

struct Groundwork {
    assignment: Arc<Assignment>,
    plan: OnceLock<Arc<Plan>>,
    fetched: Arc<Fetched>,
}

impl Preparation {
    /// Starts on a thread of its own, and reports when it is done.
    pub fn start(
        worker: Worker,
        id: WorkerId,
        assignment: Arc<Assignment>,
        shelf: Arc<Shelf>,
        uplink: Uplink,
    ) -> Self {
        let groundwork =
            Arc::new(Groundwork { assignment, plan: OnceLock::new(), fetched: Arc::default() });
        let (own, stopped) = (groundwork.clone(), CancellationToken::new());
        let _stop = stopped.clone().drop_guard();
        let runtime = Handle::current();
        std::thread::spawn(move || {
            let prepare = own.lay(&worker, id, &shelf, &uplink);
            if let Some(outcome) = runtime.block_on(stopped.run_until_cancelled(prepare)) {
                let _ = uplink.reports.send(Report::Prepared(own.assignment.epoch, outcome));
            }
        });
        Self { groundwork, _stop }
    }

    /// What it has so far, if it is for the assignment of `epoch`.
    pub fn finish(self, epoch: Epoch) -> Option<(Arc<Plan>, Arc<Fetched>)> {
        let Groundwork { assignment, plan, fetched } = &*self.groundwork;
        Some((plan.get().filter(|_| assignment.epoch == epoch)?.clone(), fetched.clone()))
    }
}

impl Groundwork {
    async fn lay(
        &self,
        worker: &Worker,
        id: WorkerId,
        shelf: &Shelf,
        uplink: &Uplink,
    ) -> Result<(), String> {
        let Self { assignment, fetched, .. } = self;
        let plan = worker.plan(assignment)?;
        let plan = self.plan.get_or_init(|| plan);
        let channels = |node: &Node| {
            let (hosts, channels) = (&assignment.regions[&node.region].hosts, 0..node.width);
            channels.filter(move |&channel| hosts[channel].0 == id)
        };
        let call = async |request| uplink.services.call(assignment.epoch, request).await;
        for node in &plan.nodes {
            for channel in channels(node) {
                Share::new(assignment, node, channel).fetch_ahead(fetched, shelf, &call).await;
            }
        }
        let mut hosted = plan.nodes.iter().filter(|node| channels(node).next().is_some());
        hosted.try_for_each(|node| {
            self.probe(node).map_err(|fault| format!("step `{}`: {fault}", node.step))
        })
    }

    /// Fails if what a node reads or writes is out of reach.
    fn probe(&self, node: &Node) -> Result<()> {
        let has_ended = self.assignment.snapshot.steps[&node.step].watermark == Time::MAX;
        match &node.work {
            Work::Source(reading) if !has_ended => reading.source.probe(),
            Work::Sink(sink) => sink.probe(),
            Work::Source(_) | Work::Operator(_) => Ok(()),
        }
    }
}
