//! The process around a real coordinator, and the controller that gives it orders.
//!
//! Unlike a real one, a new pod claims the store without asking who leads. That has to be safe.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use millrace_state::StoreError;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::cluster::Cluster;
use super::job::{self, FLAW};
use super::oracle::Violation;
use super::outside::{Caller, Subscriber};
use super::process::Process;
use super::world::Sight;
use crate::coordinator::{Coordinator, Workers};
use crate::{Activity, JobReport};

const ORDER_EVERY: Duration = Duration::from_secs(2);

pub struct CoordinatorPod {
    pub process: Arc<Process>,
    /// Present while it believes that it leads.
    role: Mutex<Option<(u32, Coordinator)>>,
}

impl CoordinatorPod {
    pub fn start(cluster: &Arc<Cluster>, process: Arc<Process>) -> Arc<Self> {
        let pod = Arc::new(Self { process, role: Mutex::default() });
        let (cluster, own) = (cluster.clone(), pod.clone());
        cluster.caller(&pod.process).spawn(async move {
            own.serve(&cluster).await;
            own.process.kill();
        });
        pod
    }

    /// Its coordinator, if that answers.
    pub fn leader(&self) -> Option<Coordinator> {
        let role = self.role.lock().clone().filter(|_| self.process.is_reachable());
        role.map(|(_, coordinator)| coordinator)
    }

    /// The report of its coordinator, if that is the one of `term`.
    pub fn report(&self, term: u32) -> Option<JobReport> {
        let role = self.role.lock();
        role.as_ref().filter(|(own, _)| *own == term).map(|(_, it)| it.report())
    }

    async fn serve(&self, cluster: &Cluster) {
        let caller = cluster.caller(&self.process);
        while let Err(error) = self.take_turn(cluster, &caller).await {
            caller.trace(format_args!("steps down: {error}"));
            if self.role.lock().take().is_some() && matches!(error, StoreError::Fenced) {
                caller.world.sight(Sight::FencedCoordinator);
            }
            loop {
                sleep(caller.world.millis(300..=1500)).await;
                if self.process.terminating.is_cancelled() {
                    return;
                }
                if cluster.leaders().is_empty() {
                    break;
                }
            }
        }
    }

    async fn take_turn(&self, cluster: &Cluster, caller: &Caller) -> Result<(), StoreError> {
        let store = cluster.storage.open(caller.clone());
        let tenure = store.claim(&self.process.to_string()).await?;
        let term = tenure.term();
        let subscriber = Subscriber { broker: cluster.broker.clone(), caller: caller.clone() };
        let shutdown = self.process.terminating.cancelled().map(|()| Workers::MayStay);
        let (coordinator, work) =
            Coordinator::start(tenure, job::planner(Arc::new(subscriber)), shutdown).await?;
        *self.role.lock() = Some((term, coordinator.clone()));
        tokio::select! {
            biased;
            outcome = work => outcome.map(drop),
            never = control(cluster, caller, &coordinator, term) => never,
        }
    }
}

/// Submits the order again and again, and at once when it changes.
async fn control<T>(cluster: &Cluster, caller: &Caller, coordinator: &Coordinator, term: u32) -> T {
    let world = &caller.world;
    loop {
        world.travel().await;
        let changed = cluster.order_changed.notified();
        coordinator.submit(cluster.order()).await;
        let report = coordinator.report();
        let JobReport { activity, setback, refusal, .. } = &report;
        caller.trace(format_args!("reports {activity:?}, {setback:?}, {refusal:?}"));
        match activity {
            // One that has been replaced may miss files that its successor has collected.
            Activity::Failed(cause) if !cause.contains(FLAW) && cluster.storage.term() == term => {
                world.object(Violation::Failed(cause.clone()));
            }
            Activity::Suspended => world.sight(Sight::Suspension),
            _ if setback.is_some() => world.sight(Sight::Setback),
            _ => {}
        }
        cluster.heed(&report);
        let _ = timeout(ORDER_EVERY, changed).await;
    }
}
