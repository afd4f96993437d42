//! The Kubernetes operator.
//!
//! Each job is reconciled in rounds, and only the first and third part of a round do I/O:
//!
//! ```text
//! observe ──▶ course, decide ──▶ apply ──▶ status, events
//! children,   which version, and          what to tell
//! report      changes to the children     the user
//! ```
//!
//! Steps and widths reach a job through its coordinator, never through a pod template, so
//! editing them restarts no pod, unless they name another Secret.

mod apply;
mod children;
mod course;
mod decide;
mod diagnose;
mod events;
mod job;
mod load;
mod memory;
mod names;
mod observe;
mod order;
mod out_of_memory;
mod pod_template;
mod progress;
mod reason;
mod reconcile;
mod rollout;
mod savepoint;
mod shape;
mod status;
mod storage;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::runtime::controller::{Controller, Error};
use kube::runtime::watcher::Config;
use kube::{Api, Client};
use millrace_crds::labels;
use serde::{Deserialize, Serialize};

pub use crate::children::POD_BASE;
use crate::job::StoredJob;
use crate::reconcile::Context;
pub use crate::savepoint::savepoint;

/// What the pods of jobs inherit from the operator's installation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The image of jobs that name none.
    pub image: String,
    /// `Always`, `IfNotPresent` or `Never`.
    pub image_pull_policy: String,
    /// Secrets, in each job's namespace, to pull images with.
    pub image_pull_secrets: Vec<String>,
}

/// Reconciles the jobs of all namespaces until SIGTERM or SIGINT.
///
/// It fails only if it finds no credentials for a cluster. Everything else is tried again.
pub async fn run(settings: Settings) -> Result<(), kube::Error> {
    let client = Client::try_default().await?;
    let controller = Controller::new(Api::<StoredJob>::all(client.clone()), Config::default())
        .owns(Api::<Deployment>::all(client.clone()), Config::default().labels(labels::JOB))
        .shutdown_on_signal();
    tracing::info!(image = settings.image, "watching StreamJobs");
    let context = Context { client, settings, jobs: controller.store() };
    controller
        .run(reconcile::round, reconcile::retry, Arc::new(context))
        .for_each(async |outcome| {
            if let Err(Error::QueueError(error)) = outcome {
                tracing::warn!(%error, "cannot watch the cluster");
            }
        })
        .await;
    Ok(())
}
