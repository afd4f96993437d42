//! Reads what there is of a job: its children and their pods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{OptionFuture, try_join_all};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod, Secret, Service};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use millrace_crds::labels;
use millrace_engine::JobReport;

use crate::children;
use crate::job::{Job, StoredJob, owns};

/// The objects that bear the names of a job's children, whoever owns them.
#[derive(Clone, Default)]
pub struct Observed {
    pub token: Option<Secret>,
    pub claim: Option<PersistentVolumeClaim>,
    pub service: Option<Service>,
    /// By name. Also has those of regions that the job no longer has.
    pub deployments: BTreeMap<String, Deployment>,
    pub pods: Vec<Pod>,
    /// The kubelet tells of a missing Secret nowhere else. Read only while a pod is pending.
    pub failed_mounts: Vec<Event>,
    /// The other jobs of the namespace, and their coordinators. Read only while the job's own
    /// coordinator has yet to mount its claim.
    pub neighbours: Neighbours,
    /// The coordinator's answer, or why it gave none. It is not asked without a ready pod.
    pub answer: Option<Result<JobReport, String>>,
}

/// Those who might want the same claim.
#[derive(Clone, Default)]
pub struct Neighbours {
    pub jobs: Vec<Arc<StoredJob>>,
    pub coordinators: Vec<Deployment>,
}

impl Observed {
    pub fn report(&self) -> Option<&JobReport> {
        self.answer.as_ref()?.as_ref().ok()
    }

    /// The Deployment of this name, if it is the job's.
    pub fn deployment(&self, job: &Job, name: &str) -> Option<&Deployment> {
        self.deployments.get(name).filter(|deployment| owns(&job.stored, *deployment))
    }

    pub fn coordinator(&self, job: &Job) -> Option<&Deployment> {
        self.deployment(job, &job.names.coordinator())
    }

    /// The job's own Deployments.
    pub fn ours(&self, job: &Job) -> impl Iterator<Item = &Deployment> {
        self.deployments.values().filter(|deployment| owns(&job.stored, *deployment))
    }

    /// Those that are neither stopping nor over.
    pub fn live_pods(&self) -> impl Iterator<Item = &Pod> {
        let staying = self.pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        staying.filter(|pod| !is_in_phase(pod, "Failed") && !is_in_phase(pod, "Succeeded"))
    }
}

/// Reads from the API server, not from a cache, so that the controller needs no right to list
/// Secrets, and sees an object that has a child's name but not its labels.
pub async fn observe(
    client: &Client,
    job: &Job,
    all_jobs: impl FnOnce() -> Vec<Arc<StoredJob>>,
) -> kube::Result<Observed> {
    let namespace = job.namespace();
    let deployments = Api::<Deployment>::namespaced(client.clone(), namespace);
    let labelled = ListParams::default().labels(&format!("{}={}", labels::JOB, job.names.job()));
    let claims = Api::namespaced(client.clone(), namespace);
    let claim = OptionFuture::from(job.storage().claim().map(|name| claims.get_opt(name)));
    let (token, claim, service, listed, pods) = tokio::try_join!(
        async { Api::namespaced(client.clone(), namespace).get_opt(&job.names.token()).await },
        async { claim.await.unwrap_or(Ok(None)) },
        async {
            Api::namespaced(client.clone(), namespace).get_opt(&job.names.coordinator()).await
        },
        deployments.list(&labelled),
        async { Api::<Pod>::namespaced(client.clone(), namespace).list(&labelled).await },
    )?;
    let mut observed = Observed { token, claim, service, pods: pods.items, ..Observed::default() };
    observed.deployments.extend(listed.into_iter().map(by_name));

    let workers = job
        .shape
        .widths
        .keys()
        .chain(job.memory.good.widths.keys())
        .map(|region| job.names.workers(region));
    let mut unlisted: BTreeSet<_> =
        workers.chain([job.names.coordinator(), job.names.trial()]).collect();
    unlisted.retain(|name| !observed.deployments.contains_key(name));
    let namesakes = try_join_all(unlisted.iter().map(|name| deployments.get_opt(name))).await?;
    observed.deployments.extend(namesakes.into_iter().flatten().map(by_name));

    if observed.pods.iter().any(|pod| is_in_phase(pod, "Pending")) {
        let failed = ListParams::default().fields("reason=FailedMount");
        observed.failed_mounts =
            Api::namespaced(client.clone(), namespace).list(&failed).await?.items;
    }
    if !observed.coordinator(job).is_some_and(|found| children::uses(found, job.storage())) {
        let others = format!("{0},{0}!={1},!{2}", labels::JOB, job.names.job(), labels::REGION);
        let coordinators = deployments.list(&ListParams::default().labels(&others)).await?.items;
        let mut jobs = all_jobs();
        jobs.retain(|other| {
            other.namespace().as_deref() == Some(namespace) && other.name_any() != job.names.job()
        });
        observed.neighbours = Neighbours { jobs, coordinators };
    }
    Ok(observed)
}

pub fn is_in_phase(pod: &Pod, phase: &str) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some(phase)
}

fn by_name(deployment: Deployment) -> (String, Deployment) {
    (deployment.name_any(), deployment)
}
