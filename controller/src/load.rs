//! From a stored job to a checked one, with what its spec refers to.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Client, ResourceExt};
use millrace_dataflow::SavepointReference;
use millrace_plan::{ConfigMaps, Submission};

use crate::job::{Job, StoredJob, Version, check};
use crate::names::Names;
use crate::reason::{Finding, Reason};
use crate::reconcile::Context;
use crate::shape::Shape;
use crate::storage::{Origin, is_shared};
use crate::{Settings, rollout};

/// The job, or why it has nothing to run.
pub async fn load(context: &Context, stored: &StoredJob) -> kube::Result<Result<Job, Finding>> {
    let mut checked = match config_maps(&context.client, stored).await? {
        Ok(config_maps) => plan(stored.clone(), config_maps, context.settings.clone()).await,
        Err(missing) => Err(missing),
    };
    if let Ok((shape, version)) = &mut checked {
        shape.pods.origin = origin(context, stored, shape, version).await?;
    }
    Ok(Job::new(stored.clone(), checked))
}

/// They are read in every round, not watched, which would need the right to list those of the
/// whole cluster.
async fn config_maps(
    client: &Client,
    stored: &StoredJob,
) -> kube::Result<Result<ConfigMaps, Finding>> {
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
    Ok(Ok(config_maps))
}

/// Plans on a thread of its own, so that neither a slow plan nor a panic reaches other jobs.
async fn plan(
    stored: StoredJob,
    config_maps: ConfigMaps,
    settings: Settings,
) -> Result<(Shape, Version), Finding> {
    let planning = tokio::task::spawn_blocking(move || check(&stored, &config_maps, &settings));
    let checked =
        planning.await.map_err(|panic| format!("the planner failed on this spec: {panic}"));
    checked.flatten().map_err(|why| Reason::InvalidSpec.because(why))
}

/// The claim to mount for a `restoreFrom` that is yet to be applied. If there is none, it is left
/// to the coordinator to miss the savepoint: only it knows what an earlier namesake has applied.
async fn origin(
    context: &Context,
    stored: &StoredJob,
    shape: &Shape,
    version: &Version,
) -> kube::Result<Option<Origin>> {
    let applied = stored.status().restored_from;
    let wanted = version.restore_from.as_ref().filter(|it| Some(*it) != applied.as_ref());
    let other = wanted.and_then(|it| Names::new(&it.parse::<SavepointReference>().ok()?.job?).ok());
    let (Some(other), Some(own_claim)) = (other, shape.pods.storage.claim()) else {
        return Ok(None);
    };
    let (client, namespace) = (&context.client, stored.namespace().unwrap_or_default());
    let job = context.jobs.get(&ObjectRef::new(other.job()).within(&namespace));
    let claim = job.and_then(|job| job.claim_name()).unwrap_or_else(|| other.claim());
    if claim == own_claim || other.job() == stored.name_any() {
        return Ok(None);
    }
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &namespace);
    let deployments = Api::<Deployment>::namespaced(client.clone(), &namespace);
    let found = claims.get_opt(&claim).await?;
    let coordinator = deployments.get_opt(&other.coordinator()).await?;
    Ok(found.filter(|found| found.metadata.deletion_timestamp.is_none()).map(|found| Origin {
        job: other.job().to_owned(),
        claim,
        is_shared: is_shared(&found),
        is_in_use: coordinator.as_ref().is_some_and(rollout::has_ready_pod),
    }))
}
