//! The source and the sink `mqtt`, which speak MQTT 5.

mod broker;
mod entry;
mod intake;
mod publisher;
mod sink;
mod source;
mod subscriptions;
#[cfg(test)]
mod tests;
mod topic;

use std::time::Duration;

pub use self::sink::{MqttSink, MqttSinkSettings};
pub use self::source::{MqttSource, MqttSourceSettings};

/// How long a broker may fail to answer before that is a fault.
const TIMEOUT: Duration = Duration::from_secs(15);
/// The largest packet that the protocol allows.
const MAX_PACKET_BYTES: u32 = 268_435_455;
