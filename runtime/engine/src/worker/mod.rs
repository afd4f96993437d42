//! Runs the channels that a coordinator assigns. It holds nothing that cannot be rebuilt.

mod duties;
mod execution;
mod liaison;
mod preparation;
mod share;
mod shelf;
mod task;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use millrace_dataflow::{Fault, Plan, Planner};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::TaskTracker;

pub use self::duties::{Duties, Parting};
#[cfg(test)]
pub use self::{execution::Signals, liaison::Liaison};
use crate::exchange::Switchboard;
use crate::net::{Peers, Token};
use crate::protocol::{Assignment, Report, Services};
use crate::stages;

const WIND_DOWN_PATIENCE: Duration = Duration::from_secs(3);

/// What the workers of one process have in common.
#[derive(Clone)]
pub struct Worker {
    planner: Planner,
    /// Queues from a worker with this same address are at hand in `switchboard`.
    pub address: String,
    pub switchboard: Arc<Switchboard>,
    peers: Arc<Peers>,
    threads: TaskTracker,
}

/// A worker's way back to its coordinator.
#[derive(Clone)]
pub struct Uplink {
    pub reports: UnboundedSender<Report>,
    pub services: Arc<dyn Services>,
}

impl Worker {
    pub fn new(planner: Planner, address: String, token: Token) -> Self {
        let (switchboard, threads) = Default::default();
        Self { planner, address, switchboard, peers: Arc::new(Peers::new(token)), threads }
    }

    /// Gives tasks that have been stopped a moment to take leave of their brokers.
    pub async fn wind_down(&self) {
        self.threads.close();
        let _ = tokio::time::timeout(WIND_DOWN_PATIENCE, self.threads.wait()).await;
    }

    /// The coordinator has planned it, so a worker that fails to is on its way out.
    fn plan(&self, assignment: &Assignment) -> Result<Arc<Plan>, String> {
        let plan = (self.planner)(&assignment.spec)?;
        if stages::outline(&plan) != assignment.outline {
            return Err("a worker is of another release than the coordinator, and plans the job \
                        in another way; waiting for its pod to be replaced"
                .to_owned());
        }
        Ok(Arc::new(plan))
    }
}

fn unexpected_reply() -> Fault {
    anyhow!("the coordinator answered another question").into()
}
