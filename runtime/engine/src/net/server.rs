//! The three Flight calls that Millrace uses, and a refusal of the rest.

use std::sync::Arc;

use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::{Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo};
use arrow_flight::{
    HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::net::TcpListener;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use super::{Token, transport};

pub type Items<T> = BoxStream<'static, Result<T, Status>>;

/// What a pod answers.
#[async_trait]
pub trait Calls: Send + Sync + 'static {
    async fn action(&self, _action: Action) -> Result<Bytes, Status> {
        Err(unused())
    }

    async fn exchange(&self, _items: Streaming<FlightData>) -> Result<Items<FlightData>, Status> {
        Err(unused())
    }

    fn get(&self, _ticket: Ticket) -> Result<Items<FlightData>, Status> {
        Err(unused())
    }
}

/// Answers those who show `token`, until the future is dropped.
pub async fn serve(listener: TcpListener, token: Token, calls: impl Calls) -> anyhow::Result<()> {
    let flight =
        FlightServiceServer::new(Flight(Arc::new(calls))).max_decoding_message_size(usize::MAX);
    let guarded = InterceptedService::new(flight, move |request| token.admit(request));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(transport::server().serve_with_incoming(guarded, incoming).await?)
}

fn unused() -> Status {
    Status::unimplemented("this pod does not answer that call")
}

struct Flight(Arc<dyn Calls>);

type Answer<T> = Result<Response<T>, Status>;

#[async_trait]
impl FlightService for Flight {
    type DoActionStream = Items<arrow_flight::Result>;
    type DoExchangeStream = Items<FlightData>;
    type DoGetStream = Items<FlightData>;
    type DoPutStream = Items<PutResult>;
    type HandshakeStream = Items<HandshakeResponse>;
    type ListActionsStream = Items<ActionType>;
    type ListFlightsStream = Items<FlightInfo>;

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let body = self.0.action(request.into_inner()).await?;
        Ok(Response::new(futures::stream::iter([Ok(arrow_flight::Result { body })]).boxed()))
    }

    async fn do_exchange(
        &self,
        request: Request<Streaming<FlightData>>,
    ) -> Answer<Items<FlightData>> {
        self.0.exchange(request.into_inner()).await.map(Response::new)
    }

    async fn do_get(&self, request: Request<Ticket>) -> Answer<Items<FlightData>> {
        self.0.get(request.into_inner()).map(Response::new)
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        Err(unused())
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        Err(unused())
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        Err(unused())
    }

    async fn handshake(
        &self,
        _: Request<Streaming<HandshakeRequest>>,
    ) -> Answer<Self::HandshakeStream> {
        Err(unused())
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        Err(unused())
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        Err(unused())
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<PollInfo> {
        Err(unused())
    }
}
