//! Works out a job's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use millrace_crds::{MAIN_REGION, Phase, RegionStatus, SavepointStatus, StreamJobStatus, labels};
use millrace_engine::{Activity, JobReport};

use crate::apply::Shortfall;
use crate::course::{Course, Stage, is_edited};
use crate::job::{Job, StoredJob, Version, count};
use crate::observe::Observed;
use crate::reason::{Finding, READY, Reason};
use crate::{order, out_of_memory, progress};

/// The store may hold any number.
const MAX_SAVEPOINTS: usize = 100;

/// The status of a job that has had a valid spec.
pub fn of(
    job: &Job,
    observed: &Observed,
    course: &Course,
    shortfall: Shortfall,
    now: Timestamp,
) -> StreamJobStatus {
    let before = job.stored.status();
    let mut status = StreamJobStatus {
        phase: phase(job, observed, course, before.phase),
        observed_generation: Some(job.generation()),
        regions: regions(job, observed, course, &before.regions),
        last_good: Some(serde_json::to_string(&course.memory).expect("memory is plain data")),
        ..before
    };
    let asked_for = job.stored.annotations().get(labels::SAVEPOINT);
    status.last_savepoint.take_if(|last| Some(&last.name) != asked_for);
    if let Some(report) = observed.report() {
        take_in(job, report, &mut status);
    }
    let mut notices = shortfall.notices;
    if let (Ok(version), None) = (&job.version, &course.refusal) {
        status.connectors.clone_from(&version.connectors);
        status.selector = Some(selector(job, version, &mut notices));
    }
    let is_selected = |region: &&RegionStatus| status.selector == Some(select(job, &region.name));
    status.width = status.regions.iter().find(is_selected).map_or(0, |region| region.workers);

    let kill = out_of_memory::find(observed, &status.regions, now);
    let health = progress::of(job, observed, course, status.phase, kill.as_ref());
    let finding = match (course.refusal.clone(), course.stage) {
        (Some(refusal), _) => refusal,
        (None, Stage::Completed) => health.clone(),
        (None, _) => shortfall.obstacles.into_iter().next().unwrap_or_else(|| health.clone()),
    };
    // A bad edit must not hide what ails the version that runs on.
    let ailments = [Reason::Failed, Reason::Paused, Reason::Recovering];
    if finding != health && ailments.contains(&health.reason) {
        notices.push(health.message);
    }
    notices.extend(kill.filter(|_| finding.reason != Reason::OutOfMemory).map(|it| it.message));
    notices.retain(|notice| !status.notices.contains(notice));
    status.notices.extend(notices);
    status.conditions = vec![ready(&job.stored, finding, now)];
    status
}

/// The status of a job that has never had a valid spec, and so has no pods.
pub fn of_invalid(stored: &StoredJob, why: Finding, now: Timestamp) -> StreamJobStatus {
    StreamJobStatus {
        phase: if why.reason == Reason::ConfigMapMissing { Phase::Pending } else { Phase::Failed },
        observed_generation: stored.metadata.generation,
        conditions: vec![ready(stored, why, now)],
        ..stored.status()
    }
}

/// What is taken from a report stays while the coordinator is away.
fn take_in(job: &Job, report: &JobReport, status: &mut StreamJobStatus) {
    status.notices.clone_from(&report.notices);
    if let Some(name) = order::savepoint(job) {
        let is_taken = report.savepoints.iter().any(|it| it == name);
        let failure = report.savepoint_failure.clone().filter(|_| !is_taken);
        if is_taken || failure.is_some() {
            status.last_savepoint = Some(SavepointStatus { name: name.to_owned(), failure });
        }
    }
    // One that has not read its store knows nothing of it.
    if report.checkpoint > 0 {
        let surplus = report.savepoints.len().saturating_sub(MAX_SAVEPOINTS);
        status.savepoints = report.savepoints[surplus..].to_vec();
        status.restored_from.clone_from(&report.restored_from);
        status.dead_letters = i64::try_from(report.dead_letters).unwrap_or(i64::MAX);
    }
}

fn ready(stored: &StoredJob, finding: Finding, now: Timestamp) -> Condition {
    let status = if finding.reason == Reason::Running { "True" } else { "False" };
    let mut earlier = stored.status().conditions.into_iter();
    let unchanged = earlier.find(|it| it.type_ == READY && it.status == status);
    Condition {
        type_: READY.into(),
        status: status.into(),
        reason: finding.reason.to_string(),
        message: finding.message,
        observed_generation: stored.metadata.generation,
        last_transition_time: unchanged.map_or(Time(now), |it| it.last_transition_time),
    }
}

fn phase(job: &Job, observed: &Observed, course: &Course, before: Phase) -> Phase {
    match (course.stage, observed.report().map(|report| &report.activity)) {
        (Stage::Suspended, _) if observed.live_pods().next().is_none() => Phase::Suspended,
        (Stage::Suspended | Stage::Suspending, _) => before,
        (Stage::Completed, _) => Phase::Completed,
        (_, Some(Activity::Failed(_))) => Phase::Failed,
        (_, Some(Activity::Running | Activity::Paused(_))) => Phase::Running,
        // A job stays Running through a rescale or a recovery.
        _ if before == Phase::Running => Phase::Running,
        (_, None) if !is_edited(job) => before,
        _ => Phase::Pending,
    }
}

fn regions(
    job: &Job,
    observed: &Observed,
    course: &Course,
    before: &[RegionStatus],
) -> Vec<RegionStatus> {
    let report = observed.report();
    let region = |(name, &width): (&String, &i32)| {
        let workers = report.and_then(|report| report.workers.get(name));
        let bytes = report.and_then(|report| report.state_bytes.get(name));
        let earlier = before.iter().find(|it| it.name == *name).map(|it| it.state_mebibytes);
        let state = bytes.and_then(|bytes| i64::try_from(bytes.div_ceil(1 << 20)).ok());
        RegionStatus {
            name: name.clone(),
            width,
            workers: workers.copied().map_or(0, count),
            state_mebibytes: state.or(earlier).unwrap_or(0),
        }
    };
    let shape = if course.refusal.is_some() { &course.memory.good } else { &job.shape };
    shape.widths.iter().map(region).collect()
}

/// An autoscaler takes `spec.width` for the number of the selected pods. So just one of the
/// regions that follow it is selected: `main`, or else the first.
fn selector(job: &Job, version: &Version, notices: &mut Vec<String>) -> String {
    let followers = job.shape.widths.keys().filter(|name| !version.own_widths.contains(*name));
    let scaled = followers.min_by_key(|name| *name != MAIN_REGION);
    if scaled.is_none() && version.width != 1 {
        notices.push("spec.width has no effect, as every region names its own".into());
    }
    select(job, scaled.map_or(MAIN_REGION, |name| name))
}

fn select(job: &Job, region: &str) -> String {
    format!("{}={},{}={region}", labels::JOB, job.names.job(), labels::REGION)
}
