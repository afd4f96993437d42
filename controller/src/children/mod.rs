//! The objects that are made for a job, as they should be.

mod mounts;
mod placement;
mod pod;
mod store;

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::{
    Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment,
};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod, PodTemplateSpec, Secret, Service,
    ServicePort, ServiceSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use millrace_crds::{Volume, labels};

pub use self::mounts::{Mounts, POD_BASE};
pub use self::placement::placement_of;
pub use self::pod::{CONTAINER, Pods};
use crate::job::Job;
use crate::storage::Storage;

const TOKEN_KEY: &str = "token";
const DEFAULT_CLAIM_SIZE: &str = "1Gi";

/// Says where the store of a pod's job is.
const STORE_ANNOTATION: &str = "millrace.dev/store";

/// Holds a hash of a pod's template, as it was before Kubernetes filled in its defaults.
const TEMPLATE_ANNOTATION: &str = "millrace.dev/template";

/// What a pod does for its job.
#[derive(Clone, Copy, Debug)]
pub enum Role<'a> {
    Coordinator,
    /// A coordinator with an empty store, which nobody calls. It shows that such a pod can start.
    Trial,
    Worker {
        region: &'a str,
    },
}

impl Role<'_> {
    /// The labels of this role's pods. They also select them, and so can never change.
    fn labels(self, job: &str) -> BTreeMap<String, String> {
        let mut all = job_labels(job);
        let component = match self {
            Role::Coordinator => "coordinator",
            Role::Trial => "trial",
            Role::Worker { region } => {
                all.insert(labels::REGION.into(), region.into());
                "worker"
            }
        };
        all.insert(labels::COMPONENT.into(), component.into());
        all
    }

    fn selector(self, job: &str) -> LabelSelector {
        LabelSelector { match_labels: Some(self.labels(job)), ..LabelSelector::default() }
    }
}

fn job_labels(job: &str) -> BTreeMap<String, String> {
    [(labels::JOB.into(), job.into())].into()
}

fn metadata(job: &Job, name: String, labels: BTreeMap<String, String>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        labels: Some(labels),
        owner_references: job.stored.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    }
}

/// Immutable, so that a new token means a new uid, which the pod templates follow.
pub fn secret(job: &Job, token: &str) -> Secret {
    Secret {
        metadata: metadata(job, job.names.token(), job_labels(job.names.job())),
        data: Some([(TOKEN_KEY.into(), ByteString(token.into()))].into()),
        immutable: Some(true),
        ..Secret::default()
    }
}

/// The token of a [`secret`].
pub fn token_in(secret: &Secret) -> Option<&str> {
    str::from_utf8(&secret.data.as_ref()?.get(TOKEN_KEY)?.0).ok()
}

/// What the job leaves unset stays as it is in the claim that was `found`. The owner is left
/// out: it is set apart, so that a change that is refused here cannot hold up `onDelete`.
pub fn claim(
    job: &Job,
    volume: &Volume,
    found: Option<&PersistentVolumeClaim>,
) -> PersistentVolumeClaim {
    let volume = volume.clone();
    let found = found.and_then(|claim| claim.spec.clone()).unwrap_or_default();
    let size = (volume.size)
        .or_else(|| found.resources?.requests?.remove("storage"))
        .unwrap_or_else(|| Quantity(DEFAULT_CLAIM_SIZE.into()));
    let access_modes = match (volume.access_mode, found.access_modes) {
        (None, Some(modes)) => modes,
        (mode, _) => vec![format!("{:?}", mode.unwrap_or_default())],
    };
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            owner_references: None,
            ..metadata(job, job.names.claim(), job_labels(job.names.job()))
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(access_modes),
            storage_class_name: volume.storage_class_name.or(found.storage_class_name),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), size)].into()),
                limits: None,
            }),
            ..PersistentVolumeClaimSpec::default()
        }),
        status: None,
    }
}

pub fn service(job: &Job) -> Service {
    let labels = Role::Coordinator.labels(job.names.job());
    Service {
        metadata: metadata(job, job.names.coordinator(), labels.clone()),
        spec: Some(ServiceSpec {
            selector: Some(labels),
            ports: Some(vec![ServicePort {
                name: Some(pod::PORT_NAME.into()),
                port: millrace_engine::PORT.into(),
                ..ServicePort::default()
            }]),
            ..ServiceSpec::default()
        }),
        status: None,
    }
}

/// On shared storage a second pod stands by, and they are replaced one at a time. Otherwise the
/// old pod goes first, since it may be the only one that can mount the volume.
pub fn coordinator(pods: &Pods, is_needed: bool) -> Deployment {
    let has_standby = pods.is_shared && pods.settings.origin.as_ref().is_none_or(|it| it.is_shared);
    let replicas = i32::from(is_needed) * if has_standby { 2 } else { 1 };
    let strategy = if pods.is_shared { rolling(IntOrString::Int(1)) } else { recreate() };
    let (name, role) = (pods.job.names.coordinator(), Role::Coordinator);
    deployment(pods.job, name, role, replicas, strategy, pods.coordinator(role))
}

pub fn trial(pods: &Pods) -> Deployment {
    let (name, role) = (pods.job.names.trial(), Role::Trial);
    deployment(pods.job, name, role, 1, recreate(), pods.coordinator(role))
}

/// All new pods start at once, as far as there is room, so that each channel moves only once.
pub fn workers(pods: &Pods, region: &str, replicas: i32) -> Deployment {
    let strategy = rolling(IntOrString::String("100%".into()));
    let name = pods.job.names.workers(region);
    deployment(pods.job, name, Role::Worker { region }, replicas, strategy, pods.worker(region))
}

fn recreate() -> DeploymentStrategy {
    DeploymentStrategy { type_: Some("Recreate".into()), rolling_update: None }
}

/// A new pod comes first, so that the old one has a successor to hand over to.
fn rolling(surge: IntOrString) -> DeploymentStrategy {
    DeploymentStrategy {
        type_: Some("RollingUpdate".into()),
        rolling_update: Some(RollingUpdateDeployment {
            max_unavailable: Some(IntOrString::Int(0)),
            max_surge: Some(surge),
        }),
    }
}

fn deployment(
    job: &Job,
    name: String,
    role: Role,
    replicas: i32,
    strategy: DeploymentStrategy,
    template: PodTemplateSpec,
) -> Deployment {
    Deployment {
        metadata: metadata(job, name, role.labels(job.names.job())),
        spec: Some(DeploymentSpec {
            replicas: Some(replicas),
            selector: role.selector(job.names.job()),
            strategy: Some(strategy),
            revision_history_limit: Some(1),
            template,
            ..DeploymentSpec::default()
        }),
        status: None,
    }
}

/// Whether the job of this Deployment has that store.
pub fn uses(deployment: &Deployment, storage: &Storage) -> bool {
    annotation(deployment, STORE_ANNOTATION) == Some(&storage.place())
}

pub fn have_same_pods(one: &Deployment, other: &Deployment) -> bool {
    annotation(one, TEMPLATE_ANNOTATION) == annotation(other, TEMPLATE_ANNOTATION)
}

/// Whether `pod` has the newest template of `deployment`.
pub fn is_made_by(pod: &Pod, deployment: &Deployment) -> bool {
    pod.annotations().get(TEMPLATE_ANNOTATION) == annotation(deployment, TEMPLATE_ANNOTATION)
}

fn annotation<'a>(deployment: &'a Deployment, key: &str) -> Option<&'a String> {
    deployment.spec.as_ref()?.template.metadata.as_ref()?.annotations.as_ref()?.get(key)
}
