//! How far Kubernetes has come with a Deployment.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentStatus};

pub fn replicas(deployment: &Deployment) -> i32 {
    deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1)
}

pub fn has_ready_pod(deployment: &Deployment) -> bool {
    let ready = deployment.status.as_ref().and_then(|status| status.ready_replicas);
    replicas(deployment) > 0 && ready > Some(0)
}

/// Whether Kubernetes has acted on its latest spec.
pub fn is_seen(deployment: &Deployment) -> bool {
    current_status(deployment).is_some()
}

/// Whether no pod of an earlier template is left.
pub fn is_uniform(deployment: &Deployment) -> bool {
    current_status(deployment)
        .is_some_and(|it| it.replicas.unwrap_or(0) == it.updated_replicas.unwrap_or(0))
}

/// Whether its template has been shown to start, though there may be no room for all its pods.
pub fn is_proven(deployment: &Deployment) -> bool {
    is_uniform(deployment) && has_ready_pod(deployment)
}

/// Whether all the pods that it asks for are ready, and no others are left.
pub fn is_complete(deployment: &Deployment) -> bool {
    current_status(deployment).is_some_and(|it| {
        let counts = [it.replicas, it.updated_replicas, it.ready_replicas];
        counts.iter().all(|count| count.unwrap_or(0) == replicas(deployment))
    })
}

fn current_status(deployment: &Deployment) -> Option<&DeploymentStatus> {
    deployment.status.as_ref().filter(|it| it.observed_generation == deployment.metadata.generation)
}
