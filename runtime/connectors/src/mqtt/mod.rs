//! The source and the sink `mqtt`.

mod broker;
mod entry;
mod gap;
mod intake;
mod link;
mod publisher;
mod sink;
mod source;
mod subscriptions;
#[cfg(test)]
mod tests;
mod topic;

use std::time::Duration;

pub use self::broker::{MqttAccess, MqttVersion};
pub use self::sink::MqttSink;
pub use self::source::MqttSource;

/// How long a broker may fail to answer before that is a fault.
const TIMEOUT: Duration = Duration::from_secs(15);
/// The largest packet that the protocol allows.
const MAX_PACKET_BYTES: u32 = 268_435_455;
