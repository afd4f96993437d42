//! The process of a coordinator.

use std::path::Path;
use std::time::Duration;

use arrow_flight::{Action, FlightData};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use millrace_dataflow::Planner;
use millrace_state::{Store, StoreError};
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
use crate::{Activity, JobReport};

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
        let started = match Store::in_directory(state)?.claim().await {
            Ok(tenure) => Coordinator::start(tenure, planner, shutdown.clone()).await,
            Err(error) => Err(error),
        };
        let error = match started {
            Ok((coordinator, coordinating)) => {
                return tokio::select! {
                    outcome = coordinating => outcome.map(drop).map_err(Into::into),
                    outcome = server::serve(ports.flight, token, coordinator) => outcome,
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

#[async_trait]
impl Calls for Coordinator {
    async fn action(&self, action: Action) -> Result<Bytes, Status> {
        match &*action.r#type {
            SUBMIT => {
                let submit = self.submit(from_json(&action.body)?);
                let is_taken = tokio::time::timeout(SUBMIT_PATIENCE, submit).await.is_ok();
                match self.report() {
                    report if is_taken || matches!(report.activity, Activity::Recovering(_)) => {
                        Ok(to_json(&report))
                    }
                    // The report is still about an earlier definition.
                    _ => Err(Status::unavailable("the coordinator is busy")),
                }
            }
            CALL => {
                let (epoch, request) = from_binary(&action.body)?;
                Ok(to_binary(&self.services().call(epoch, request).await.map_err(to_status)?))
            }
            _ => Err(Status::unimplemented("unknown action")),
        }
    }

    async fn exchange(
        &self,
        mut items: Streaming<FlightData>,
    ) -> Result<Items<FlightData>, Status> {
        let first = items.message().await?.ok_or_else(|| Status::aborted("no registration"))?;
        let commands = self.join(from_json(&first.app_metadata)?, session_messages(items));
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
