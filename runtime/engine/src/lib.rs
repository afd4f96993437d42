//! Runs a [`Plan`](millrace_dataflow::Plan): one coordinator, and the workers that dial it.
//!
//! ```text
//!                      ┌─────────────┐
//!   Client ─ submit ─▶ │ coordinator │ ── store: manifests, state, journal
//!                      └─────────────┘
//!        assignments, barriers │ ▲ snapshots, faults
//!                              ▼ │
//!               worker ══ rows, watermarks, barriers ══▶ worker
//! ```
//!
//! A start, a rescale, an edit, a drained node and a crash are all the same to it: the old
//! assignment ends at a checkpoint, and a new one, with a higher epoch, starts from there.
//!
//! [`run_locally`] joins the parts by queues; [`run_coordinator`] and [`run_worker`] join the same
//! parts by Arrow Flight.

mod coordinator;
mod exchange;
mod job;
mod local;
mod net;
mod protocol;
#[cfg(test)]
mod simulation;
mod stages;
mod upstream;
mod worker;

pub use job::{Activity, Counts, Definition, JobReport, Order};
pub use local::{LocalRun, run_locally};
pub use net::{Client, CoordinatorSettings, PORT, PROBE_PORT, Token, WorkerSettings};
pub use net::{run_coordinator, run_worker};
