//! Carries out a decision.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use uuid::Uuid;

use crate::children;
use crate::decide::{Change, Decision};
use crate::job::Job;
use crate::observe::Observed;
use crate::reason::{Finding, Reason};

/// Who the controller is, in managed fields and Events.
pub const MANAGER: &str = "millrace";

/// What was left undone.
#[derive(Debug, Default)]
pub struct Shortfall {
    /// These keep the job from being ready.
    pub obstacles: Vec<Finding>,
    /// These do not.
    pub notices: Vec<String>,
}

/// Makes every change that can be made, and brings the Deployments of `observed` up to date.
pub async fn apply(
    client: &Client,
    job: &Job,
    decision: Decision,
    observed: &mut Observed,
) -> Shortfall {
    let mut shortfall = Shortfall { obstacles: decision.obstacles, notices: Vec::new() };
    for change in decision.changes {
        let Err(error) = make(client, job, &change, observed).await else { continue };
        let cause = match error {
            kube::Error::Api(status) => status.message,
            other => other.to_string(),
        };
        let message = format!("cannot {}: {cause}", describe(job, &change));
        // A job runs as well as before on a claim that cannot be resized.
        if matches!(change, Change::ApplyClaim(_)) && observed.claim.is_some() {
            shortfall.notices.push(message);
        } else {
            shortfall.obstacles.push(Reason::ApplyFailed.because(message));
        }
    }
    shortfall
}

async fn make(
    client: &Client,
    job: &Job,
    change: &Change,
    observed: &mut Observed,
) -> kube::Result<()> {
    match change {
        Change::CreateToken => {
            let secret = children::secret(job, &Uuid::new_v4().simple().to_string());
            api(client, job).create(&PostParams::default(), &secret).await?;
        }
        Change::ApplyClaim(claim) => drop(server_side(client, job, &**claim).await?),
        Change::SetClaimOwners(owners) => {
            let patch = Patch::Merge(json!({"metadata": {"ownerReferences": owners}}));
            let claims = api::<PersistentVolumeClaim>(client, job);
            let name = job.storage().claim().unwrap_or_default();
            claims.patch(name, &PatchParams::default(), &patch).await?;
        }
        Change::ApplyService(service) => drop(server_side(client, job, &**service).await?),
        Change::ApplyDeployment(deployment) => {
            let applied = server_side(client, job, &**deployment).await?;
            observed.deployments.insert(applied.name_any(), applied);
        }
        Change::DeleteDeployment(name) => {
            api::<Deployment>(client, job).delete(name, &DeleteParams::background()).await?;
        }
    }
    Ok(())
}

fn describe(job: &Job, change: &Change) -> String {
    match change {
        Change::CreateToken => format!("create the Secret {}", job.names.token()),
        Change::ApplyClaim(claim) => format!("apply the claim {}", claim.name_any()),
        Change::SetClaimOwners(_) => format!("apply onDelete to {}", job.storage().place()),
        Change::ApplyService(service) => format!("apply the Service {}", service.name_any()),
        Change::ApplyDeployment(wanted) => format!("apply the Deployment {}", wanted.name_any()),
        Change::DeleteDeployment(name) => format!("delete the Deployment {name}"),
    }
}

fn api<K>(client: &Client, job: &Job) -> Api<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
{
    Api::namespaced(client.clone(), job.namespace())
}

async fn server_side<K>(client: &Client, job: &Job, child: &K) -> kube::Result<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    let forced = PatchParams::apply(MANAGER).force();
    api(client, job).patch(&child.name_any(), &forced, &Patch::Apply(child)).await
}
