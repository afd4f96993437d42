//! The coordinator's decisions: events in, effects out, and no I/O or clock of its own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_dataflow::{Epoch, Identity, NodeId, Plan};
use millrace_state::{DeadLetters, Definition, Manifest};

use super::compatibility;
use super::roster::{Placement, Roster, hosts, is_full_width};
use super::run::{Run, Wish};
use crate::protocol::{Assignment, Command, Registration, Report, WorkerId};
use crate::{Activity, JobReport};

/// The size at which dead letters pause the job, rather than fill its volume.
const MAX_DEAD_LETTER_BYTES: u64 = 256 << 20;

/// How long a new coordinator waits for all workers before it starts with some.
const START_PATIENCE: Duration = Duration::from_secs(2);

/// How long a running job waits for all workers before it switches to a placement with fewer.
const SWITCH_PATIENCE: Duration = Duration::from_secs(15);

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// A definition and its plan.
#[derive(Clone)]
pub struct Job {
    pub definition: Definition,
    pub plan: Arc<Plan>,
}

pub enum Event {
    /// A definition, its plan, and the incarnation to take if the job starts from nothing.
    Submitted {
        definition: Definition,
        plan: Result<Arc<Plan>, String>,
        incarnation: String,
    },
    Joined(WorkerId, Registration),
    Left(WorkerId),
    Heard(WorkerId, Report),
    PartitionsAgreed {
        epoch: Epoch,
        source: NodeId,
        count: usize,
    },
    DeadLettersCounted(DeadLetters),
    ShutdownAsked,
}

/// To be carried out in order: what follows a [`Effect::Store`] relies on it.
pub enum Effect {
    /// Commit this manifest, and release its dead letters.
    Store(Manifest),
    /// Remove the dead letters of an earlier incarnation.
    ForgetDeadLetters,
    /// Refuse every other epoch, and journal the sources of this plan.
    Begin(Epoch, Identity, Arc<Plan>),
    Tell(BTreeSet<WorkerId>, Command),
    Exit,
}

enum Trouble {
    Passing { message: String, retry_at: Instant, backoff: Duration },
    Fatal(String),
}

#[derive(Default)]
pub struct Control {
    epoch: Epoch,
    /// The job's state, once there is a job. It is stored before anything acts on it.
    manifest: Option<Manifest>,
    /// The newest definition that was taken.
    job: Option<Job>,
    refusal: Option<String>,
    /// What the last assignment left behind.
    losses: Vec<String>,
    roster: Roster,
    run: Option<Run>,
    last_placement: Placement,
    /// Since when the job could have been placed anew, but not at its full width.
    short_since: Option<Instant>,
    trouble: Option<Trouble>,
    dead_letters: DeadLetters,
    is_shutting_down: bool,
    effects: Vec<Effect>,
}

impl Control {
    /// The coordinator of `term`, which found `manifest` in the store.
    pub fn new(term: u32, manifest: Option<Manifest>) -> Self {
        Self { epoch: Epoch { term, assignment: 0 }, manifest, ..Self::default() }
    }

    /// Takes note of an event. [`Self::decide`] draws the consequences.
    pub fn observe(&mut self, event: Event, now: Instant) {
        match event {
            Event::Submitted { definition, plan, incarnation } => {
                self.refusal =
                    plan.and_then(|plan| self.take(Job { definition, plan }, incarnation)).err();
            }
            Event::Joined(worker, registration) => self.roster.join(worker, registration),
            Event::Left(worker) => {
                let was_host =
                    self.run.as_ref().is_some_and(|r| hosts(&r.placement).contains(&worker));
                if let Some(Registration { name, .. }) =
                    self.roster.leave(worker).filter(|_| was_host)
                {
                    self.recover(format!("the worker {name} was lost"), now);
                }
            }
            Event::Heard(worker, Report::Draining) => self.roster.drain(worker),
            Event::Heard(_, Report::Task(epoch, task, report)) => {
                if let Some(run) = self.run.as_mut().filter(|run| run.epoch == epoch) {
                    run.hear(task, report, &mut self.effects);
                }
            }
            Event::Heard(_, Report::Failed { epoch, is_fatal, message }) => {
                match self.run.as_ref().filter(|run| run.epoch == epoch) {
                    Some(run) if is_fatal && self.is_current(run) => {
                        self.stop();
                        self.trouble = Some(Trouble::Fatal(message));
                    }
                    Some(_) => self.recover(message, now),
                    None => {}
                }
            }
            Event::Heard(_, Report::Remark(epoch, from, remark)) => {
                if let Some(run) = self.run.as_mut().filter(|run| run.epoch == epoch) {
                    run.remarks.hear(from, remark);
                }
            }
            Event::PartitionsAgreed { epoch, source, count } => {
                if let Some(run) = self.run.as_mut().filter(|run| run.epoch == epoch) {
                    run.partitions.insert(source, count);
                }
            }
            Event::DeadLettersCounted(dead_letters) => self.dead_letters = dead_letters,
            Event::ShutdownAsked => self.is_shutting_down = true,
        }
    }

    /// What to do, given all that has been observed.
    pub fn decide(&mut self, now: Instant) -> Vec<Effect> {
        self.advance_run(now);
        if self.run.is_none()
            && self.may_start(now)
            && let Some(placement) = self.better_placement(now)
        {
            self.start(placement, now);
            self.advance_run(now);
        }
        // An assignment that has not yet taken a checkpoint may never, and has nothing to lose.
        if self.is_shutting_down && self.run.as_ref().is_some_and(|run| !run.is_proven) {
            self.stop();
        }
        self.dismiss_drained();
        if self.is_shutting_down && self.run.is_none() {
            self.effects.push(Effect::Exit);
        }
        std::mem::take(&mut self.effects)
    }

    /// When to decide again if nothing happens.
    pub fn deadline(&self, now: Instant) -> Instant {
        let is_waiting = self.short_since.is_some() || self.retry_at().is_some_and(|at| at > now);
        let poll = now + if is_waiting { FIRST_BACKOFF } else { Duration::from_secs(1) };
        self.run.as_ref().and_then(Run::deadline).map_or(poll, |due| due.min(poll))
    }

    pub fn report(&self) -> JobReport {
        let is_completed = self.manifest.as_ref().is_some_and(|manifest| manifest.completed);
        let proven = self.run.as_ref().filter(|run| run.is_proven);
        let activity = match &self.trouble {
            _ if is_completed => Activity::Completed,
            Some(Trouble::Fatal(message)) => Activity::Failed(message.clone()),
            Some(Trouble::Passing { message, .. }) => Activity::Recovering(message.clone()),
            None if self.must_pause() => Activity::Paused(format!(
                "dead letters have reached {} MiB; save and clear them with `millrace rejected --clear`",
                MAX_DEAD_LETTER_BYTES >> 20
            )),
            None if let Some(cause) = self.run.as_ref().and_then(|run| run.remarks.hindrance()) => {
                Activity::Recovering(cause)
            }
            None if proven.is_some() => Activity::Running,
            None => Activity::Starting,
        };
        let running = if is_completed { self.job.as_ref() } else { proven.map(|run| &run.job) };
        let is_this_instance = |job: &&Job| {
            self.job.as_ref().is_some_and(|new| new.definition.instance == job.definition.instance)
        };
        let staying = self.roster.staying().into_iter();
        let steps = self.manifest.iter().flat_map(|manifest| &manifest.snapshot.steps);
        JobReport {
            activity,
            generation: running.filter(is_this_instance).map(|job| job.definition.generation),
            full_width: proven
                .is_some_and(|run| is_full_width(&run.placement) && !self.is_losing_a_host(run)),
            refusal: self.refusal.clone(),
            workers: staying.map(|(region, workers)| (region.to_owned(), workers.len())).collect(),
            counts: steps.map(|(name, step)| (name.clone(), step.counts)).collect(),
            dead_letters: self.dead_letters.rows,
            notices: self
                .run
                .iter()
                .flat_map(Run::notices)
                .chain(self.run.iter().flat_map(|run| run.remarks.notices.clone()))
                .chain(self.losses.clone())
                .collect(),
            ..JobReport::default()
        }
    }

    /// Makes `job` the one to run, or says why it cannot be.
    fn take(&mut self, job: Job, incarnation: String) -> Result<(), String> {
        let definition = &job.definition;
        let continues =
            |old: &&Manifest| !old.completed || old.definition.instance == definition.instance;
        match self.manifest.as_ref().filter(continues) {
            Some(manifest) if manifest.identity.job != definition.job => {
                return Err(format!(
                    "the checkpoints here belong to the unfinished job `{}`",
                    manifest.identity.job
                ));
            }
            Some(manifest) if manifest.completed => {}
            Some(manifest) => {
                compatibility::check(&job.plan, &manifest.snapshot, self.run.is_some())?;
            }
            None => {
                self.effects.push(Effect::ForgetDeadLetters);
                let identity = Identity { job: definition.job.clone(), incarnation };
                self.manifest = Some(Manifest::blank(identity, definition.clone()));
            }
        }
        if self.job.as_ref().is_none_or(|old| old.definition != *definition) {
            (self.job, self.trouble) = (Some(job), None);
        }
        Ok(())
    }

    fn advance_run(&mut self, now: Instant) {
        let Some(run) = &self.run else { return };
        let is_proven = run.is_proven;
        let must_switch = self.better_placement(now).is_some();
        // It may be stuck on the very setting that the new definition mends.
        if must_switch && !is_proven {
            return self.stop();
        }
        let wish = if must_switch || self.is_shutting_down {
            Wish::HandOver
        } else if self.must_pause() {
            Wish::Pause
        } else {
            Wish::Read
        };
        let (Some(run), Some(manifest)) = (&mut self.run, &mut self.manifest) else { return };
        let ending = run.advance(manifest, wish, now, &mut self.effects);
        if run.is_proven {
            self.trouble = None;
        }
        if ending.is_some() {
            self.stop();
        }
    }

    /// The placement to switch to now, if there is one.
    fn better_placement(&mut self, now: Instant) -> Option<Placement> {
        let job = self.job.as_ref()?;
        let is_news = |placement: &Placement| {
            self.run.as_ref().is_none_or(|run| {
                run.placement != *placement || run.remarks.is_repartitioned || !self.is_current(run)
            })
        };
        let Some(placement) = self.roster.place(&job.plan, &self.last_placement).filter(is_news)
        else {
            self.short_since = None;
            return None;
        };
        let patience = match &self.run {
            _ if is_full_width(&placement) => Duration::ZERO,
            None if self.epoch.assignment == 0 => START_PATIENCE,
            Some(run) if !self.is_losing_a_host(run) => SWITCH_PATIENCE,
            _ => Duration::ZERO,
        };
        (now >= *self.short_since.get_or_insert(now) + patience).then_some(placement)
    }

    fn may_start(&self, now: Instant) -> bool {
        let is_over = self.manifest.as_ref().is_some_and(|manifest| manifest.completed)
            || matches!(self.trouble, Some(Trouble::Fatal(_)));
        !is_over && !self.is_shutting_down && self.retry_at().is_none_or(|at| now >= at)
    }

    fn start(&mut self, placement: Placement, now: Instant) {
        let (Some(job), Some(manifest)) = (&self.job, &mut self.manifest) else { return };
        // The job may have gone on since the definition was taken.
        if let Err(reason) = compatibility::check(&job.plan, &manifest.snapshot, false) {
            self.trouble = Some(Trouble::Fatal(reason));
            return;
        }
        manifest.definition = job.definition.clone();
        let carried = compatibility::carry_over(&job.plan, &manifest.snapshot);
        self.losses = compatibility::losses(&manifest.snapshot, &carried);
        manifest.snapshot = carried;
        self.epoch.assignment += 1;
        let assignment = Assignment {
            epoch: self.epoch,
            identity: manifest.identity.clone(),
            spec: job.definition.spec.clone(),
            regions: placement.clone(),
            checkpoint: manifest.checkpoint,
            snapshot: manifest.snapshot.clone(),
        };
        let run = Run::new(self.epoch, job.clone(), placement.clone(), now);
        self.effects.extend([
            Effect::Store(manifest.clone()),
            Effect::Begin(self.epoch, manifest.identity.clone(), job.plan.clone()),
            run.tell_all(Command::Assign(Arc::new(assignment))),
        ]);
        (self.run, self.last_placement, self.short_since) = (Some(run), placement, None);
    }

    fn stop(&mut self) {
        self.effects.extend(self.run.take().map(|run| run.tell_all(Command::Stop)));
    }

    /// Goes back to the last checkpoint, waiting longer each time that this does not help.
    fn recover(&mut self, message: String, now: Instant) {
        self.stop();
        let backoff = match &self.trouble {
            Some(Trouble::Passing { backoff, .. }) => (*backoff * 2).min(LONGEST_BACKOFF),
            _ => FIRST_BACKOFF,
        };
        self.trouble = Some(Trouble::Passing { message, retry_at: now + backoff, backoff });
    }

    fn dismiss_drained(&mut self) {
        let busy = self.run.as_ref().map(|run| hosts(&run.placement)).unwrap_or_default();
        for worker in self.roster.draining().into_iter().filter(|worker| !busy.contains(worker)) {
            self.roster.leave(worker);
            self.effects.push(Effect::Tell([worker].into(), Command::Dismiss));
        }
    }

    fn is_current(&self, run: &Run) -> bool {
        self.job.as_ref().is_some_and(|job| job.definition == run.job.definition)
    }

    fn is_losing_a_host(&self, run: &Run) -> bool {
        let hosts = hosts(&run.placement);
        self.roster.draining().iter().any(|worker| hosts.contains(worker))
    }

    fn must_pause(&self) -> bool {
        self.dead_letters.bytes >= MAX_DEAD_LETTER_BYTES
    }

    fn retry_at(&self) -> Option<Instant> {
        match self.trouble {
            Some(Trouble::Passing { retry_at, .. }) => Some(retry_at),
            _ => None,
        }
    }
}
