//! What a coordinator's pod answers to the controller, to workers and to a standby.

use std::time::Duration;

use arrow_flight::{Action, FlightData};
use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use millrace_state::StoreError;
use tokio::sync::watch;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::client::{CALL, PING, SUBMIT, redirect};
use super::server::{Calls, Items};
use super::transport::{from_binary, from_json, session_item, session_messages};
use super::transport::{to_binary, to_json, to_status};
use crate::coordinator::Coordinator;
use crate::{Activity, JobReport, Order};

/// A coordinator that waits for its store still answers, with the report that says so.
const SUBMIT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Role {
    /// It does not lead, and knows of none that does.
    Undecided,
    Standby {
        leader: String,
    },
    Leader(Coordinator),
    /// It cannot use the store.
    Unable(Activity),
}

impl Role {
    pub fn unable(error: &StoreError) -> Self {
        let activity = if error.is_lasting() { Activity::Failed } else { Activity::Recovering };
        Self::Unable(activity(error.to_string()))
    }

    fn into_leader(self) -> Result<Coordinator, Status> {
        match self {
            Self::Leader(coordinator) => Ok(coordinator),
            Self::Standby { leader } => Err(redirect(&leader)),
            Self::Undecided | Self::Unable(_) => {
                Err(Status::unavailable("no coordinator leads yet"))
            }
        }
    }

    async fn submit(self, order: Order) -> Result<JobReport, Status> {
        if let Self::Unable(activity) = self {
            return Ok(JobReport { activity, ..JobReport::default() });
        }
        let coordinator = self.into_leader()?;
        let is_taken =
            tokio::time::timeout(SUBMIT_PATIENCE, coordinator.submit(order)).await.is_ok();
        match coordinator.report() {
            report if is_taken => Ok(report),
            // It is still about an earlier order.
            report @ JobReport { activity: Activity::Recovering(_), .. } => {
                Ok(JobReport { generation: None, ..report })
            }
            _ => Err(Status::unavailable("the coordinator is busy")),
        }
    }
}

#[async_trait]
impl Calls for watch::Receiver<Role> {
    async fn action(&self, action: Action) -> Result<Bytes, Status> {
        let role = self.borrow().clone();
        match &*action.r#type {
            SUBMIT => Ok(to_json(&role.submit(from_json(&action.body)?).await?.redacted())),
            PING => role.into_leader().map(|_| Bytes::new()),
            CALL => {
                let (epoch, request) = from_binary(&action.body)?;
                let answer = role.into_leader()?.services().call(epoch, request).await;
                Ok(to_binary(&answer.map_err(to_status)?))
            }
            _ => Err(Status::unimplemented("unknown action")),
        }
    }

    async fn exchange(
        &self,
        mut items: Streaming<FlightData>,
    ) -> Result<Items<FlightData>, Status> {
        let coordinator = self.borrow().clone().into_leader()?;
        let first = items.message().await?.ok_or_else(|| Status::aborted("no registration"))?;
        let commands = coordinator.join(from_json(&first.app_metadata)?, session_messages(items));
        Ok(UnboundedReceiverStream::new(commands).map(|command| Ok(session_item(&command))).boxed())
    }
}
