//! The HTTP/2 settings and encodings that both ends of every connection share.

use std::time::Duration;

use anyhow::anyhow;
use arrow_flight::FlightData;
use arrow_flight::flight_service_client::FlightServiceClient;
use bytes::Bytes;
use futures::Stream;
use millrace_dataflow::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Status, Streaming};

use super::Token;

/// Alignment stalls some streams of a connection, and the others must not starve. The connection's
/// window is the largest there is, which leaves room for 2,047 stalled streams.
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = i32::MAX as u32;

/// A peer whose node has died is given up after the sum of these, long before Kubernetes notices.
const PING_EVERY: Duration = Duration::from_secs(1);
pub const PING_PATIENCE: Duration = Duration::from_secs(5);

/// Longer between workers. If one reported another's silence before the coordinator knew of it, the
/// next assignment would still count on that one.
pub const PEER_PATIENCE: Duration = Duration::from_secs(8);

/// Short, since a Service goes on offering a pod for a while after its node has died.
const CONNECT_PATIENCE: Duration = Duration::from_secs(1);

pub type FlightClient = FlightServiceClient<InterceptedService<Channel, Token>>;

/// A client that connects when it is first used, and again after a failure.
pub fn dial(address: &str, token: &Token, patience: Duration) -> anyhow::Result<FlightClient> {
    let channel = Endpoint::from_shared(format!("http://{address}"))?
        .connect_timeout(CONNECT_PATIENCE)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(patience)
        .connect_lazy();
    Ok(FlightServiceClient::with_interceptor(channel, token.clone())
        .max_decoding_message_size(usize::MAX))
}

pub fn server() -> Server {
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .http2_keepalive_interval(Some(PING_EVERY))
        .http2_keepalive_timeout(Some(PING_PATIENCE))
}

/// For what passes between versions, or holds a position, which is any JSON.
pub fn to_json(message: &impl Serialize) -> Bytes {
    serde_json::to_vec(message).expect("plain data").into()
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Status> {
    serde_json::from_slice(bytes).map_err(unreadable)
}

/// For what is bulky or frequent.
pub fn to_binary(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("plain data").into()
}

pub fn from_binary<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Status> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

/// A report or command, as an item of a worker's session.
pub fn session_item(message: &impl Serialize) -> FlightData {
    FlightData::new().with_app_metadata(to_json(message))
}

/// The other side's messages in a session, which ends with the first that does not arrive whole.
pub fn session_messages<T: DeserializeOwned>(
    items: Streaming<FlightData>,
) -> impl Stream<Item = T> {
    use tokio_stream::StreamExt;
    items.map_while(|item| from_json(&item.ok()?.app_metadata).ok())
}

fn unreadable(error: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("a message is not of this version of millrace: {error}"))
}

pub fn to_status(fault: Fault) -> Status {
    match fault {
        Fault::Transient(cause) => Status::aborted(format!("{cause:#}")),
        Fault::Fatal(cause) => Status::data_loss(format!("{cause:#}")),
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
pub fn to_fault(status: Status) -> Fault {
    let cause = anyhow!("{}", status.message());
    if status.code() == Code::DataLoss { Fault::Fatal(cause) } else { Fault::Transient(cause) }
}
