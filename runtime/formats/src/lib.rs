//! Bytes to Arrow batches and back.

mod records;

pub use records::{Records, RecordsBuilder};
