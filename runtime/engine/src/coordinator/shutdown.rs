//! What a coordinator does between being told to stop and stopping.

use std::time::{Duration, Instant};

/// Pods that are deleted together hear of it at about the same moment.
const LINGER: Duration = Duration::from_secs(1);

/// Long enough for the successor of a worker on the same drained node to start.
const SETTLE_PATIENCE: Duration = Duration::from_secs(6);

/// What becomes of the workers when their coordinator stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workers {
    /// They are threads of its process.
    StopToo,
    /// They are pods of their own, which may or may not be going as well.
    MayStay,
}

pub struct Shutdown {
    pub workers: Workers,
    pub asked: Instant,
}

impl Shutdown {
    /// Whether the job goes on as usual for now. `is_settled` says that no handover is under way.
    pub fn lingers(&self, is_settled: bool, now: Instant) -> bool {
        let patience = if is_settled { LINGER } else { SETTLE_PATIENCE };
        self.workers == Workers::MayStay && now < self.asked + patience
    }
}
