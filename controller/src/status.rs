//! Works out a job's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use millrace_crds::{MAIN_REGION, Phase, RegionStatus, StreamJobStatus, labels};
use millrace_engine::Activity;

use crate::apply::Shortfall;
use crate::decide::{Verdict, verdict};
use crate::diagnose::{diagnose, rolled_out};
use crate::job::{Job, StoredJob, count};
use crate::observe::Observed;
use crate::reason::{Finding, READY, Reason};
use crate::remount;

/// The status of a job whose spec is valid.
pub fn of(job: &Job, observed: &Observed, shortfall: Shortfall, now: Time) -> StreamJobStatus {
    let before = job.stored.status();
    let verdict = verdict(job, observed);
    let report = observed.report();
    let finding = match &verdict {
        Some(Verdict::Completed) => {
            Reason::Completed.because("all input has been read and all output written")
        }
        Some(Verdict::Refused(why)) => Reason::SpecRefused.because(why),
        None => shortfall.obstacles.into_iter().next().unwrap_or_else(|| progress(job, observed)),
    };
    let mut status = StreamJobStatus {
        phase: phase(job, observed, verdict.as_ref(), &before),
        observed_generation: Some(job.generation()),
        conditions: vec![ready(&job.stored, finding, now)],
        notices: shortfall.notices,
        ..before
    };
    if let Some(report) = report {
        status.dead_letters = i64::try_from(report.dead_letters).unwrap_or(i64::MAX);
        status.notices.extend_from_slice(&report.notices);
    }
    if !matches!(verdict, Some(Verdict::Refused(_))) {
        status.connectors.clone_from(&job.connectors);
        status.regions = regions(job, observed);
        describe_scale(job, &mut status);
    }
    status
}

/// The status of a job that cannot be planned. What it has `started` goes on as it was.
pub fn of_invalid(stored: &StoredJob, why: Finding, started: bool, now: Time) -> StreamJobStatus {
    let before = stored.status();
    StreamJobStatus {
        phase: match why.reason {
            _ if started => before.phase,
            Reason::ConfigMapMissing => Phase::Pending,
            _ => Phase::Failed,
        },
        observed_generation: stored.metadata.generation,
        conditions: vec![ready(stored, why, now)],
        ..before
    }
}

fn ready(stored: &StoredJob, finding: Finding, now: Time) -> Condition {
    let status = if finding.reason == Reason::Running { "True" } else { "False" };
    let mut earlier = stored.status().conditions.into_iter();
    let unchanged = earlier.find(|it| it.type_ == READY && it.status == status);
    Condition {
        type_: READY.into(),
        status: status.into(),
        reason: finding.reason.to_string(),
        message: finding.message,
        observed_generation: stored.metadata.generation,
        last_transition_time: unchanged.map_or(now, |it| it.last_transition_time),
    }
}

fn phase(
    job: &Job,
    observed: &Observed,
    verdict: Option<&Verdict>,
    before: &StreamJobStatus,
) -> Phase {
    let edited = before.observed_generation != Some(job.generation());
    match (verdict, observed.report().map(|report| &report.activity)) {
        (Some(Verdict::Completed), _) | (Some(_), Some(Activity::Completed)) => Phase::Completed,
        (_, Some(Activity::Failed(_))) => Phase::Failed,
        (_, Some(Activity::Running | Activity::Paused(_))) => Phase::Running,
        // A job stays Running through a rescale or a recovery.
        _ if before.phase == Phase::Running => Phase::Running,
        (_, None) if !edited => before.phase,
        _ => Phase::Pending,
    }
}

/// How far a job has come when nothing that the controller does is held up.
fn progress(job: &Job, observed: &Observed) -> Finding {
    let report = match &observed.answer {
        Some(Ok(report)) => report,
        Some(Err(error)) => {
            let unreachable = || Reason::CoordinatorUnreachable.because(error);
            return diagnose(job, observed).unwrap_or_else(unreachable);
        }
        None if remount::is_pending(job, observed) => {
            let updating = || Reason::Updating.because("pods are being replaced to mount folders");
            return diagnose(job, observed).unwrap_or_else(updating);
        }
        None => {
            let starting = || Reason::Starting.because("waiting for the coordinator's pod");
            return diagnose(job, observed).unwrap_or_else(starting);
        }
    };
    let waiting = match &report.activity {
        Activity::Failed(fault) => return Reason::Failed.because(fault),
        Activity::Paused(cause) => return Reason::Paused.because(cause),
        Activity::Recovering(fault) => Reason::Recovering.because(fault),
        Activity::Starting => {
            Reason::Starting.because("waiting for workers and a first checkpoint")
        }
        _ if report.generation != Some(job.generation()) => {
            Reason::Updating.because("switching to the edited spec")
        }
        _ if !report.full_width => {
            Reason::Updating.because("waiting for a worker for each channel")
        }
        _ if !all_rolled_out(job, observed) => Reason::Updating.because("pods are being replaced"),
        _ => return Reason::Running.because("running at full width"),
    };
    diagnose(job, observed).unwrap_or(waiting)
}

/// The coordinator cannot tell a worker of an old image or placement from a new one.
fn all_rolled_out(job: &Job, observed: &Observed) -> bool {
    let workers = job.widths.keys().map(|region| job.names.workers(region));
    let mut names = workers.chain([job.names.coordinator()]);
    names.all(|name| observed.deployment(job, &name).is_some_and(rolled_out))
}

fn regions(job: &Job, observed: &Observed) -> Vec<RegionStatus> {
    let region = |(name, &width): (&String, &i32)| {
        let workers = observed.report().and_then(|report| report.workers.get(name));
        RegionStatus { name: name.clone(), width, workers: workers.copied().map_or(0, count) }
    };
    job.widths.iter().map(region).collect()
}

/// An autoscaler takes `spec.width` for the number of the selected pods. So just one of the
/// regions that follow it is selected: `main`, or else the first.
fn describe_scale(job: &Job, status: &mut StreamJobStatus) {
    let has_own_width = |name| job.spec.regions.get(name).is_some_and(|it| it.width.is_some());
    let followers = status.regions.iter().filter(|region| !has_own_width(&region.name));
    let scaled = followers.min_by_key(|region| region.name != MAIN_REGION);
    let region = scaled.map_or(MAIN_REGION, |region| &region.name);
    status.selector =
        Some(format!("{}={},{}={region}", labels::JOB, job.names.job(), labels::REGION));
    status.width = scaled.map_or(0, |region| region.workers);
    if scaled.is_none() && job.spec.width != 1 {
        status.notices.push("spec.width has no effect, as every region names its own".into());
    }
}
