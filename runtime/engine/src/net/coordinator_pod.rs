//! The process of a coordinator.

use std::path::Path;
use std::time::Duration;

use arrow_flight::{Action, FlightData};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use millrace_dataflow::Planner;
use millrace_state::{Location, Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::Token;
use super::client::{CALL, SUBMIT};
use super::probes::{self, Ports};
use super::server::{self, Calls, Items};
use super::transport::{from_binary, from_json, session_item, session_messages};
use super::transport::{to_binary, to_json, to_status};
use crate::coordinator::Coordinator;
use crate::job::Revisions;
use crate::{Activity, Definition, JobReport};

/// A coordinator that waits for its store still answers, with the report that says so.
const SUBMIT_PATIENCE: Duration = Duration::from_secs(1);

/// Coordinates the job whose store is in `state`, until `shutdown` and a last checkpoint.
pub async fn run_coordinator(
    state: &Path,
    planner: Planner,
    token: Token,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let ports = Ports::bind().await?;
    let shutdown = shutdown.shared();
    let (_always, is_ready) = watch::channel(true);
    let work = async {
        let store = Store::open(&Location::Directory(state.into()))?;
        let start = async {
            let tenure = store.claim("").await?;
            let newest = tenure.load().await?.map(|manifest| manifest.definition);
            let (coordinator, coordinating) =
                Coordinator::start(tenure, planner, shutdown.clone()).await?;
            let revisions = Mutex::new(Revisions { newest });
            Ok::<_, StoreError>((Served { coordinator, revisions }, coordinating))
        };
        let error = match start.await {
            Ok((served, coordinating)) => {
                return tokio::select! {
                    outcome = coordinating => outcome.map(drop).map_err(Into::into),
                    outcome = server::serve(ports.flight, token, served) => outcome,
                };
            }
            Err(error) if error.is_lasting() => error,
            Err(error) => return Err(error.into()),
        };
        tracing::error!("{error}");
        tokio::select! {
            () = shutdown.clone() => Ok(()),
            outcome = server::serve(ports.flight, token, Unreadable(error)) => outcome,
        }
    };
    tokio::select! {
        outcome = work => outcome,
        outcome = probes::serve(ports.probes, is_ready) => outcome,
    }
}

/// A coordinator, as the controller and the workers reach it.
struct Served {
    coordinator: Coordinator,
    revisions: Mutex<Revisions>,
}

impl Served {
    /// The report has a generation only once this very definition runs.
    async fn submit(&self, definition: Definition) -> Result<JobReport, Status> {
        let generation = definition.generation;
        let definition = self.revisions.lock().number(definition);
        let revision = definition.generation;
        let submit = self.coordinator.submit(definition);
        let is_taken = tokio::time::timeout(SUBMIT_PATIENCE, submit).await.is_ok();
        let report = self.coordinator.report().redacted();
        if !is_taken && !matches!(report.activity, Activity::Recovering(_)) {
            // The report is still about an earlier definition.
            return Err(Status::unavailable("the coordinator is busy"));
        }
        let generation = (report.generation == Some(revision)).then_some(generation);
        Ok(JobReport { generation, ..report })
    }
}

#[async_trait]
impl Calls for Served {
    async fn action(&self, action: Action) -> Result<Bytes, Status> {
        match &*action.r#type {
            SUBMIT => Ok(to_json(
                &self
                    .submit(
                        from_json::<crate::Order>(&action.body)?
                            .definition
                            .ok_or_else(|| Status::aborted("no definition"))?,
                    )
                    .await?,
            )),
            CALL => {
                let (epoch, request) = from_binary(&action.body)?;
                let answer = self.coordinator.services().call(epoch, request).await;
                Ok(to_binary(&answer.map_err(to_status)?))
            }
            _ => Err(Status::unimplemented("unknown action")),
        }
    }

    async fn exchange(
        &self,
        mut items: Streaming<FlightData>,
    ) -> Result<Items<FlightData>, Status> {
        let first = items.message().await?.ok_or_else(|| Status::aborted("no registration"))?;
        let commands =
            self.coordinator.join(from_json(&first.app_metadata)?, session_messages(items));
        Ok(UnboundedReceiverStream::new(commands).map(|command| Ok(session_item(&command))).boxed())
    }
}

/// Stands in for a coordinator that cannot read its store, so that status gives the cause instead
/// of a crash loop.
struct Unreadable(StoreError);

#[async_trait]
impl Calls for Unreadable {
    async fn action(&self, _: Action) -> Result<Bytes, Status> {
        Ok(to_json(&JobReport {
            activity: Activity::Failed(self.0.to_string()),
            ..Default::default()
        }))
    }
}
