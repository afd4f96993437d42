//! The systems that a job relies on, each with no more than the promises that the real one makes.

mod broker;
mod kafka;
mod request;
mod storage;

pub use self::broker::{Broker, Subscriber};
pub use self::kafka::{Committed, Kafka, Producer, Transaction};
pub use self::request::Caller;
pub use self::storage::{Object, Storage};
