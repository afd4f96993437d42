//! The objects that are made for a job, as they should be.

mod mounts;
mod placement;
mod pod;

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::{
    Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment,
};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, PodTemplateSpec, Secret, Service,
    ServicePort, ServiceSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::Resource;
use kube::api::ObjectMeta;
use millrace_crds::labels;

pub use self::mounts::{Mounts, POD_BASE};
pub use self::placement::placement_of;
pub use self::pod::Pods;
use crate::job::Job;

const TOKEN_KEY: &str = "token";
const DEFAULT_CLAIM_SIZE: &str = "1Gi";

/// What a pod does for its job.
#[derive(Clone, Copy, Debug)]
pub enum Role<'a> {
    Coordinator,
    Worker { region: &'a str },
}

impl Role<'_> {
    /// The labels of this role's pods. They also select them, and so can never change.
    fn labels(self, job: &Job) -> BTreeMap<String, String> {
        let mut all = job_labels(job);
        let component = match self {
            Role::Coordinator => "coordinator",
            Role::Worker { region } => {
                all.insert(labels::REGION.into(), region.into());
                "worker"
            }
        };
        all.insert(labels::COMPONENT.into(), component.into());
        all
    }

    fn selector(self, job: &Job) -> LabelSelector {
        LabelSelector { match_labels: Some(self.labels(job)), ..LabelSelector::default() }
    }
}

fn job_labels(job: &Job) -> BTreeMap<String, String> {
    [(labels::JOB.into(), job.names.job().into())].into()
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
        metadata: metadata(job, job.names.token(), job_labels(job)),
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
pub fn claim(job: &Job, found: Option<&PersistentVolumeClaim>) -> PersistentVolumeClaim {
    let volume = job.volume();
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
            ..metadata(job, job.names.claim(), job_labels(job))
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
    let labels = Role::Coordinator.labels(job);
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

/// The old pod goes first, since it may be the only one that can mount the volume.
pub fn coordinator(pods: &Pods) -> Deployment {
    let strategy = DeploymentStrategy { type_: Some("Recreate".into()), rolling_update: None };
    let name = pods.job.names.coordinator();
    deployment(pods.job, name, Role::Coordinator, 1, strategy, pods.coordinator())
}

/// A new pod comes first, so that the old one has a successor to hand over to.
pub fn workers(pods: &Pods, region: &str, replicas: i32) -> Deployment {
    let strategy = DeploymentStrategy {
        type_: Some("RollingUpdate".into()),
        rolling_update: Some(RollingUpdateDeployment {
            max_unavailable: Some(IntOrString::Int(0)),
            max_surge: Some(IntOrString::String("25%".into())),
        }),
    };
    let name = pods.job.names.workers(region);
    deployment(pods.job, name, Role::Worker { region }, replicas, strategy, pods.worker(region))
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
        metadata: metadata(job, name, role.labels(job)),
        spec: Some(DeploymentSpec {
            replicas: Some(replicas),
            selector: role.selector(job),
            strategy: Some(strategy),
            revision_history_limit: Some(1),
            template,
            ..DeploymentSpec::default()
        }),
        status: None,
    }
}

/// Whether `claim` holds the checkpoints of this coordinator.
pub fn mounts(coordinator: &Deployment, claim: &str) -> bool {
    let pod = coordinator.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    pod.iter()
        .flat_map(|pod| pod.volumes.iter().flatten())
        .filter(|volume| volume.name == pod::VOLUME_NAME)
        .filter_map(|volume| volume.persistent_volume_claim.as_ref())
        .any(|source| source.claim_name == claim)
}
