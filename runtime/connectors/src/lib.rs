//! Sources and sinks.
//!
//! Each connector checks its settings when it is made, and touches the outside world only once
//! the engine starts it. `docs/connectors.md` gives their guarantees and limits.

mod discard;
mod fault;
mod file;
mod http;
mod kafka;
mod message;
mod mqtt;
mod outbox;
mod position;
mod print;
mod rows;
mod sequence;
mod setting;
mod stall;
#[cfg(test)]
mod testing;
mod tombstones;
mod values;

pub use discard::DiscardSink;
use fault::format_fault;
pub use file::{FileSink, FileSource};
pub use http::{HttpSink, HttpSinkSettings};
pub use kafka::{KafkaAccess, KafkaSink, KafkaSource, KafkaSourceSettings, OnDataLoss, Start};
pub use kafka::{LogCommitter, Marker, Refusal, TransactionalLog};
pub use message::{Headers, Message, MessageShape, Part, Topic};
pub use mqtt::{MqttAccess, MqttSink, MqttSource, MqttVersion};
pub use outbox::{Gate, OpenGate, Outbox};
pub use print::PrintSink;
pub use rows::{Metadata, RowShape};
pub use sequence::SequenceSource;
pub use setting::SettingError;
pub use tombstones::StampTombstones;
pub use values::ValuesSource;
