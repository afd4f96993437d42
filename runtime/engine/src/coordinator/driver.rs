//! Feeds [`Control`] its events, and carries its effects out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_dataflow::Planner;
use millrace_state::{DeadLetters, Definition, Manifest, StoreError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::time::{sleep, timeout_at};

use super::Input;
use super::control::{Control, Effect, Event};
use super::services::StoreServices;
use crate::protocol::{Command, WorkerId};
use crate::{Activity, JobReport};

const STORE_RETRY: Duration = Duration::from_secs(1);

/// How often dead letters are counted again, as a user may have cleared them.
const RECOUNT_EVERY: Duration = Duration::from_secs(5);

pub struct Driver {
    control: Control,
    planner: Planner,
    services: Arc<StoreServices>,
    inputs: UnboundedReceiver<Input>,
    reports: watch::Sender<JobReport>,
    workers: HashMap<WorkerId, UnboundedSender<Command>>,
    /// The last definition that was taken. The controller submits the same one again and again.
    taken: Option<Definition>,
    dead_letters: DeadLetters,
    next_recount: Instant,
}

impl Driver {
    /// Picks the job up where the store has it, if it has one.
    pub(super) async fn resume(
        planner: Planner,
        services: Arc<StoreServices>,
        inputs: UnboundedReceiver<Input>,
        reports: watch::Sender<JobReport>,
    ) -> Result<Self, StoreError> {
        let manifest = services.tenure.load().await?;
        if let Some(manifest) = &manifest {
            services.tenure.release_dead_letters(manifest).await?;
            if !manifest.completed && manifest.checkpoint > 0 {
                tracing::info!("resuming from checkpoint {}", manifest.checkpoint);
            }
        }
        let stored = manifest.as_ref().map(|manifest| manifest.definition.clone());
        let mut driver = Self {
            control: Control::new(services.tenure.term(), manifest),
            planner,
            services,
            inputs,
            reports,
            workers: HashMap::new(),
            taken: None,
            dead_letters: DeadLetters::default(),
            next_recount: Instant::now(),
        };
        driver.recount_dead_letters().await?;
        if let Some(definition) = stored {
            driver.submit(definition);
        }
        Ok(driver)
    }

    /// Runs until it is shut down or fenced, and gives the last report.
    pub async fn run(mut self) -> Result<JobReport, StoreError> {
        loop {
            let deadline = self.control.deadline(Instant::now());
            let mut next = timeout_at(deadline.into(), self.inputs.recv()).await.ok().flatten();
            let mut waiting = Vec::new();
            while let Some(input) = next {
                waiting.extend(self.observe(input));
                next = self.inputs.try_recv().ok();
            }
            for effect in self.control.decide(Instant::now()) {
                self.apply_patiently(&effect).await?;
                if let Effect::Exit = effect {
                    return Ok(self.publish());
                }
            }
            if self.dead_letters.rows > 0 && Instant::now() >= self.next_recount {
                self.recount_dead_letters().await?;
            }
            self.publish();
            drop(waiting);
        }
    }

    /// Gives back whoever waits for the report that follows this input.
    fn observe(&mut self, input: Input) -> Option<tokio::sync::oneshot::Sender<()>> {
        let event = match input {
            Input::Submit(definition, waiting) => {
                self.submit(definition);
                return Some(waiting);
            }
            Input::Join(worker, registration, commands) => {
                tracing::debug!(
                    "worker {} joined region {}",
                    registration.name,
                    registration.region
                );
                let _ = commands.send(Command::Welcome(worker));
                self.workers.insert(worker, commands);
                Event::Joined(worker, registration)
            }
            Input::Event(event) => event,
        };
        if let Event::Left(worker) = &event {
            self.workers.remove(worker);
        }
        self.control.observe(event, Instant::now());
        None
    }

    fn submit(&mut self, definition: Definition) {
        let is_known = self.taken.as_ref().is_some_and(|taken| {
            taken.instance == definition.instance && taken.generation >= definition.generation
        });
        if !is_known {
            let plan = (self.planner)(&definition.spec).map(Arc::new);
            let incarnation = uuid::Uuid::new_v4().simple().to_string()[20..].to_owned();
            let event = Event::Submitted { definition: definition.clone(), plan, incarnation };
            self.control.observe(event, Instant::now());
            self.taken = self.control.report().refusal.is_none().then_some(definition);
        }
    }

    /// Nothing may overtake an effect, so a failing store is waited for.
    async fn apply_patiently(&mut self, effect: &Effect) -> Result<(), StoreError> {
        loop {
            match self.apply(effect).await {
                Err(passing) if passing.may_pass() => {
                    let activity = Activity::Recovering(passing.to_string());
                    let report = self.reports.borrow().clone();
                    self.announce(&JobReport { activity, ..report });
                    sleep(STORE_RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn apply(&mut self, effect: &Effect) -> Result<(), StoreError> {
        let services = self.services.clone();
        match effect {
            Effect::Store(manifest) => self.store(manifest).await?,
            Effect::ForgetDeadLetters => {
                services.tenure.forget_dead_letters().await?;
                self.recount_dead_letters().await?;
            }
            Effect::Begin(epoch, job, plan) => {
                tracing::debug!("starting assignment {epoch}");
                services.begin(*epoch);
                services.intakes.follow(plan, job, &services.tenure).await?;
                self.recount_dead_letters().await?;
            }
            Effect::Tell(workers, command) => {
                for commands in workers.iter().filter_map(|worker| self.workers.get(worker)) {
                    // A worker that is gone is reported as an event of its own.
                    let _ = commands.send(command.clone());
                }
            }
            Effect::Exit => services.intakes.stop(),
        }
        Ok(())
    }

    async fn store(&mut self, manifest: &Manifest) -> Result<(), StoreError> {
        self.services.tenure.commit(manifest).await?;
        self.services.intakes.truncate(manifest).await?;
        let released = self.services.tenure.release_dead_letters(manifest).await?;
        self.set_dead_letters([self.dead_letters, released].into_iter().sum());
        Ok(())
    }

    async fn recount_dead_letters(&mut self) -> Result<(), StoreError> {
        self.next_recount = Instant::now() + RECOUNT_EVERY;
        self.set_dead_letters(self.services.tenure.store().count_dead_letters().await?);
        Ok(())
    }

    fn set_dead_letters(&mut self, dead_letters: DeadLetters) {
        self.dead_letters = dead_letters;
        self.control.observe(Event::DeadLettersCounted(dead_letters), Instant::now());
    }

    fn publish(&self) -> JobReport {
        let mut report = self.control.report();
        report.notices.extend(self.services.intakes.notices());
        if report.activity == Activity::Running {
            report.activity = self.services.intakes.hindrance().unwrap_or(Activity::Running);
        }
        self.announce(&report);
        report
    }

    fn announce(&self, report: &JobReport) {
        let before = self.reports.send_replace(report.clone());
        for notice in report.notices.iter().filter(|notice| !before.notices.contains(notice)) {
            tracing::info!("{notice}");
        }
        match &report.activity {
            unchanged if *unchanged == before.activity => {}
            Activity::Running => tracing::info!("running"),
            Activity::Recovering(cause) => tracing::warn!("{cause}; trying again"),
            Activity::Paused(cause) => tracing::warn!("paused: {cause}"),
            Activity::Failed(cause) => tracing::error!("{cause}"),
            Activity::Starting | Activity::Suspended | Activity::Completed => {}
        }
    }
}
