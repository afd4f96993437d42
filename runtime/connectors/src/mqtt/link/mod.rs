//! One connection to a broker, whichever version of the protocol it speaks.
//!
//! rumqttc has separate types for each version. The submodules only translate them.

mod v3;
mod v5;

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use millrace_dataflow::Result;
use rumqttc::{NetworkOptions, QoS, Transport};

use super::{MqttVersion, TIMEOUT};

/// How many of a publisher's messages may await their acknowledgement.
pub(super) const WINDOW: u16 = 1024;
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// All that a connection is made from.
pub(super) struct Dial<'a> {
    pub host: &'a str,
    pub port: u16,
    pub transport: Transport,
    pub login: Option<(String, String)>,
    pub client_id: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Keeps its session, and acknowledges each message itself.
    Subscriber,
    /// Starts a new session each time.
    Publisher,
}

impl Dial<'_> {
    /// The connection is made when its events are first awaited.
    pub fn open(self, version: MqttVersion) -> Link {
        match version {
            MqttVersion::V3 => v3::open(self),
            MqttVersion::V5 => v5::open(self),
        }
    }

    /// Room for all requests that can be outstanding, so that none has to wait.
    fn capacity(&self) -> usize {
        match self.role {
            // An acknowledgement of every packet id, and all subscriptions.
            Role::Subscriber => 1 << 17,
            Role::Publisher => WINDOW.into(),
        }
    }
}

fn network_options() -> NetworkOptions {
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    network.set_connection_timeout(TIMEOUT.as_secs());
    network
}

/// The two halves of a connection.
pub(super) type Link = (Box<dyn Requests>, Box<dyn Events>);

/// Queues packets, which go out while the [`Events`] are awaited.
pub(super) trait Requests: Send + Sync {
    /// Only MQTT 5 has identifiers.
    fn subscribe(&self, filter: &str, qos: QoS, id: Option<usize>) -> Result<()>;
    fn acknowledge(&self, receipt: Receipt) -> Result<()>;
    fn publish(&self, topic: &str, qos: QoS, retain: bool, payload: &[u8]) -> Result<()>;
    fn disconnect(&self) -> Result<()>;
}

#[async_trait]
pub(super) trait Events: Send {
    /// Drives the connection, pings included, until something happens. It ends with any error.
    async fn next(&mut self) -> Result<Event, Trouble>;
}

pub(super) enum Event {
    Connected(Offer),
    /// The quality of service that was granted, or the reason for granting none.
    Subscribed(Result<QoS, String>),
    Received(Delivery, Receipt),
    /// The broker has taken the oldest message that it had not answered, or at QoS 0 that is sent.
    Taken,
    /// It has refused that message, and a lasting reason would be given again.
    Refused {
        reason: String,
        is_lasting: bool,
    },
    /// It has finished with a message that it had taken at QoS 2.
    Completed,
    Disconnected,
    Other,
}

impl Event {
    fn of_outgoing(packet: &rumqttc::Outgoing) -> Self {
        match packet {
            // Only at QoS 0 does a message have no packet id.
            rumqttc::Outgoing::Publish(0) => Self::Taken,
            rumqttc::Outgoing::Disconnect => Self::Disconnected,
            _ => Self::Other,
        }
    }
}

/// What a broker says as it accepts a connection.
#[derive(Default)]
pub(super) struct Offer {
    pub has_session: bool,
    pub has_subscription_ids: bool,
    pub max_packet_bytes: Option<u32>,
    /// How many messages it can hold that await completion at QoS 2.
    pub max_in_flight: Option<u16>,
}

/// A message as the broker sends it.
#[derive(Clone, Default, Hash)]
pub(super) struct Delivery {
    pub topic: String,
    pub payload: Bytes,
    /// The subscriptions for which it was sent.
    pub ids: Vec<usize>,
    /// Whether it comes because of subscribing, and not because it has just been published.
    pub is_retained: bool,
    /// Whether it was sent before, and not acknowledged.
    pub is_resent: bool,
}

/// What it takes to acknowledge a message.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    qos: QoS,
    packet_id: u16,
}

/// Why a connection has ended, or never began.
pub(super) enum Trouble {
    Unreachable(io::Error),
    Silent,
    Tls(rumqttc::TlsError),
    /// The broker's reason, and whether that is about who we are.
    Refused {
        reason: String,
        is_login: bool,
    },
    Broken(String),
}
