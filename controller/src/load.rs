//! From a stored job to a checked one, with what it reads from ConfigMaps.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, ResourceExt};
use millrace_plan::{ConfigMaps, Submission};

use crate::job::{Job, StoredJob};
use crate::reason::{Finding, Reason};

/// The job, or why it cannot be planned. ConfigMaps are read in every round, not watched, which
/// would need the right to list those of the whole cluster.
pub async fn load(client: &Client, stored: &StoredJob) -> kube::Result<Result<Job, Finding>> {
    let api = Api::<ConfigMap>::namespaced(client.clone(), &stored.namespace().unwrap_or_default());
    // What is wrong with the spec is left for the check to say.
    let spec = stored.spec().ok();
    let names = spec.as_ref().and_then(|spec| Submission::config_maps_of(spec).ok());
    let mut config_maps = ConfigMaps::new();
    for name in names.unwrap_or_default() {
        let Some(found) = api.get_opt(name).await? else {
            let message = format!("the ConfigMap {name} does not exist; create it");
            return Ok(Err(Reason::ConfigMapMissing.because(message)));
        };
        config_maps.insert(name.to_owned(), found.data.unwrap_or_default());
    }
    Ok(check(stored.clone(), config_maps).await.map_err(|why| Reason::InvalidSpec.because(why)))
}

/// Plans on a thread of its own, so that neither a slow plan nor a panic reaches other jobs.
async fn check(stored: StoredJob, config_maps: ConfigMaps) -> Result<Job, String> {
    let planning = tokio::task::spawn_blocking(move || Job::check(stored, &config_maps));
    planning.await.map_err(|panic| format!("the planner failed on this spec: {panic}"))?
}
