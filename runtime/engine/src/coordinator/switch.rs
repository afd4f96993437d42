//! The way from one assignment to the next, whose workers get ready while the old one runs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use millrace_dataflow::Epoch;

use super::versions::Job;
use crate::protocol::{Placement, WorkerId};

/// Preparing only shortens the pause, and a draining worker does not have long.
const PREPARE_PATIENCE: Duration = Duration::from_secs(8);

/// An assignment that is to come.
pub struct Switch {
    pub epoch: Epoch,
    pub job: Job,
    pub placement: Placement,
    /// Whether it is to another version, which must be seen to work first.
    pub is_edit: bool,
    /// The workers that have yet to answer, once they have been asked to prepare.
    pub unprepared: Option<BTreeSet<WorkerId>>,
    pub since: Instant,
    /// Set when the old assignment hands over, if none of its sources was waiting for a lookup.
    pub has_lookups_loaded: bool,
}

impl Switch {
    pub fn leads_to(&self, job: &Job, placement: &Placement) -> bool {
        self.job.is_like(job) && self.placement == *placement
    }

    pub fn is_ready(&self, now: Instant) -> bool {
        self.unprepared.as_ref().is_some_and(BTreeSet::is_empty)
            || (!self.is_edit && now >= self.since + PREPARE_PATIENCE)
    }
}
