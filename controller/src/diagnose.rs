//! Finds out from Kubernetes' own objects why a job lacks pods.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;
use millrace_crds::labels;

use crate::children::{self, Role, placement_of};
use crate::job::Job;
use crate::observe::{Observed, is_in_phase};
use crate::reason::{Finding, Reason};

/// The first thing that keeps a pod of the job from running. A lack of memory says more than the
/// crashes that it causes, but less than why the pods that are to mend it do not come.
pub fn diagnose(job: &Job, observed: &Observed, out_of_memory: Option<Finding>) -> Option<Finding> {
    let pods = || observed.live_pods();
    (observed.ours(job).find_map(refused_pod))
        .or_else(|| pods().find_map(|pod| unschedulable(job, observed, pod)))
        .or(out_of_memory)
        .or_else(|| pods().find_map(failing))
        .or_else(|| pods().find_map(|pod| failed_mount(observed, pod)))
        .or_else(|| unbound_claim(observed))
}

/// Why the pods of a Deployment's newest template do not start, if waiting will hardly help.
pub fn cannot_start(job: &Job, observed: &Observed, deployment: &Deployment) -> Option<Finding> {
    let mut pods = observed.live_pods().filter(|pod| children::is_made_by(pod, deployment));
    refused_pod(deployment)
        .or_else(|| pods.find_map(|pod| unschedulable(job, observed, pod).or_else(|| failing(pod))))
}

/// A quota or an admission policy.
fn refused_pod(deployment: &Deployment) -> Option<Finding> {
    let conditions = deployment.status.as_ref()?.conditions.as_ref()?;
    let failure =
        conditions.iter().find(|it| it.type_ == "ReplicaFailure" && it.status == "True")?;
    Some(Reason::PodFailing.because(failure.message.clone()?))
}

fn unschedulable(job: &Job, observed: &Observed, pod: &Pod) -> Option<Finding> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    let refusal = conditions.iter().find(|it| it.reason.as_deref() == Some("Unschedulable"))?;
    let scheduler = refusal.message.as_deref().unwrap_or_default();
    // A claim may also be unbound because its pod has no node. Only the scheduler can tell.
    if scheduler.to_lowercase().contains("persistentvolumeclaim") {
        let of_files = || Reason::ClaimUnavailable.because(scheduler);
        return Some(unbound_claim(observed).unwrap_or_else(of_files));
    }
    let (role, who) = match pod.labels().get(labels::REGION) {
        Some(region) => (Role::Worker { region }, format!("a worker of the region {region}")),
        None => (Role::Coordinator, "the coordinator".to_owned()),
    };
    let tags = placement_of(&job.shape.pods, role)
        .iter()
        .flat_map(|it| &it.tags)
        .map(|tag| {
            let (key, value) = labels::of_tag(tag);
            format!("{key}={value}")
        })
        .collect::<Vec<_>>();
    let node = match tags.as_slice() {
        [] => "node".to_owned(),
        tags => format!("node labelled {}", tags.join(" and ")),
    };
    Some(Reason::Unschedulable.because(format!("no {node} can take {who}: {scheduler}")))
}

fn failing(pod: &Pod) -> Option<Finding> {
    let status = pod.status.as_ref()?;
    let containers = [&status.init_container_statuses, &status.container_statuses];
    let trouble = containers.into_iter().flatten().flatten().find_map(trouble)?;
    Some(Reason::PodFailing.because(format!("the pod {}: {trouble}", pod.name_any())))
}

fn failed_mount(observed: &Observed, pod: &Pod) -> Option<Finding> {
    let events = observed.failed_mounts.iter().filter(|_| is_in_phase(pod, "Pending"));
    let of_pod = events.filter(|event| event.involved_object.uid == pod.metadata.uid);
    // A busy kubelet says this once, even of an object that exists.
    let is_passing = |message: &String| message.contains("failed to sync");
    let lasting = of_pod.filter(|event| !event.message.as_ref().is_some_and(is_passing));
    let cause = lasting.max_by_key(|event| &event.last_timestamp)?.message.as_ref()?;
    Some(Reason::MountFailed.because(format!("the pod {}: {cause}", pod.name_any())))
}

fn trouble(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let reason = waiting.reason.as_deref()?;
    if matches!(reason, "ContainerCreating" | "PodInitializing") {
        return None;
    }
    let last_exit = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    let details = match last_exit {
        Some(exit) if reason == "CrashLoopBackOff" => {
            let last_line = exit.message.as_deref().and_then(|log| log.lines().next_back());
            [exit.reason.as_deref(), last_line]
        }
        _ => [waiting.message.as_deref(), None],
    };
    Some([reason].into_iter().chain(details.into_iter().flatten()).collect::<Vec<_>>().join(": "))
}

fn unbound_claim(observed: &Observed) -> Option<Finding> {
    let claim = observed.claim.as_ref()?;
    claim.status.as_ref()?.phase.as_ref().filter(|phase| *phase != "Bound")?;
    let source = match claim.spec.as_ref()?.storage_class_name.as_deref() {
        None | Some("") => {
            "and has no storage class; set checkpoint.volume.storageClassName".into()
        }
        Some(class) => format!("of the storage class {class}"),
    };
    let message = format!("the claim {} is waiting for a volume {source}", claim.name_any());
    Some(Reason::ClaimUnavailable.because(message))
}
