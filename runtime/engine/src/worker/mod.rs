//! Runs the channels that a coordinator assigns. It holds nothing that cannot be rebuilt.

mod duties;
mod execution;
mod liaison;
mod preparation;
mod share;
mod shelf;
mod task;

use std::sync::Arc;

use anyhow::anyhow;
use millrace_dataflow::{Fault, Plan, Planner};
use tokio::sync::mpsc::UnboundedSender;

pub use self::duties::{Duties, Parting};
use crate::exchange::Switchboard;
use crate::net::Peers;
use crate::protocol::{Assignment, Report, Services};
use crate::stages;

/// What the workers of one process have in common.
#[derive(Clone)]
pub struct Worker {
    pub planner: Planner,
    /// Queues from a worker with this same address are at hand in `switchboard`.
    pub address: String,
    pub switchboard: Arc<Switchboard>,
    pub peers: Arc<Peers>,
}

/// A worker's way back to its coordinator.
#[derive(Clone)]
pub struct Uplink {
    pub reports: UnboundedSender<Report>,
    pub services: Arc<dyn Services>,
}

impl Worker {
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
