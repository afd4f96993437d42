//! Runs the receiving halves of journaled sources, beside the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use millrace_dataflow::{Fault, Identity, Intake, Journal, JournalPage, Plan, Result, Work};
use millrace_state::{JournalLog, Manifest, StoreError, Tenure};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::Activity;

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A journal that filled the volume would keep the job from the checkpoint that frees it. From this
/// size on, messages are left unacknowledged with their broker.
const MAX_JOURNAL_BYTES: u64 = 256 << 20;

/// The journaled sources of the running plan, by step.
#[derive(Default)]
pub struct Intakes(Mutex<BTreeMap<String, Running>>);

struct Running {
    /// An intake is left running through a rescale or an edit elsewhere in the job, as its broker
    /// would repeat whatever was unacknowledged at a reconnect.
    fingerprint: u64,
    job: Identity,
    journal: Arc<Journaled>,
    _task: AbortOnDropHandle<()>,
}

struct Journaled {
    log: JournalLog,
    /// `Running` while the intake is connected.
    activity: Mutex<Activity>,
    /// The last thing that the intake had to tell.
    notice: Mutex<Option<String>>,
}

impl Intakes {
    /// Starts the intakes of `plan` whose steps have none. The others stay as they are for now: if
    /// the plan does not work, the version before it will want all of its own messages.
    pub async fn add(
        &self,
        plan: &Plan,
        job: &Identity,
        tenure: &Arc<Tenure>,
    ) -> Result<(), StoreError> {
        self.0.lock().retain(|_, running| running.job == *job);
        for (step, intake) in intakes_of(plan) {
            if self.journal(step).is_none() {
                let log = JournalLog::open(tenure.clone(), job, step).await?;
                let journal =
                    Journaled { log, activity: Mutex::default(), notice: Mutex::default() };
                self.0
                    .lock()
                    .insert(step.clone(), Running::start(intake, job, step, journal.into()));
            }
        }
        Ok(())
    }

    /// Runs exactly the intakes of `plan`, which has taken a checkpoint, and removes other journals.
    pub async fn follow(
        &self,
        plan: &Plan,
        job: &Identity,
        tenure: &Tenure,
    ) -> Result<(), StoreError> {
        let wanted = BTreeMap::from_iter(intakes_of(plan));
        self.0.lock().retain(|step, running| {
            let Some(intake) = wanted.get(step) else { return false };
            if intake.fingerprint() != running.fingerprint {
                *running.journal.activity.lock() = Activity::Starting;
                *running = Running::start(intake.clone(), job, step, running.journal.clone());
            }
            true
        });
        JournalLog::keep_only(tenure, job, &Vec::from_iter(wanted.keys().map(|it| it.as_str())))
            .await
    }

    pub fn stop(&self) {
        self.0.lock().clear();
    }

    pub async fn read(&self, step: &str, position: u64, patience: Duration) -> Result<JournalPage> {
        let journal =
            self.journal(step).ok_or_else(|| anyhow::anyhow!("`{step}` has no journal"))?;
        let _ = tokio::time::timeout(patience, journal.log.wait_for(position)).await;
        let entries = journal.log.read(position).await.map_err(StoreError::into_fault)?;
        let is_connected = *journal.activity.lock() == Activity::Running;
        let caught_up = is_connected && position + entries.len() as u64 == journal.log.end();
        Ok(JournalPage { entries, caught_up })
    }

    /// Removes the entries that a committed manifest has read.
    pub async fn truncate(&self, manifest: &Manifest) -> Result<(), StoreError> {
        for (name, step) in &manifest.snapshot.steps {
            let read = step.partitions.values().next().and_then(|only| only.position.as_u64());
            if let (Some(journal), Some(read)) = (self.journal(name), read) {
                journal.log.truncate(read).await?;
            }
        }
        Ok(())
    }

    /// What an intake that is not receiving is doing instead.
    pub fn hindrance(&self) -> Option<Activity> {
        let intakes = self.0.lock();
        let mut activities =
            intakes.values().map(|running| running.journal.activity.lock().clone());
        activities.find(|activity| *activity != Activity::Running)
    }

    /// Names the sources that have stopped receiving because the job is too far behind them.
    pub fn notices(&self) -> Vec<String> {
        let intakes = self.0.lock();
        let full =
            intakes.iter().filter(|(_, running)| running.journal.log.bytes() >= MAX_JOURNAL_BYTES);
        let notice = |(step, _)| {
            format!(
                "the journal of `{step}` is full, so new messages wait at the broker, which may drop them"
            )
        };
        let told = intakes.values().filter_map(|running| running.journal.notice.lock().clone());
        full.map(notice).chain(told).collect()
    }

    fn journal(&self, step: &str) -> Option<Arc<Journaled>> {
        self.0.lock().get(step).map(|running| running.journal.clone())
    }
}

impl Running {
    fn start(intake: Arc<dyn Intake>, job: &Identity, step: &str, journal: Arc<Journaled>) -> Self {
        let fingerprint = intake.fingerprint();
        let receiving = receive(intake, job.clone(), step.to_owned(), journal.clone());
        let _task = AbortOnDropHandle::new(tokio::spawn(receiving));
        Self { fingerprint, job: job.clone(), journal, _task }
    }
}

/// The journaled sources of a plan, with their steps.
pub fn intakes_of(plan: &Plan) -> impl Iterator<Item = (&String, Arc<dyn Intake>)> + Send {
    plan.nodes.iter().filter_map(|node| match &node.work {
        Work::Source(reading) => Some((&node.step, reading.source.intake()?)),
        Work::Operator(_) | Work::Sink(_) => None,
    })
}

async fn receive(intake: Arc<dyn Intake>, job: Identity, step: String, journal: Arc<Journaled>) {
    loop {
        let Err(fault) = intake.run(&job, &step, &*journal).await;
        let message = format!("step `{step}`: {fault}");
        if let Fault::Fatal(_) = fault {
            *journal.activity.lock() = Activity::Failed(message);
            return;
        }
        *journal.activity.lock() = Activity::Recovering(message);
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

#[async_trait]
impl Journal for Journaled {
    async fn append(&self, entries: Vec<Bytes>) -> Result<()> {
        self.log.wait_until_below(MAX_JOURNAL_BYTES).await;
        self.log.append(&entries).await.map_err(StoreError::into_fault)
    }

    async fn last(&self) -> Result<Option<Bytes>> {
        let Some(position) = self.log.end().checked_sub(1) else { return Ok(None) };
        Ok(self.log.read(position).await.map_err(StoreError::into_fault)?.into_iter().next())
    }

    fn connected(&self) {
        *self.activity.lock() = Activity::Running;
    }

    fn notice(&self, text: String) {
        *self.notice.lock() = Some(text);
    }
}
