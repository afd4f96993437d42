//! The process of a worker.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use millrace_dataflow::Planner;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use super::probes::{self, Ports};
use super::{Client, PORT, Peers, Token, server};
use crate::protocol::{Registration, Report};
use crate::worker::{Uplink, Worker};

/// Within the 30 seconds that Kubernetes gives a pod to stop.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(25);

const REDIAL_AFTER: Duration = Duration::from_millis(250);

/// Who a worker is, and for whom it works.
pub struct WorkerSettings {
    /// The coordinator, as `host:port`.
    pub coordinator: String,
    /// The region whose channels it hosts.
    pub region: String,
    /// What messages call it.
    pub name: String,
    /// Where other workers reach it.
    pub ip: IpAddr,
    /// The job's token.
    pub token: Token,
}

/// Works for whichever coordinator answers, until `shutdown` and a handover.
pub async fn run_worker(
    settings: WorkerSettings,
    planner: Planner,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let ports = Ports::bind().await?;
    let worker = Worker {
        planner,
        address: SocketAddr::new(settings.ip, PORT).to_string(),
        switchboard: Arc::default(),
        peers: Arc::new(Peers::new(settings.token.clone())),
    };
    let (is_registered, is_ready) = watch::channel(false);
    let draining = CancellationToken::new();
    let give_up = async {
        shutdown.await;
        draining.cancel();
        sleep(HANDOVER_PATIENCE).await;
        tracing::warn!("stopping without a handover, as no other worker has come");
    };
    tokio::select! {
        outcome = attend(&worker, &settings, &is_registered, &draining) => outcome,
        outcome = server::serve(ports.flight, settings.token.clone(), worker.switchboard.clone()) => outcome,
        outcome = probes::serve(ports.probes, is_ready) => outcome,
        () = give_up => Ok(()),
    }
}

/// Holds one session after another. A worker that is draining starts no new one.
async fn attend(
    worker: &Worker,
    settings: &WorkerSettings,
    is_registered: &watch::Sender<bool>,
    draining: &CancellationToken,
) -> anyhow::Result<()> {
    let WorkerSettings { coordinator, region, name, token, .. } = settings;
    let (name, region, address) = (name.clone(), region.clone(), worker.address.clone());
    let registration = Registration { name, region, address };
    let mut last_failure = String::new();
    while !draining.is_cancelled() {
        let client = Client::new(coordinator, token)?;
        let (reports, received) = mpsc::unbounded_channel();
        match client.join(&registration, UnboundedReceiverStream::new(received).boxed()).await {
            Ok(commands) => {
                tracing::info!("registered with the coordinator");
                is_registered.send_replace(true);
                let uplink = Uplink { reports: reports.clone(), services: Arc::new(client) };
                let ask_to_leave = async {
                    draining.cancelled().await;
                    let _ = reports.send(Report::Draining);
                    std::future::pending::<()>().await;
                };
                tokio::select! {
                    () = worker.serve(commands, uplink) => {}
                    () = ask_to_leave => {}
                }
                is_registered.send_replace(false);
                last_failure.clear();
            }
            Err(status) if status.message() == last_failure => {}
            Err(status) => {
                tracing::info!("waiting for the coordinator: {}", status.message());
                status.message().clone_into(&mut last_failure);
            }
        }
        draining.run_until_cancelled(sleep(REDIAL_AFTER)).await;
    }
    Ok(())
}
