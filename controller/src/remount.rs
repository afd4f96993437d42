//! The order in which an edit changes what pods mount.
//!
//! No pod may be given a version of the job whose folders it lacks. So new folders go first to the
//! workers, then to the coordinator, and only then is the edit submitted. A missing Secret thus
//! holds up the edit, and not the job. An edit that only drops folders is submitted first.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use millrace_crds::labels;

use crate::children::Mounts;
use crate::job::Job;
use crate::observe::{Observed, is_in_phase};

/// What the coordinator's pod is to have, if there is a coordinator.
fn applied(job: &Job, observed: &Observed) -> Option<Mounts> {
    observed.coordinator(job).map(Mounts::of_deployment)
}

/// What pods should mount now.
pub fn wanted(job: &Job, observed: &Observed) -> Mounts {
    let runs_older = observed.report().is_some_and(|it| it.generation != Some(job.generation()));
    let kept = applied(job, observed).filter(|applied| runs_older && applied.include(&job.mounts));
    kept.unwrap_or_else(|| job.mounts.clone())
}

/// Whether some pod is yet to be replaced by one that has the job's folders.
pub fn is_pending(job: &Job, observed: &Observed) -> bool {
    applied(job, observed).is_some_and(|applied| !applied.include(&job.mounts))
        || lacking(job, observed).any(|pod| region_of(pod).is_none_or(|it| is_used(job, it)))
}

/// Whether the coordinator must stay as it is, so that workers can register and hand over.
pub fn awaits_workers(job: &Job, observed: &Observed) -> bool {
    observed.has_ready_coordinator(job)
        && lacking(job, observed).filter_map(region_of).any(|region| is_used(job, region))
}

fn lacking<'a>(job: &Job, observed: &'a Observed) -> impl Iterator<Item = &'a Pod> {
    let running = observed.pods.iter().filter(|pod| is_in_phase(pod, "Running"));
    running.filter(|pod| !Mounts::of_pod(pod).include(&job.mounts))
}

fn region_of(pod: &Pod) -> Option<&String> {
    pod.labels().get(labels::REGION)
}

/// The workers of a removed region are never replaced, and get no part in the new version.
fn is_used(job: &Job, region: &str) -> bool {
    job.widths.contains_key(region)
}
