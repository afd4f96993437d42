//! Explains pods that were killed for lack of memory.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use millrace_crds::{RegionStatus, labels};

use crate::children::CONTAINER;
use crate::observe::Observed;

/// The kubelet, too, takes a container to have recovered once it has run for this long.
const RECOVERED_AFTER: SignedDuration = SignedDuration::from_mins(10);

pub struct Kill {
    pub message: String,
    /// Whether it has happened more than once, so that a pod that runs now will hardly last.
    pub is_loop: bool,
}

/// The worst of the recent kills.
pub fn find(observed: &Observed, regions: &[RegionStatus], now: Timestamp) -> Option<Kill> {
    let kills = observed.live_pods().filter_map(|pod| {
        let containers = pod.status.as_ref()?.container_statuses.as_ref()?;
        let container = containers.iter().find(|it| it.name == CONTAINER)?;
        let is_recent = now.duration_since(killed_at(container)?) < RECOVERED_AFTER;
        is_recent
            .then(|| Kill { message: explain(pod, regions), is_loop: container.restart_count > 1 })
    });
    kills.min_by_key(|kill| !kill.is_loop)
}

fn killed_at(container: &ContainerStatus) -> Option<Timestamp> {
    let states = [&container.state, &container.last_state].into_iter().flatten();
    let mut exits = states.filter_map(|state| state.terminated.as_ref());
    Some(exits.find(|exit| exit.reason.as_deref() == Some("OOMKilled"))?.finished_at.as_ref()?.0)
}

fn explain(pod: &Pod, regions: &[RegionStatus]) -> String {
    let (cause, setting) = match limit(pod) {
        Some(limit) => (format!("at its memory limit of {limit}"), "limits"),
        None => ("as its node ran out of memory".to_owned(), "requests"),
    };
    let region = pod.labels().get(labels::REGION);
    let concerned = regions.iter().filter(|it| region.is_none_or(|region| it.name == *region));
    let state: i64 = concerned.map(|region| region.state_mebibytes).sum();
    let pod = pod.name_any();
    match region {
        Some(region) => format!(
            "the worker {pod} of the region {region} was killed {cause}, and the region's last \
             checkpoint holds {state} MiB of state; raise resources.{setting}.memory or the width, \
             or keep less state, as with shorter windows"
        ),
        None => format!(
            "the coordinator {pod} was killed {cause}, and the job's last checkpoint holds {state} \
             MiB of state; raise resources.{setting}.memory of the container `{CONTAINER}` in \
             podTemplate"
        ),
    }
}

fn limit(pod: &Pod) -> Option<&str> {
    let container = pod.spec.as_ref()?.containers.iter().find(|it| it.name == CONTAINER)?;
    Some(&container.resources.as_ref()?.limits.as_ref()?.get("memory")?.0)
}
