//! A worker's process, after `net/worker_pod.rs` and `worker/duties.rs`.

mod exchange;
mod execution;
mod rerun;
mod saver;
mod sink;
mod sources;
mod totals;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};

pub use self::exchange::Exchange;
use self::execution::Execution;
use super::cluster::Cluster;
use super::job::{FLAW, Flaw, REGION, Spec};
use super::network;
use super::outside::Caller;
use super::process::Process;
use super::world::Sight;
use crate::protocol::{Command, Registration, Report, WorkerId};
use crate::worker::{Parting, Uplink};

const HANDOVER_PATIENCE: Duration = Duration::from_secs(25);

pub fn start(cluster: &Arc<Cluster>, process: &Arc<Process>) {
    let (cluster, caller, own) = (cluster.clone(), cluster.caller(process), process.clone());
    caller.clone().spawn(async move {
        let give_up = async {
            own.terminating.cancelled().await;
            sleep(HANDOVER_PATIENCE).await;
        };
        tokio::select! {
            biased;
            () = Worker { cluster, caller, execution: None }.attend() => {}
            () = give_up => {}
        }
        own.kill();
    });
}

struct Worker {
    cluster: Arc<Cluster>,
    caller: Caller,
    execution: Option<Execution>,
}

impl Worker {
    /// Holds a session with any coordinator that believes that it leads, and then with the next.
    async fn attend(mut self) {
        let (caller, draining) = (self.caller.clone(), self.caller.process.terminating.clone());
        let is_shared = self.cluster.is_storage_shared;
        let store = is_shared.then(|| self.cluster.storage.open(caller.clone()));
        while !draining.is_cancelled() || self.execution.is_some() {
            sleep(caller.world.millis(20..=380)).await;
            let Some(pod) = caller.world.pick(&self.cluster.leaders()) else { continue };
            let (name, region) = (caller.process.to_string(), REGION.to_owned());
            let orphan = self.execution.as_ref().map(Execution::as_orphan);
            let registration = Registration { address: name.clone(), name, region, orphan };
            let session = network::join(&caller, &pod, registration, store.clone()).await;
            let Some((commands, uplink)) = session else { continue };
            let ask_to_leave = async {
                draining.cancelled().await;
                let _ = uplink.reports.send(Report::Draining);
                std::future::pending().await
            };
            let parting = tokio::select! {
                biased;
                never = ask_to_leave => never,
                parting = self.serve(commands, &uplink) => parting,
            };
            if parting == Parting::Dismissed {
                return caller.world.sight(Sight::Dismissal);
            }
        }
    }

    async fn serve(
        &mut self,
        mut commands: UnboundedReceiver<Command>,
        uplink: &Uplink,
    ) -> Parting {
        let Some(Command::Welcome(id)) = commands.recv().await else { return Parting::Orphaned };
        while let Some(command) = commands.recv().await {
            if command == Command::Dismiss {
                return Parting::Dismissed;
            }
            self.obey(id, command, uplink);
        }
        self.execution.iter().for_each(|execution| execution.liaison.detach());
        Parting::Orphaned
    }

    fn obey(&mut self, id: WorkerId, command: Command, uplink: &Uplink) {
        let note_begun =
            |epoch| _ = self.cluster.epochs.lock().entry(epoch).or_insert(Instant::now());
        match (command, &self.execution) {
            (Command::Prepare(assignment), _) => {
                let is_flawed = Spec::parse(&assignment.spec).flaw == Some(Flaw::Evident);
                let outcome = if is_flawed { Err(FLAW.to_owned()) } else { Ok(()) };
                let _ = uplink.reports.send(Report::Prepared(assignment.epoch, outcome));
            }
            (Command::Assign(assignment), _) => {
                note_begun(assignment.epoch);
                let (cluster, caller) = (self.cluster.clone(), self.caller.clone());
                self.execution = Some(Execution::start(cluster, caller, id, assignment, uplink));
            }
            (Command::Adopt(epoch), Some(execution)) => {
                note_begun(epoch);
                self.caller.world.sight(Sight::Adoption);
                execution.liaison.attach(epoch, uplink.clone());
            }
            (Command::Stop, _) => self.execution = None,
            (Command::Barrier(barrier), Some(execution)) => {
                execution.signals.send_modify(|signals| signals.barrier = Some(barrier));
            }
            (Command::Release(checkpoint), Some(execution)) => {
                execution.signals.send_modify(|signals| signals.durable = checkpoint);
            }
            (Command::Welcome(_) | Command::Dismiss | Command::Withdraw | Command::Pace(_), _)
            | (_, None) => {}
        }
    }
}
