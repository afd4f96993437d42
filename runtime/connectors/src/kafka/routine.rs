//! Work that is repeated beside a reader.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use millrace_dataflow::Result;

/// A thread that ends soon after this is dropped. Nobody waits for it, as it may be in a call.
pub(super) struct Routine {
    _running: Sender<Infallible>,
}

impl Routine {
    /// Starts `work` at once, and then every `period`, or as often as it gets done.
    pub fn start(
        name: &str,
        period: Duration,
        mut work: impl FnMut() + Send + 'static,
    ) -> Result<Self> {
        let (_running, stop) = mpsc::channel();
        thread::Builder::new().name(name.to_owned()).spawn(move || {
            loop {
                let started = Instant::now();
                work();
                let rest = period.saturating_sub(started.elapsed());
                if stop.recv_timeout(rest) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        })?;
        Ok(Self { _running })
    }
}
