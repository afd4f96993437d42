//! The sink `http`.

mod answer;
mod body;
mod poster;
mod sink;
#[cfg(test)]
mod tests;

pub use self::sink::{HttpSink, HttpSinkSettings};

/// The header by which a server can tell a request that it has had before.
const IDEMPOTENCY_KEY: &str = "idempotency-key";
