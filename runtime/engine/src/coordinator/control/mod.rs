//! The coordinator's decisions: events in, effects out, and no I/O or clock of its own.

mod admission;
mod assigning;
mod reporting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_dataflow::{Epoch, Identity, NodeId, Plan};
use millrace_state::{DeadLetters, Definition, Manifest};

pub use self::admission::Candidate;
use super::backoff::{Backoff, Failure};
use super::roster::{Roster, hosts};
use super::run::Run;
use super::shutdown::{Shutdown, Workers};
use super::switch::Switch;
use super::versions::Versions;
use crate::protocol::{Command, News, Placement, Registration, Report, WorkerId};

/// The size at which dead letters pause the job, rather than fill its volume.
const MAX_DEAD_LETTER_BYTES: u64 = 256 << 20;

const RECOVERY_BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };

/// How often it looks at the clock while it waits for something, and while it does not.
const POLL_WAITING: Duration = Duration::from_millis(100);
const POLL_SETTLED: Duration = Duration::from_secs(1);

pub enum Event {
    Submitted(Box<Candidate>),
    /// An order has come, which wants the job suspended or not.
    Ordered {
        suspend: bool,
    },
    SavepointAsked(String),
    /// The outcome of [`Effect::Restore`].
    Restored(Result<Box<Manifest>, String>),
    Joined(WorkerId, Registration),
    Left(WorkerId),
    Heard(WorkerId, Report),
    PartitionsAgreed {
        epoch: Epoch,
        source: NodeId,
        count: usize,
    },
    DeadLettersCounted(DeadLetters),
    ShutdownAsked(Workers),
}

/// To be carried out in order: what follows a [`Effect::Store`] relies on it.
pub enum Effect {
    /// Commit this manifest, and release its dead letters.
    Store(Manifest),
    /// Commit this manifest, which differs from the last in that its tasks may not be adopted.
    Disown(Manifest),
    /// Remove the data that this manifest, the last, does not need.
    Collect(Manifest),
    /// Keep this manifest, the last, as a savepoint of this name.
    Savepoint(String, Manifest),
    /// Commit this manifest with the state of the savepoint that it names, and say how that went.
    Restore(Manifest),
    /// Remove the dead letters of an earlier incarnation.
    ForgetDeadLetters,
    /// Refuse every other epoch, and journal the sources of this plan.
    Begin(Epoch, Identity, Arc<Plan>),
    Tell(BTreeSet<WorkerId>, Command),
    Exit,
}

#[derive(Default)]
pub struct Control {
    /// The last that was given out.
    epoch: Epoch,
    /// The job's state, once there is a job. It is stored before anything acts on it.
    manifest: Option<Manifest>,
    /// Why there is no manifest though there should be one. Only a restore gets past that.
    loss: Option<String>,
    versions: Versions,
    /// The last definition that was submitted, if it was refused, and why.
    refusal: Option<(Definition, String)>,
    /// The manifest that the newest version's `restoreFrom` is to give.
    restore: Option<Manifest>,
    roster: Roster,
    run: Option<Run>,
    switch: Option<Switch>,
    last_placement: Placement,
    /// Since when the job could have been placed anew, but something was worth waiting for.
    waiting_since: Option<Instant>,
    /// Since when the run has been asked to end at a checkpoint.
    ending_since: Option<Instant>,
    /// What ended the last run, until one has taken a checkpoint.
    trouble: Option<Failure>,
    /// Absent until the first order.
    suspend: Option<bool>,
    /// A savepoint to take, and the checkpoint that it waits for.
    savepoint: Option<(String, u64)>,
    shutdown: Option<Shutdown>,
    dead_letters: DeadLetters,
    notices: Vec<String>,
    effects: Vec<Effect>,
}

impl Control {
    /// The coordinator of `term`, which found a manifest in the store, or none, or damage.
    pub fn new(term: u32, found: Result<Option<Manifest>, String>) -> Self {
        let (epoch, loss) = (Epoch { term, assignment: 0 }, found.as_ref().err().cloned());
        Self { epoch, loss, manifest: found.unwrap_or_default(), ..Self::default() }
    }

    /// Takes note of an event. [`Self::decide`] draws the consequences.
    pub fn observe(&mut self, event: Event, now: Instant) {
        match event {
            Event::Submitted(candidate) => self.admit(*candidate),
            Event::Ordered { suspend } => self.suspend = Some(suspend),
            Event::SavepointAsked(name) => self.ask_for_savepoint(name),
            Event::Restored(outcome) => self.finish_restore(outcome),
            Event::Joined(worker, registration) => self.roster.join(worker, registration),
            Event::Left(worker) => {
                let was_host = self.hosts().contains(&worker);
                if let Some(lost) = self.roster.leave(worker).filter(|_| was_host) {
                    self.recover(format!("the worker {} was lost", lost.name), now);
                }
            }
            Event::Heard(worker, Report::Draining) => self.roster.drain(worker),
            Event::Heard(worker, Report::Prepared(epoch, outcome)) => {
                self.hear_prepared(worker, epoch, outcome, now);
            }
            Event::Heard(_, Report::Running(epoch, news)) => self.hear(epoch, news, now),
            Event::PartitionsAgreed { epoch, source, count } => {
                if let Some(run) = self.run.as_mut().filter(|run| run.epoch == epoch) {
                    run.partitions.insert(source, count);
                }
            }
            Event::DeadLettersCounted(dead_letters) => self.dead_letters = dead_letters,
            Event::ShutdownAsked(workers) => self.shutdown = Some(Shutdown { workers, asked: now }),
        }
    }

    /// What to do, given all that has been observed.
    pub fn decide(&mut self, now: Instant) -> Vec<Effect> {
        self.assign(now);
        self.take_savepoint_if_due();
        self.dismiss_drained();
        if self.shutdown.is_some() && self.run.is_none() {
            self.effects.push(Effect::Exit);
        }
        std::mem::take(&mut self.effects)
    }

    /// When to decide again if nothing happens.
    pub fn deadline(&self, now: Instant) -> Instant {
        let retry_at = self.trouble.as_ref().and_then(Failure::retry_at);
        let is_waiting = self.waiting_since.is_some()
            || (self.run.is_none() && self.may_start(now))
            || self.shutdown.is_some()
            || retry_at.is_some_and(|at| at > now);
        let poll = now + if is_waiting { POLL_WAITING } else { POLL_SETTLED };
        self.run.as_ref().and_then(Run::deadline).map_or(poll, |due| due.min(poll))
    }

    fn hear(&mut self, epoch: Epoch, news: News, now: Instant) {
        let Some(run) = self.run.as_mut().filter(|run| run.epoch == epoch) else { return };
        match news {
            News::Task(task, report) => run.hear(task, report, &mut self.effects),
            News::Remark(from, remark) => {
                let notice = run.remarks.hear(from, remark);
                let is_set_back = |why: String| self.versions.set_back(&run.job, &why, false, now);
                if run.remarks.hindrance().is_some_and(is_set_back) {
                    self.stop();
                }
                notice.into_iter().for_each(|notice| self.notify(notice));
            }
            News::Failed { is_fatal, message } => {
                let job = run.job.clone();
                // What an edit fails on may be output that the version before it has yet to release.
                let is_hopeless = is_fatal && self.unreleased_sink().is_none();
                if self.versions.set_back(&job, &message, is_hopeless, now) {
                    return self.stop();
                }
                if is_fatal {
                    self.versions.forget_proven();
                }
                if is_fatal && self.versions.newest().is_some_and(|newest| newest.is_like(&job)) {
                    self.stop();
                    self.trouble = Some(Failure::lasting(message));
                } else {
                    self.recover(message, now);
                }
            }
        }
    }

    fn stop(&mut self) {
        self.effects.extend(self.run.take().map(|run| run.tell_all(Command::Stop)));
    }

    /// Goes back to the last checkpoint, waiting longer each time that this does not help.
    fn recover(&mut self, message: String, now: Instant) {
        self.stop();
        // The fault may be a full volume, on which each try would leave more behind.
        if self.trouble.is_some() {
            self.effects.extend(self.manifest.clone().map(Effect::Collect));
        }
        self.trouble = Some(RECOVERY_BACKOFF.after(self.trouble.as_ref(), message, now));
    }

    fn ask_for_savepoint(&mut self, name: String) {
        let is_asked = self.savepoint.as_ref().is_some_and(|(asked, _)| *asked == name);
        if !is_asked {
            let running = self.run.as_ref().zip(self.manifest.as_ref());
            let checkpoint = running.map_or(1, |(run, manifest)| run.coming_checkpoint(manifest));
            self.run.iter_mut().for_each(Run::hurry);
            self.savepoint = Some((name, checkpoint));
        }
    }

    /// A job that takes no checkpoints is saved as it last was, but never with output staged: a
    /// restore before its release would lose it.
    fn take_savepoint_if_due(&mut self) {
        let can_be_saved = |it: &&Manifest| it.checkpoint > 0 && self.unreleased_sink().is_none();
        let Some(manifest) = self.manifest.as_ref().filter(can_be_saved) else { return };
        let is_moving = self.run.as_ref().is_some_and(|run| run.remarks.hindrance().is_none());
        let due =
            self.savepoint.take_if(|(_, awaited)| !is_moving || manifest.checkpoint >= *awaited);
        self.effects.extend(due.map(|(name, _)| Effect::Savepoint(name, manifest.clone())));
    }

    fn unreleased_sink(&self) -> Option<&String> {
        self.manifest.as_ref()?.snapshot.unreleased_sink()
    }

    fn dismiss_drained(&mut self) {
        let mut busy = self.hosts();
        busy.extend(self.roster.orphans().map(|(worker, _)| worker));
        for worker in self.roster.draining().into_iter().filter(|worker| !busy.contains(worker)) {
            self.roster.leave(worker);
            self.effects.push(Effect::Tell([worker].into(), Command::Dismiss));
        }
    }

    /// The workers that run something.
    fn hosts(&self) -> BTreeSet<WorkerId> {
        self.run.as_ref().map(|run| hosts(&run.placement)).unwrap_or_default()
    }

    fn is_losing_a_host(&self) -> bool {
        let hosts = self.hosts();
        self.roster.draining().iter().any(|worker| hosts.contains(worker))
    }

    fn is_completed(&self) -> bool {
        let is_restoring = self.restore.is_some() && self.versions.setback().is_none();
        !is_restoring && self.manifest.as_ref().is_some_and(|manifest| manifest.completed)
    }

    fn must_pause(&self) -> bool {
        self.dead_letters.bytes >= MAX_DEAD_LETTER_BYTES
    }
}
