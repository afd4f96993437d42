//! The process of a worker.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::Stream;
use futures::future::OptionFuture;
use millrace_dataflow::Planner;
use millrace_state::{Location, Store, StoreError};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::client::Session;
use super::direct::Direct;
use super::probes::{self, Ports};
use super::{Client, PORT, Token, server};
use crate::protocol::{Command, Registration, Report, Services};
use crate::worker::{Duties, Parting, Uplink, Worker};

/// Within the 30 seconds that Kubernetes gives a pod to stop.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(25);

/// How long tasks run on without a coordinator. If it is this worker that is cut off, others have
/// its channels by then, and with `atLeastOnce` all that it sends is a repeat.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(60);

const STORE_PATIENCE: Duration = Duration::from_secs(10);

const REDIAL_AFTER: Duration = Duration::from_millis(200);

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
    /// The job's store, if it is on storage that workers share.
    pub state: Option<Location>,
}

/// Works for whichever coordinator answers, until `shutdown` and a handover.
pub async fn run_worker(
    settings: WorkerSettings,
    planner: Planner,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let ports = Ports::bind().await?;
    let address = SocketAddr::new(settings.ip, PORT).to_string();
    let worker = Worker::new(planner, address, settings.token.clone());
    let (is_ready, readiness) = watch::channel(false);
    let draining = CancellationToken::new();
    let give_up = async {
        shutdown.await;
        draining.cancel();
        sleep(HANDOVER_PATIENCE).await;
        tracing::warn!("stopping without a handover, as no other worker has come");
    };
    let outcome = tokio::select! {
        outcome = attend(&worker, &settings, &is_ready, &draining) => outcome,
        outcome = server::serve(ports.flight, settings.token.clone(), worker.switchboard.clone()) => outcome,
        outcome = probes::serve(ports.probes, readiness) => outcome,
        () = give_up => Ok(()),
    };
    worker.wind_down().await;
    outcome
}

/// Holds one session after another, until it is draining and has nothing to hand over.
async fn attend(
    worker: &Worker,
    settings: &WorkerSettings,
    is_ready: &watch::Sender<bool>,
    draining: &CancellationToken,
) -> anyhow::Result<()> {
    let WorkerSettings { coordinator, region, name, token, state, .. } = settings;
    let store = OptionFuture::from(state.as_ref().map(reach)).await.transpose()?;
    let (mut duties, mut orphaned) = (Duties::new(worker.clone()), Instant::now());
    let mut last_failure = String::new();
    while !draining.is_cancelled() || duties.orphan().is_some() {
        let (name, region, address) = (name.clone(), region.clone(), worker.address.clone());
        let registration = Registration { name, region, address, orphan: duties.orphan() };
        match Client::new(coordinator, token)?.join(&registration).await {
            Ok(session) => {
                tracing::info!("registered with the coordinator");
                is_ready.send_replace(true);
                if hold(session, &mut duties, store.clone(), draining).await == Parting::Dismissed {
                    break;
                }
                (orphaned, last_failure) = (Instant::now(), String::new());
            }
            Err(status) if status.message() == last_failure => {}
            Err(status) => {
                tracing::info!("waiting for the coordinator: {}", status.message());
                status.message().clone_into(&mut last_failure);
            }
        }
        if orphaned.elapsed() > ORPHAN_PATIENCE {
            duties = Duties::new(worker.clone());
        }
        // A Deployment that is rolling would remove an unready pod without waiting for its successor.
        is_ready.send_replace(duties.orphan().is_some());
        sleep(REDIAL_AFTER).await;
    }
    Ok(())
}

/// A pod whose settings for the store are wrong must fail before it replaces one that works.
async fn reach(location: &Location) -> Result<Store, StoreError> {
    let (store, since) = (Store::open(location)?, Instant::now());
    loop {
        match store.holder().await {
            Err(error) if error.may_pass() && since.elapsed() < STORE_PATIENCE => {
                sleep(REDIAL_AFTER).await;
            }
            outcome => return outcome.map(|_| store),
        }
    }
}

async fn hold(
    session: Session<impl Stream<Item = Command>>,
    duties: &mut Duties,
    store: Option<Store>,
    draining: &CancellationToken,
) -> Parting {
    let Session { leader, reports, commands } = session;
    let services: Arc<dyn Services> = match store {
        Some(store) => Arc::new(Direct { store, coordinator: leader }),
        None => Arc::new(leader),
    };
    let uplink = Uplink { reports: reports.clone(), services };
    let ask_to_leave = async {
        draining.cancelled().await;
        let _ = reports.send(Report::Draining);
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = ask_to_leave => never,
        parting = duties.serve(commands, uplink) => parting,
    }
}
