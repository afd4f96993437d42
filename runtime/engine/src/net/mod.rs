//! The coordinator and the workers as processes of their own, joined by Arrow Flight.
//!
//! | Call | Served by | Carries |
//! |---|---|---|
//! | `DoAction("submit")` | coordinator | an order, and a report back |
//! | `DoAction("ping")` | coordinator | whether it leads, for one that stands by |
//! | `DoExchange` | coordinator | one worker's reports and commands |
//! | `DoAction("call")` | coordinator | a request to the store |
//! | `DoGet` | worker | the messages of one queue |

mod client;
mod coordinator_pod;
mod direct;
mod frames;
mod peers;
mod probes;
mod role;
mod server;
mod succession;
#[cfg(test)]
mod tests;
mod token;
mod transport;
mod worker_pod;

pub use client::Client;
pub use coordinator_pod::{CoordinatorSettings, run_coordinator};
pub use peers::Peers;
pub use token::Token;
pub use worker_pod::{WorkerSettings, run_worker};

/// The port on which a job's pods serve Arrow Flight.
pub const PORT: u16 = 7400;

/// The port on which a job's pods answer `GET /live` and `GET /ready`.
pub const PROBE_PORT: u16 = 7401;
