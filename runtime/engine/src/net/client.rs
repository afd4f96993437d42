//! Calls to a coordinator.

use std::time::Duration;

use anyhow::{Context, anyhow};
use arrow_flight::Action;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use millrace_dataflow::{Epoch, Result};
use tonic::Status;

use super::Token;
use super::transport::{
    FlightClient, dial, from_binary, from_json, session_item, session_messages,
};
use super::transport::{to_binary, to_fault, to_json};
use crate::protocol::{Command, Registration, Reply, Report, Request, Services};
use crate::{JobReport, Order};

pub(super) const SUBMIT: &str = "submit";
pub(super) const CALL: &str = "call";

const SUBMIT_PATIENCE: Duration = Duration::from_secs(3);

/// A connection to a job's coordinator, made when it is first used.
#[derive(Clone)]
pub struct Client(FlightClient);

impl Client {
    /// A client for the coordinator at `address`, which is `host:port`.
    pub fn new(address: &str, token: &Token) -> anyhow::Result<Self> {
        dial(address, token).map(Self)
    }

    /// Hands in an order, and says how the job is doing.
    pub async fn submit(&self, order: &Order) -> anyhow::Result<JobReport> {
        let submit = async { from_json(&self.act(SUBMIT, to_json(order)).await?) };
        let answer = tokio::time::timeout(SUBMIT_PATIENCE, submit).await;
        answer.context("no answer")?.map_err(|status| anyhow!("{}", status.message()))
    }

    /// Registers a worker, and gives its commands for as long as the connection holds.
    pub(super) async fn join(
        &self,
        registration: &Registration,
        reports: BoxStream<'static, Report>,
    ) -> Result<impl Stream<Item = Command> + use<>, Status> {
        let items =
            stream::iter([session_item(registration)]).chain(reports.map(|r| session_item(&r)));
        let items = self.0.clone().do_exchange(items).await?.into_inner();
        Ok(session_messages(items))
    }

    async fn act(&self, action: &str, body: Bytes) -> Result<Bytes, Status> {
        let mut results = self.0.clone().do_action(Action::new(action, body)).await?.into_inner();
        let result = results.message().await?.ok_or_else(|| Status::aborted("no answer"))?;
        // A stream that is dropped unfinished is reset, and HTTP/2 limits how many may be.
        results.message().await?;
        Ok(result.body)
    }
}

#[async_trait]
impl Services for Client {
    async fn call(&self, epoch: Epoch, request: Request) -> Result<Reply> {
        let reply = self.act(CALL, to_binary(&(epoch, request))).await;
        reply.and_then(|reply| from_binary(&reply)).map_err(to_fault)
    }
}
