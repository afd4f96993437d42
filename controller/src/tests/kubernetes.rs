//! What Kubernetes does with Deployments, as far as the controller relies on it.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::parse;
use crate::children::is_made_by;
use crate::observe::{Observed, is_in_phase};
use crate::rollout;

/// Starts the pods of every Deployment, but for those whose spec `is_broken`. In a rolling update
/// the old pods then stay.
pub fn run(observed: &mut Observed, is_broken: fn(&Value) -> bool) {
    let before = std::mem::take(&mut observed.pods);
    for (name, deployment) in &mut observed.deployments {
        let Some(spec) = deployment.spec.as_ref().map(|spec| json!(spec)) else { continue };
        let replicas = rollout::replicas(deployment) as usize;
        let mut pod = spec["template"].clone();
        pod["metadata"]["name"] = json!(name);
        let is_broken = is_broken(&pod["spec"]);
        pod["status"] = json!({"phase": "Running"});
        if is_broken {
            let why = json!({"type": "PodScheduled", "reason": "Unschedulable", "status": "False"});
            pod["status"] = json!({"phase": "Pending", "conditions": [why]});
        }
        let mut pods: Vec<Pod> = vec![parse(pod); replicas];
        if is_broken && spec["strategy"]["type"] == "RollingUpdate" {
            let old =
                before.iter().filter(|it| it.name_any() == *name && is_in_phase(it, "Running"));
            pods.extend(old.filter(|it| !is_made_by(it, deployment)).take(replicas).cloned());
        }
        deployment.status = parse(json!({
            "observedGeneration": deployment.metadata.generation,
            "replicas": pods.len(),
            "updatedReplicas": replicas,
            "readyReplicas": pods.iter().filter(|it| is_in_phase(it, "Running")).count(),
        }));
        observed.pods.extend(pods);
    }
}
