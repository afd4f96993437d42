//! Asks for a savepoint from outside the cluster.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::wait::await_condition;
use kube::{Api, Client, ResourceExt};
use millrace_crds::{SavepointStatus, labels};
use millrace_dataflow::SavepointReference;
use serde_json::json;

use crate::job::StoredJob;

/// A suspended job must first get a coordinator, and a large state takes long to copy.
const PATIENCE: Duration = Duration::from_secs(600);

/// Has `job` take a savepoint, through the user's kubeconfig, and gives its name once it exists.
///
/// The namespace is by default that of the current context, and the name the time in UTC.
pub async fn savepoint(
    namespace: Option<&str>,
    job: &str,
    name: Option<&str>,
) -> anyhow::Result<String> {
    let now = || Timestamp::now().strftime("%Y%m%d-%H%M%S").to_string();
    let name = name.map_or_else(now, String::from);
    SavepointReference::check_name(&name).map_err(anyhow::Error::msg)?;
    let client = Client::try_default().await.context("cannot find a cluster")?;
    let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
    let jobs = Api::<StoredJob>::namespaced(client, &namespace);
    let found = jobs.get_opt(job).await?;
    let found = found.with_context(|| format!("the namespace {namespace} has no job {job}"))?;
    ensure!(!found.status().savepoints.contains(&name), "the job has a savepoint {name} already");

    let take = async {
        // A name is tried once, so an earlier attempt at it must be forgotten first.
        if outcome(&found, &name).is_some() {
            ask(&jobs, job, None, |job| outcome(job, &name).is_none()).await?;
        }
        ask(&jobs, job, Some(&name), |job| outcome(job, &name).is_some()).await
    };
    let answered = tokio::time::timeout(PATIENCE, take).await.with_context(|| {
        format!("the savepoint {name} is still to come; see `kubectl describe streamjob {job}`")
    })??;
    match outcome(&answered, &name).context("another savepoint was asked for meanwhile")?.failure {
        Some(failure) => bail!("the savepoint {name} was not taken: {failure}"),
        None => Ok(name),
    }
}

fn outcome(job: &StoredJob, name: &str) -> Option<SavepointStatus> {
    job.status().last_savepoint.filter(|last| last.name == name)
}

/// Sets the annotation, and waits for the answer or for somebody else to change it.
async fn ask(
    jobs: &Api<StoredJob>,
    job: &str,
    name: Option<&str>,
    is_answered: impl Fn(&StoredJob) -> bool,
) -> anyhow::Result<StoredJob> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {labels::SAVEPOINT: name}}}));
    jobs.patch(job, &PatchParams::default(), &patch).await?;
    let is_over = |job: Option<&StoredJob>| {
        job.is_none_or(|job| {
            is_answered(job) || job.annotations().get(labels::SAVEPOINT).map(|it| &**it) != name
        })
    };
    await_condition(jobs.clone(), job, is_over).await?.context("the job was deleted")
}
