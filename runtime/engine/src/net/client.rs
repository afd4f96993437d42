//! Calls to a coordinator.

use std::time::Duration;

use anyhow::{Context, anyhow};
use arrow_flight::Action;
use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use millrace_dataflow::{Epoch, Result};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status};

use super::Token;
use super::transport::{
    FlightClient, dial, from_binary, from_json, session_item, session_messages,
};
use super::transport::{PING_PATIENCE, to_binary, to_fault, to_json};
use crate::protocol::{Command, Registration, Reply, Report, Request, Services};
use crate::{JobReport, Order};

pub(super) const SUBMIT: &str = "submit";
pub(super) const CALL: &str = "call";
pub(super) const PING: &str = "ping";

const SUBMIT_PATIENCE: Duration = Duration::from_secs(3);

/// A connection to a job's coordinator, made when it is first used.
#[derive(Clone)]
pub struct Client {
    flight: FlightClient,
    token: Token,
}

/// A worker's place with the coordinator that leads.
pub(super) struct Session<Commands> {
    pub leader: Client,
    pub reports: mpsc::UnboundedSender<Report>,
    /// They last as long as the connection.
    pub commands: Commands,
}

impl Client {
    /// A client for the coordinators at `address`, which is `host:port`.
    pub fn new(address: &str, token: &Token) -> anyhow::Result<Self> {
        Ok(Self { flight: dial(address, token, PING_PATIENCE)?, token: token.clone() })
    }

    /// Hands in an order, and says how the job is doing.
    pub async fn submit(&self, order: &Order) -> anyhow::Result<JobReport> {
        let submit =
            self.at_leader(|it| async move { from_json(&it.act(SUBMIT, to_json(order)).await?) });
        let answer = tokio::time::timeout(SUBMIT_PATIENCE, submit).await;
        answer.context("no answer")?.map_err(|status| anyhow!("{}", status.message()))
    }

    /// Fails unless this very coordinator leads.
    pub(super) async fn ping(&self) -> Result<(), Status> {
        self.act(PING, Bytes::new()).await.map(drop)
    }

    pub(super) async fn join(
        &self,
        registration: &Registration,
    ) -> Result<Session<impl Stream<Item = Command> + use<>>, Status> {
        let join = |mut leader: Self| async move {
            let (reports, received) = mpsc::unbounded_channel();
            let items = UnboundedReceiverStream::new(received).map(|report| session_item(&report));
            let items = stream::iter([session_item(registration)]).chain(items).boxed();
            let commands = session_messages(leader.flight.do_exchange(items).await?.into_inner());
            Ok(Session { leader, reports, commands })
        };
        self.at_leader(join).await
    }

    /// Makes a call, and makes it again where a standby says to.
    async fn at_leader<T, F>(&self, call: impl Fn(Self) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<T, Status>>,
    {
        match call(self.clone()).await {
            Err(status) if status.code() == Code::FailedPrecondition => {
                let leader = Self::new(&String::from_utf8_lossy(status.details()), &self.token);
                call(leader.map_err(|_| status)?).await
            }
            outcome => outcome,
        }
    }

    async fn act(&self, action: &str, body: Bytes) -> Result<Bytes, Status> {
        let mut results =
            self.flight.clone().do_action(Action::new(action, body)).await?.into_inner();
        let result = results.message().await?.ok_or_else(|| Status::aborted("no answer"))?;
        // A stream that is dropped unfinished is reset, and HTTP/2 limits how many may be.
        results.message().await?;
        Ok(result.body)
    }
}

/// A standby's answer to any call.
pub(super) fn redirect(leader: &str) -> Status {
    Status::with_details(
        Code::FailedPrecondition,
        "this coordinator stands by",
        leader.to_owned().into(),
    )
}

#[async_trait]
impl Services for Client {
    async fn call(&self, epoch: Epoch, request: Request) -> Result<Reply> {
        let reply = self.act(CALL, to_binary(&(epoch, request))).await;
        reply.and_then(|reply| from_binary(&reply)).map_err(to_fault)
    }
}
