//! When to try again what has failed.

use std::time::{Duration, Instant};

/// A failure, and when it is worth another try.
#[derive(Clone)]
pub struct Failure {
    pub message: String,
    /// The wait, and its end. Absent if it would only happen again.
    retry: Option<(Duration, Instant)>,
}

/// Waits that double.
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// A failure that may pass. `before` is the last, if nothing has worked since.
    pub fn after(&self, before: Option<&Failure>, message: String, now: Instant) -> Failure {
        let waited = before.and_then(|before| before.retry);
        let wait = waited.map_or(self.first, |(wait, _)| (wait * 2).min(self.longest));
        Failure { message, retry: Some((wait, now + wait)) }
    }
}

impl Failure {
    pub fn lasting(message: String) -> Self {
        Self { message, retry: None }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry.map(|(_, at)| at)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        self.retry_at().is_some_and(|at| now >= at)
    }
}
