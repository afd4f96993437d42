//! Feeds [`Control`] its events, and carries its effects out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::{Epoch, Plan, Planner};
use millrace_state::{DeadLetters, Definition, Manifest, StoreError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::Input;
use super::control::{Candidate, Control, Effect, Event};
use super::savepoints::{self, Savepoints};
use super::services::StoreServices;
use crate::protocol::{Command, WorkerId};
use crate::{Activity, JobReport, Order};

const STORE_RETRY: Duration = Duration::from_secs(1);

/// How often it looks at what others may have changed in the store.
const REVIEW_EVERY: Duration = Duration::from_secs(5);

pub struct Driver {
    control: Control,
    planner: Planner,
    services: Arc<StoreServices>,
    inputs: UnboundedReceiver<Input>,
    reports: watch::Sender<JobReport>,
    workers: BTreeMap<WorkerId, UnboundedSender<Command>>,
    /// The last definition that was taken. The controller submits the same one again and again.
    taken: Option<Definition>,
    /// The stored manifest, if there was no room for its dead letters.
    unfinished: Option<Manifest>,
    /// The last value of `restoreFrom` in a store whose manifest cannot be read.
    restored_before_damage: Option<String>,
    /// The assignment that has begun, until it has committed.
    uncommitted: Option<(Epoch, Arc<Plan>)>,
    dead_letters: DeadLetters,
    savepoints: Savepoints,
    next_review: Instant,
}

impl Driver {
    /// Picks the job up where the store has it, if it has one.
    pub(super) async fn resume(
        planner: Planner,
        services: Arc<StoreServices>,
        inputs: UnboundedReceiver<Input>,
        reports: watch::Sender<JobReport>,
    ) -> Result<Self, StoreError> {
        let tenure = services.tenure.clone();
        let mut unfinished = None;
        let load = async {
            let Some(manifest) = tenure.load().await? else { return Ok(None) };
            match tenure.release_dead_letters(&manifest).await {
                Err(StoreError::Full) => unfinished = Some(manifest.clone()),
                outcome => _ = outcome?,
            }
            if manifest.completed {
                // No commit will follow, to remove what a crash has left of the last.
                tenure.collect(&manifest).await?;
            } else if manifest.checkpoint > 0 {
                tracing::info!("resuming from checkpoint {}", manifest.checkpoint);
            }
            Ok(Some(manifest))
        };
        let found = match load.await {
            Ok(found) => Ok(found),
            Err(damage @ StoreError::Damaged { .. }) => Err(damage.to_string()),
            Err(error) => return Err(error),
        };
        let restored_before_damage =
            if found.is_err() { tenure.last_restore().await? } else { None };
        let stored = found.iter().flatten().map(|manifest| manifest.definition.clone()).next();
        let mut driver = Self {
            control: Control::new(tenure.term(), found),
            planner,
            services,
            inputs,
            reports,
            workers: BTreeMap::new(),
            taken: None,
            unfinished,
            restored_before_damage,
            uncommitted: None,
            dead_letters: DeadLetters::default(),
            savepoints: Savepoints::default(),
            next_review: Instant::now() + REVIEW_EVERY,
        };
        driver.recount_dead_letters().await?;
        driver.savepoints.list(&tenure).await?;
        if let Some(definition) = stored {
            driver.submit(definition, false, None).await;
        }
        Ok(driver)
    }

    /// Runs until it is shut down or fenced, and gives the last report.
    pub async fn run(mut self) -> Result<JobReport, StoreError> {
        if let Some(manifest) = self.unfinished.take() {
            self.apply_patiently(&Effect::Store(manifest)).await?;
            self.recount_dead_letters().await?;
        }
        loop {
            let deadline = self.control.deadline(Instant::now().into());
            let mut next = timeout_at(deadline.into(), self.inputs.recv()).await.ok().flatten();
            let mut waiting = Vec::new();
            while let Some(input) = next {
                waiting.extend(self.take(input).await);
                next = self.inputs.try_recv().ok();
            }
            for effect in self.control.decide(Instant::now().into()) {
                self.apply_patiently(&effect).await?;
                if let Effect::Exit = effect {
                    return Ok(self.publish());
                }
            }
            if Instant::now() >= self.next_review {
                self.next_review = Instant::now() + REVIEW_EVERY;
                self.review().await.or_else(|error| error.may_pass().then_some(()).ok_or(error))?;
            }
            self.publish();
            drop(waiting);
        }
    }

    /// Gives back whoever waits for the report that follows this input.
    async fn take(&mut self, input: Input) -> Option<oneshot::Sender<()>> {
        match input {
            Input::Submit(order, waiting) => {
                self.obey(order).await;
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
                self.observe(Event::Joined(worker, registration));
            }
            Input::Event(event) => {
                if let Event::Left(worker) = &event {
                    self.workers.remove(worker);
                }
                self.observe(event);
            }
        }
        None
    }

    fn observe(&mut self, event: Event) {
        self.control.observe(event, Instant::now().into());
    }

    async fn obey(&mut self, order: Order) {
        let Order { definition, suspend, has_run, restored_from, savepoint } = order;
        self.observe(Event::Ordered { suspend });
        if let Some(definition) = definition {
            self.submit(definition, has_run, restored_from).await;
        }
        if let Some(name) = self.savepoints.order(savepoint) {
            self.observe(Event::SavepointAsked(name));
        }
    }

    async fn submit(
        &mut self,
        definition: Definition,
        has_run: bool,
        restored_from: Option<String>,
    ) {
        let is_known = self.taken.as_ref().is_some_and(|taken| {
            *taken == definition
                || (taken.instance == definition.instance
                    && taken.generation > definition.generation)
        });
        if is_known {
            return;
        }
        let plan = (self.planner)(&definition.spec).map(Arc::new);
        let mut savepoint = None;
        if let Some(reference) = plan.iter().find_map(|it| it.checkpoints.restore_from.as_ref()) {
            let found = self.services.tenure.store().savepoint(reference).await;
            savepoint = Some(found.map(|it| it.manifest).map_err(|error| error.to_string()));
        }
        let restored_from = self.restored_before_damage.clone().or(restored_from);
        let incarnation = uuid::Uuid::new_v4().simple().to_string()[20..].to_owned();
        let candidate = Candidate {
            definition: definition.clone(),
            plan,
            savepoint,
            incarnation,
            has_run,
            restored_from,
        };
        self.observe(Event::Submitted(Box::new(candidate)));
        self.taken = self.control.report().refusal.is_none().then_some(definition);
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
            Effect::Disown(manifest) => services.tenure.commit(manifest).await?,
            Effect::Collect(manifest) => services.tenure.collect(manifest).await?,
            Effect::Savepoint(name, manifest) => {
                self.savepoints.take(&services.tenure, name, manifest).await?;
            }
            Effect::Restore(wanted) => self.restore(wanted).await?,
            Effect::ForgetDeadLetters => {
                services.tenure.forget_dead_letters().await?;
                self.recount_dead_letters().await?;
            }
            Effect::Begin(epoch, job, plan) => {
                tracing::debug!("starting assignment {epoch}");
                services.begin(*epoch);
                services.intakes.add(plan, job, &services.tenure).await?;
                self.uncommitted = Some((*epoch, plan.clone()));
            }
            Effect::Tell(workers, command) => {
                for commands in workers.iter().filter_map(|worker| self.workers.get(worker)) {
                    // A worker that is gone is reported as an event of its own.
                    let _ = commands.send(command.clone());
                }
            }
            // It only spares a successor a few seconds.
            Effect::Exit => drop(services.tenure.resign().await),
        }
        Ok(())
    }

    async fn store(&mut self, manifest: &Manifest) -> Result<(), StoreError> {
        let StoreServices { tenure, intakes, .. } = &*self.services;
        tenure.commit(manifest).await?;
        if let Some((_, plan)) = self.uncommitted.as_ref().filter(|(it, _)| *it == manifest.epoch) {
            intakes.follow(plan, &manifest.identity, tenure).await?;
            self.uncommitted = None;
        }
        intakes.truncate(manifest).await?;
        let released = tenure.release_dead_letters(manifest).await?;
        self.set_dead_letters([self.dead_letters, released].into_iter().sum());
        Ok(())
    }

    async fn restore(&mut self, wanted: &Manifest) -> Result<(), StoreError> {
        let outcome = match savepoints::import(&self.services.tenure, wanted).await {
            Ok(manifest) => {
                self.services.intakes.stop();
                self.services.tenure.commit(&manifest).await?;
                Ok(Box::new(manifest))
            }
            // Only the job's own next commit frees the room that the copy has taken.
            Err(error) if error.is_lasting() || matches!(error, StoreError::Full) => {
                Err(error.to_string())
            }
            Err(error) => return Err(error),
        };
        self.observe(Event::Restored(outcome));
        Ok(())
    }

    /// An idle job commits nothing, and would not learn otherwise that it has a successor.
    async fn review(&mut self) -> Result<(), StoreError> {
        self.services.tenure.confirm().await?;
        if self.dead_letters.rows > 0 {
            self.recount_dead_letters().await?;
        }
        self.savepoints.list(&self.services.tenure).await
    }

    async fn recount_dead_letters(&mut self) -> Result<(), StoreError> {
        self.set_dead_letters(self.services.tenure.store().count_dead_letters().await?);
        Ok(())
    }

    fn set_dead_letters(&mut self, dead_letters: DeadLetters) {
        self.dead_letters = dead_letters;
        self.observe(Event::DeadLettersCounted(dead_letters));
    }

    fn publish(&self) -> JobReport {
        let (savepoints, savepoint_failure) =
            (self.savepoints.names.clone(), self.savepoints.failure());
        let mut report = JobReport { savepoints, savepoint_failure, ..self.control.report() };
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
        if let Some(setback) = report.setback.as_ref().filter(|_| report.setback != before.setback)
        {
            tracing::warn!("the edit does not work, so the version before it runs on: {setback}");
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

/// Calls that are still being answered keep the services alive.
impl Drop for Driver {
    fn drop(&mut self) {
        self.services.intakes.stop();
    }
}
