//! Runs the channels that a coordinator assigns. It holds nothing that cannot be rebuilt.

mod execution;
mod task;

use std::sync::Arc;

use futures::{Stream, StreamExt};
use millrace_dataflow::Planner;
use tokio::sync::mpsc::UnboundedSender;

use self::execution::{Execution, Surroundings};
use crate::exchange::Switchboard;
use crate::net::Peers;
use crate::protocol::{Command, Report, Services};

/// What outlives a worker's sessions.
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
    /// Obeys one coordinator, until it dismisses the worker or goes away.
    pub async fn serve(&self, commands: impl Stream<Item = Command>, uplink: Uplink) {
        let mut commands = std::pin::pin!(commands);
        let Some(Command::Welcome(id)) = commands.next().await else { return };
        // Dropping it stops its tasks.
        let mut execution: Option<Execution> = None;
        while let Some(command) = commands.next().await {
            match (command, &execution) {
                (Command::Assign(assignment), _) => {
                    drop(execution.take());
                    let surroundings =
                        Surroundings { worker: self.clone(), uplink: uplink.clone() };
                    execution = Some(Execution::start(id, assignment, surroundings));
                }
                (Command::Stop, _) => execution = None,
                (Command::Dismiss, _) => return,
                (Command::Barrier(barrier), Some(execution)) => {
                    execution.signal(|signals| signals.barrier = Some(barrier));
                }
                (Command::Release(checkpoint), Some(execution)) => {
                    execution.signal(|signals| signals.durable = checkpoint);
                }
                (Command::Pace(pace), Some(execution)) => {
                    execution.signal(|signals| signals.pace = pace);
                }
                (Command::Welcome(_), _) | (_, None) => {}
            }
        }
    }
}
