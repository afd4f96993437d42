//! Reads what there is of a job: its children, and its coordinator's report.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim, Pod, Secret, Service};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use millrace_crds::labels;
use millrace_engine::{JobReport, Token};

use crate::job::{Job, StoredJob, owns};
use crate::reason::Reason;
use crate::{children, remount};

/// The objects that bear the names of a job's children, whoever owns them.
#[derive(Clone, Default)]
pub struct Observed {
    pub token: Option<Secret>,
    pub claim: Option<PersistentVolumeClaim>,
    pub service: Option<Service>,
    /// By name. Also has those of regions that the job no longer has.
    pub deployments: BTreeMap<String, Deployment>,
    /// Read only while the job is not ready, or its folders are changing.
    pub pods: Vec<Pod>,
    /// The kubelet tells of a missing Secret nowhere else. Read only while a pod is pending.
    pub failed_mounts: Vec<Event>,
    /// The other jobs of the namespace, and their coordinators. Read only while the job's own
    /// coordinator has yet to mount its claim.
    pub neighbours: Neighbours,
    /// The coordinator's answer, or why it gave none. It is not asked without a ready pod, or
    /// while pods lack the job's folders.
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

    pub fn has_ready_coordinator(&self, job: &Job) -> bool {
        let status = self.coordinator(job).and_then(|found| found.status.as_ref());
        status.is_some_and(|status| status.ready_replicas > Some(0))
    }

    /// Whether the job's coordinator already has the claim that the job asks for.
    pub fn holds_claim(&self, job: &Job) -> bool {
        self.coordinator(job).is_some_and(|found| children::mounts(found, &job.claim_name()))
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
    let (token, claim, service, listed) = tokio::try_join!(
        async { Api::namespaced(client.clone(), namespace).get_opt(&job.names.token()).await },
        async { Api::namespaced(client.clone(), namespace).get_opt(&job.claim_name()).await },
        async {
            Api::namespaced(client.clone(), namespace).get_opt(&job.names.coordinator()).await
        },
        deployments.list(&labelled),
    )?;
    let mut observed = Observed { token, claim, service, ..Observed::default() };
    observed.deployments.extend(listed.into_iter().map(by_name));

    let workers = job.widths.keys().map(|region| job.names.workers(region));
    let mut unlisted: Vec<_> = workers.chain([job.names.coordinator()]).collect();
    unlisted.retain(|name| !observed.deployments.contains_key(name));
    let namesakes = try_join_all(unlisted.iter().map(|name| deployments.get_opt(name))).await?;
    observed.deployments.extend(namesakes.into_iter().flatten().map(by_name));

    if Reason::Running.message_in(&job.stored.status()).is_none()
        || remount::is_pending(job, &observed)
    {
        observed.pods = Api::namespaced(client.clone(), namespace).list(&labelled).await?.items;
    }
    if observed.pods.iter().any(|pod| is_in_phase(pod, "Pending")) {
        let failed = ListParams::default().fields("reason=FailedMount");
        observed.failed_mounts =
            Api::namespaced(client.clone(), namespace).list(&failed).await?.items;
    }
    if !observed.holds_claim(job) {
        let others = format!("{0},{0}!={1},!{2}", labels::JOB, job.names.job(), labels::REGION);
        let coordinators = deployments.list(&ListParams::default().labels(&others)).await?.items;
        let mut jobs = all_jobs();
        jobs.retain(|other| {
            other.namespace().as_deref() == Some(namespace) && other.name_any() != job.names.job()
        });
        observed.neighbours = Neighbours { jobs, coordinators };
    }
    observed.answer = submit(job, &observed).await;
    Ok(observed)
}

pub fn is_in_phase(pod: &Pod, phase: &str) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some(phase)
}

fn by_name(deployment: Deployment) -> (String, Deployment) {
    (deployment.name_any(), deployment)
}

/// Hands the coordinator the definition, which is also how it is polled. This comes before any
/// change to the workers, so that an edit that it refuses leaves them as they are.
async fn submit(job: &Job, observed: &Observed) -> Option<Result<JobReport, String>> {
    // The token goes to no Service but the job's own.
    observed.service.as_ref().filter(|service| owns(&job.stored, *service))?;
    if !observed.has_ready_coordinator(job) || remount::is_pending(job, observed) {
        return None;
    }
    let secret = observed.token.as_ref().filter(|secret| owns(&job.stored, *secret))?;
    let token = Token::new(children::token_in(secret)?);
    let answer = async {
        let coordinator = millrace_engine::Client::new(&job.coordinator_address(), &token)?;
        let definition = Some(job.definition());
        coordinator
            .submit(&millrace_engine::Order {
                definition,
                suspend: false,
                has_run: false,
                savepoint: None,
            })
            .await
    };
    Some(answer.await.map_err(|error| format!("{error:#}")))
}
