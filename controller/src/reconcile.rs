//! One round for one job.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::Store;
use kube::{Api, Client, Resource, ResourceExt};
use millrace_crds::{Phase, StreamJobStatus};
use serde_json::json;

use crate::apply::{MANAGER, apply};
use crate::course::Course;
use crate::decide::decide;
use crate::job::StoredJob;
use crate::load::load;
use crate::observe::observe;
use crate::reason::Reason;
use crate::{Settings, events, order, status};

/// Nothing tells the controller of a change inside a job, so it asks.
const POLL_CHANGING: Duration = Duration::from_secs(1);
const POLL_SETTLED: Duration = Duration::from_secs(5);

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    pub jobs: Store<StoredJob>,
}

pub async fn round(stored: Arc<StoredJob>, context: Arc<Context>) -> kube::Result<Action> {
    if stored.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let client = &context.client;
    let job = match load(&context, &stored).await? {
        Ok(job) => job,
        Err(finding) => {
            let status = status::of_invalid(&stored, finding, Timestamp::now());
            publish(client, &stored, &status).await?;
            // The remedy may be an edit of a ConfigMap.
            return Ok(Action::requeue(POLL_SETTLED));
        }
    };
    let mut observed = observe(client, &job, || context.jobs.state()).await?;
    observed.answer = order::submit(&job, &observed).await;
    let now = Timestamp::now();
    let course = Course::of(&job, &observed, now);
    let decision = decide(&job, &observed, &course);
    let shortfall = apply(client, &job, decision, &mut observed).await;
    let status = status::of(&job, &observed, &course, shortfall, now);
    publish(client, &stored, &status).await?;

    let at_rest = [Reason::Running, Reason::Completed, Reason::Suspended, Reason::Failed];
    let is_settled = at_rest.iter().any(|reason| reason.message_in(&status).is_some())
        || (job.version.is_err() && status.phase != Phase::Pending);
    let is_awaited = order::savepoint(&job).is_some();
    Ok(Action::requeue(if is_settled && !is_awaited { POLL_SETTLED } else { POLL_CHANGING }))
}

#[expect(clippy::needless_pass_by_value, reason = "kube's signature")]
pub fn retry(stored: Arc<StoredJob>, error: &kube::Error, _: Arc<Context>) -> Action {
    tracing::warn!(namespace = stored.namespace(), job = stored.name_any(), %error, "will retry");
    Action::requeue(POLL_SETTLED)
}

/// Writes `status`, and the Events that follow from it, if it has changed.
async fn publish(
    client: &Client,
    stored: &StoredJob,
    status: &StreamJobStatus,
) -> kube::Result<()> {
    let before = stored.status();
    if before == *status {
        return Ok(());
    }
    let (name, namespace) = (stored.name_any(), stored.namespace().unwrap_or_default());
    // The version makes the write fail if the cached job was stale, so no Event comes twice.
    let patch = Patch::Apply(json!({
        "apiVersion": StoredJob::api_version(&()),
        "kind": StoredJob::kind(&()),
        "metadata": {"resourceVersion": stored.resource_version()},
        "status": status,
    }));
    let jobs = Api::<StoredJob>::namespaced(client.clone(), &namespace);
    match jobs.patch_status(&name, &PatchParams::apply(MANAGER).force(), &patch).await {
        // The newer version is on its way, and starts another round.
        Err(kube::Error::Api(error)) if error.is_conflict() || error.is_not_found() => {
            return Ok(());
        }
        written => written?,
    };
    for event in events::between(&name, &before, status) {
        tracing::info!(namespace, job = name, note = event.note, "{}", event.reason);
        // One recorder for all would fold Events of one reason into the note of the first.
        let recorder = Recorder::new(client.clone(), MANAGER.into());
        recorder.publish(&event, &stored.object_ref(&())).await?;
    }
    Ok(())
}
