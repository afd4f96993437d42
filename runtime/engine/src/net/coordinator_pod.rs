//! The process of a coordinator, which leads or stands by.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::Shared;
use millrace_dataflow::Planner;
use millrace_state::{Location, Store, StoreError};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::probes::{self, Ports};
use super::role::Role;
use super::succession::Succession;
use super::{Client, PORT, Token, server};
use crate::coordinator::{Coordinator, Workers};

const PING_EVERY: Duration = Duration::from_millis(500);
const PING_PATIENCE: Duration = Duration::from_secs(1);
const STORE_RETRY: Duration = Duration::from_secs(2);

/// Where a coordinator is, and where its job's state is.
pub struct CoordinatorSettings {
    /// The job's store.
    pub state: Location,
    /// Where a coordinator that stands by reaches this one.
    pub ip: IpAddr,
    /// The job's token.
    pub token: Token,
}

/// Coordinates a job whenever no other does, until `shutdown` and a last checkpoint.
pub async fn run_coordinator(
    settings: CoordinatorSettings,
    planner: Planner,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let ports = Ports::bind().await?;
    let (role, served) = watch::channel(Role::Undecided);
    let (_always, is_ready) = watch::channel(true);
    let address = SocketAddr::new(settings.ip, PORT).to_string();
    let (state, token) = (settings.state, settings.token.clone());
    let candidate = Candidate { state, address, token, planner, role };
    tokio::select! {
        () = candidate.serve(shutdown.shared()) => Ok(()),
        outcome = server::serve(ports.flight, settings.token, served) => outcome,
        outcome = probes::serve(ports.probes, is_ready) => outcome,
    }
}

struct Candidate {
    state: Location,
    address: String,
    token: Token,
    planner: Planner,
    role: watch::Sender<Role>,
}

impl Candidate {
    /// A store that fails is tried again from here, so that status gives the cause instead of a
    /// crash loop.
    async fn serve(&self, shutdown: Shared<impl Future<Output = ()>>) {
        let mut is_deposed = false;
        while let Err(error) = self.take_turn(is_deposed, shutdown.clone()).await {
            tracing::warn!("{error}");
            is_deposed = matches!(error, StoreError::Fenced);
            if is_deposed {
                self.role.send_replace(Role::Undecided);
            } else {
                self.role.send_replace(Role::unable(&error));
                tokio::select! {
                    () = sleep(STORE_RETRY) => {}
                    () = shutdown.clone() => return,
                }
            }
        }
    }

    async fn take_turn(
        &self,
        is_deposed: bool,
        mut shutdown: Shared<impl Future<Output = ()>>,
    ) -> Result<(), StoreError> {
        let store = Store::open(&self.state)?;
        tokio::select! {
            biased;
            () = &mut shutdown => return Ok(()),
            outcome = self.stand_by(&store, is_deposed) => outcome?,
        }
        let tenure = store.claim(&self.address).await?;
        tracing::info!("leading, as coordinator {}", tenure.term());
        let shutdown = shutdown.map(|()| Workers::MayStay);
        let (coordinator, work) =
            Coordinator::start(tenure, self.planner.clone(), shutdown).await?;
        self.role.send_replace(Role::Leader(coordinator));
        work.await.map(drop)
    }

    /// Returns when it is time to take over. The store is looked at only while the leader is silent.
    async fn stand_by(&self, store: &Store, is_deposed: bool) -> Result<(), StoreError> {
        let mut succession = Succession::new(self.address.clone(), is_deposed);
        while let Some(holder) = store.holder().await? {
            let Some(leader) = succession.rival(&holder) else { break };
            let client = Client::new(leader, &self.token).ok();
            let answers = async || match &client {
                Some(client) => matches!(timeout(PING_PATIENCE, client.ping()).await, Ok(Ok(()))),
                None => false,
            };
            let asked = Instant::now();
            let has_answered = answers().await;
            if has_answered {
                self.role.send_replace(Role::Standby { leader: leader.to_owned() });
                while answers().await {
                    sleep(PING_EVERY).await;
                }
                self.role.send_replace(Role::Undecided);
            } else {
                sleep(PING_EVERY.saturating_sub(asked.elapsed())).await;
            }
            if succession.is_due(holder, has_answered, asked, Instant::now()) {
                break;
            }
        }
        Ok(())
    }
}
