//! Which version of the job is to run: the newest that works.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_dataflow::Plan;
use millrace_state::Definition;

use super::backoff::{Backoff, Failure};

/// Each try at an edit may interrupt the version that works.
const EDIT_BACKOFF: Backoff =
    Backoff { first: Duration::from_secs(5), longest: Duration::from_secs(300) };

/// A definition and its plan.
#[derive(Clone)]
pub struct Job {
    pub definition: Definition,
    pub plan: Arc<Plan>,
}

impl Job {
    /// Whether both give the same tasks. An edit that concerns only pods leaves them as they are.
    pub fn is_like(&self, other: &Self) -> bool {
        let (own, other) = (&self.definition, &other.definition);
        own.instance == other.instance && own.spec == other.spec
    }
}

#[derive(Default)]
pub struct Versions {
    /// The newest that was taken.
    newest: Option<Job>,
    /// The last that took a checkpoint, for as long as the job could go back to it.
    proven: Option<Job>,
    /// Why the newest has not replaced it.
    setback: Option<Failure>,
}

impl Versions {
    pub fn newest(&self) -> Option<&Job> {
        self.newest.as_ref()
    }

    pub fn proven(&self) -> Option<&Job> {
        self.proven.as_ref()
    }

    pub fn setback(&self) -> Option<&Failure> {
        self.setback.as_ref()
    }

    /// The version to run now.
    pub fn due(&self, now: Instant) -> Option<&Job> {
        match &self.setback {
            Some(setback) if !setback.is_over(now) => self.proven.as_ref(),
            _ => self.newest.as_ref(),
        }
    }

    /// Whether a version other than `job` could run if `job` does not.
    pub fn has_fallback(&self, job: &Job) -> bool {
        self.proven.as_ref().is_some_and(|proven| {
            proven.definition.instance == job.definition.instance && !proven.is_like(job)
        })
    }

    /// Makes `job` the newest, and says whether it is new.
    pub fn take(&mut self, job: Job) -> bool {
        let is_new = self.newest.as_ref().is_none_or(|old| old.definition != job.definition);
        if is_new {
            if let Some(proven) = self.proven.as_mut().filter(|proven| proven.is_like(&job)) {
                proven.clone_from(&job);
            }
            (self.newest, self.setback) = (Some(job), None);
        }
        is_new
    }

    /// Notes that `job` has taken a checkpoint.
    pub fn prove(&mut self, job: &Job) {
        self.setback.take_if(|_| self.newest.as_ref().is_some_and(|newest| newest.is_like(job)));
        self.proven = Some(job.clone());
    }

    /// Notes that there is no going back.
    pub fn forget_proven(&mut self) {
        (self.proven, self.setback) = (None, None);
    }

    /// Notes that `job` does not work, and says whether the version before it is to run instead.
    pub fn set_back(&mut self, job: &Job, message: &str, is_fatal: bool, now: Instant) -> bool {
        let is_newest = self.newest.as_ref().is_some_and(|newest| newest.is_like(job));
        is_newest
            && match is_fatal {
                true => self.give_up(message),
                false => {
                    self.go_back(EDIT_BACKOFF.after(self.setback.as_ref(), message.to_owned(), now))
                }
            }
    }

    /// Like [`Self::set_back`], for the newest version and for good.
    pub fn give_up(&mut self, message: &str) -> bool {
        self.go_back(Failure::lasting(message.to_owned()))
    }

    fn go_back(&mut self, failure: Failure) -> bool {
        let can = self.newest.as_ref().is_some_and(|newest| self.has_fallback(newest));
        self.setback = can.then_some(failure);
        can
    }
}
