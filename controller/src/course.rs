//! Which version of a job its children follow in this round.
//!
//! ```text
//! an edit ─▶ needs another image or folders? ─ yes ─▶ pods first, beside the last good ones
//!                        │ no                                 │ they have all started
//!                        ▼                                    ▼
//!             the coordinator is given it ─ refused ─▶ the last good shape stays
//!                        │ taken
//!                        ▼
//!     enough workers for both versions ─ it has switched ─▶ those of the edit alone
//! ```

use k8s_openapi::jiff::Timestamp;
use millrace_crds::Phase;
use millrace_engine::Activity;

use crate::children::{self, Pods};
use crate::job::Job;
use crate::memory::{FalseStart, Memory, hash};
use crate::observe::Observed;
use crate::reason::{Finding, Reason};
use crate::shape::{PodSettings, Shape};
use crate::{diagnose, order, rollout};

/// How long a job has to stop at a checkpoint. Its pods try once more as they end.
const SUSPEND_PATIENCE_SECONDS: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Active,
    /// It needs no workers.
    Completed,
    /// It has been ordered to stop at a checkpoint.
    Suspending,
    /// It needs no pods.
    Suspended,
}

#[derive(Debug)]
pub struct Course {
    pub stage: Stage,
    /// What the children are to become.
    pub target: Shape,
    /// Why the spec does not run, and the version before it does.
    pub refusal: Option<Finding>,
    /// Whether the spec is the version that runs, so that nothing of another is needed.
    pub has_switched: bool,
    /// As this round leaves it.
    pub memory: Memory,
}

impl Course {
    pub fn of(job: &Job, observed: &Observed, now: Timestamp) -> Self {
        let mut memory = job.memory.clone();
        let definition = job.version.as_ref().ok().map(|version| hash(&version.submission));
        if !memory.has_run() {
            memory.good = job.shape.clone();
        }
        if observed.report().is_some_and(|it| it.generation == Some(job.generation())) {
            memory.definition = definition;
            memory.good.widths.clone_from(&job.shape.widths);
            memory.good.pods.add_regions_of(&job.shape.pods);
        }
        let has_switched = definition.is_some() && memory.definition == definition;
        let refusal = refusal(job, observed);
        memory.stop_at = stop_at(job, observed, now.as_second());
        let stage = match memory.stop_at {
            Some(at) if at <= now.as_second() => Stage::Suspended,
            Some(_) => Stage::Suspending,
            None if is_completed(job, observed, refusal.is_some()) => Stage::Completed,
            None => Stage::Active,
        };
        let mut target = match &memory.good {
            good if refusal.is_some() || memory.stop_at.is_some() => good.clone(),
            _ if has_switched => job.shape.clone(),
            good => job.shape.beside(good),
        };
        if memory.has_run() && order::awaits_pods(job, observed) {
            target.widths.extend(memory.good.widths.clone());
        }
        judge(job, observed, &target.pods, &mut memory);
        if memory.false_start.is_some() {
            target.pods = memory.good.pods.clone();
            target.pods.add_regions_of(&job.shape.pods);
        }
        Self { stage, target, refusal, has_switched, memory }
    }
}

/// A coordinator's refusal holds while it is away.
fn refusal(job: &Job, observed: &Observed) -> Option<Finding> {
    if let Err(why) = &job.version {
        return Some(why.clone());
    }
    let status = job.stored.status();
    let message = match observed.report() {
        Some(report) => report.refusal.as_deref(),
        None if is_edited(job) || order::order(job, observed).definition.is_none() => None,
        None => Reason::SpecRefused.message_in(&status),
    };
    message.map(|message| Reason::SpecRefused.because(message))
}

/// An edit of a completed job is shown to the coordinator, since it may start the job again.
fn is_completed(job: &Job, observed: &Observed, is_refused: bool) -> bool {
    let status = job.stored.status();
    match observed.report() {
        Some(report) if report.activity == Activity::Completed && is_refused => true,
        Some(report) if report.generation == Some(job.generation()) => {
            report.activity == Activity::Completed
        }
        Some(report) if report.activity != Activity::Completed && report.checkpoint > 0 => false,
        _ => status.phase == Phase::Completed && (is_refused || !is_edited(job)),
    }
}

pub fn is_edited(job: &Job) -> bool {
    job.stored.status().observed_generation != Some(job.generation())
}

fn stop_at(job: &Job, observed: &Observed, now: i64) -> Option<i64> {
    let has_nothing_to_save = match &observed.answer {
        Some(Ok(report)) => matches!(
            report.activity,
            Activity::Suspended | Activity::Completed | Activity::Failed(_)
        ),
        Some(Err(_)) => false,
        None => true,
    };
    let deadline = job.memory.stop_at.unwrap_or(now + SUSPEND_PATIENCE_SECONDS);
    job.stored.suspend().then_some(if has_nothing_to_save { deadline.min(now) } else { deadline })
}

/// Remembers `settings` as good once every Deployment has started with them, and as a false start
/// if they have cost the job its coordinator.
fn judge(job: &Job, observed: &Observed, settings: &PodSettings, memory: &mut Memory) {
    let attempt = hash(&(job.generation(), &job.shape.pods));
    memory.false_start.take_if(|it| it.attempt != attempt);
    let (Some(pods), Some(found)) = (Pods::new(job, observed, settings), observed.coordinator(job))
    else {
        return;
    };
    let wanted = children::coordinator(&pods, true);
    if !children::have_same_pods(found, &wanted) {
        return;
    }
    if rollout::is_proven(found) && are_workers_proven(&pods, observed) {
        memory.good.pods = settings.clone();
    }
    let good = children::coordinator(&Pods { settings: &memory.good.pods, ..pods }, true);
    if !rollout::has_ready_pod(found)
        && !children::have_same_pods(&good, &wanted)
        && let Some(why) = diagnose::cannot_start(job, observed, found)
    {
        let message = format!("{}; the pods before it are back until the next edit", why.message);
        memory.false_start = Some(FalseStart { attempt, why: why.reason.because(message) });
    }
}

/// Those of a removed region are left out: the edit may be there to get rid of them.
pub fn are_workers_proven(pods: &Pods, observed: &Observed) -> bool {
    pods.job.shape.widths.keys().all(|region| {
        let wanted = children::workers(pods, region, 1);
        (observed.deployment(pods.job, &pods.job.names.workers(region)))
            .is_some_and(|it| children::have_same_pods(it, &wanted) && rollout::is_proven(it))
    })
}
