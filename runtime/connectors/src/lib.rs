//! Sources and sinks.
//!
//! Each connector checks its settings when it is made, and touches the outside world only once
//! the engine starts it. `docs/connectors.md` gives their guarantees and limits.

mod discard;
mod fault;
mod file;
mod kafka;
mod mqtt;
mod outbox;
mod position;
mod print;
mod rows;
mod sequence;
mod setting;
#[cfg(test)]
mod testing;
mod values;

pub use discard::DiscardSink;
use fault::format_fault;
pub use file::{FileSink, FileSource};
pub use kafka::{KafkaSink, KafkaSinkSettings, KafkaSource, KafkaSourceSettings, Start};
pub use mqtt::{MqttSink, MqttSinkSettings, MqttSource, MqttSourceSettings};
pub use outbox::{MessageShape, Topic};
pub use print::PrintSink;
pub use rows::{Metadata, RowShape};
pub use sequence::SequenceSource;
pub use setting::SettingError;
pub use values::ValuesSource;
