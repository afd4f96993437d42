//! The job's `files` and Secrets, as folders of its pods.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, PersistentVolumeClaimVolumeSource, Pod, PodTemplateSpec,
    SecretVolumeSource, Volume, VolumeMount,
};
use kube::api::ObjectMeta;
use millrace_plan::MountKind;
use serde::{Deserialize, Serialize};

use super::Role;

/// Where a job's relative paths start in its pods. At `/`, its `etc` would hide the system's.
pub const POD_BASE: &str = "/job";

/// Lists the mounts that a pod was made for.
const ANNOTATION: &str = "millrace.dev/mounts";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mount {
    path: String,
    kind: MountKind,
    name: String,
}

/// All the folders of one version of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mounts(Vec<Mount>);

impl Mounts {
    pub fn new(planned: Vec<millrace_plan::Mount>) -> Self {
        let mount =
            |it: millrace_plan::Mount| Mount { path: it.path, kind: it.kind, name: it.name };
        Self(planned.into_iter().map(mount).collect())
    }

    pub fn of_pod(pod: &Pod) -> Self {
        Self::listed_in(&pod.metadata).unwrap_or_default()
    }

    pub fn of_deployment(deployment: &Deployment) -> Self {
        let metadata = deployment.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref());
        metadata.and_then(Self::listed_in).unwrap_or_default()
    }

    fn listed_in(metadata: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(metadata.annotations.as_ref()?.get(ANNOTATION)?).ok()
    }

    pub fn include(&self, others: &Self) -> bool {
        others.0.iter().all(|mount| self.0.contains(mount))
    }

    /// Mounts them in the first container. Only workers read and write data, so the coordinator
    /// is not tied to the node of a claim.
    pub(super) fn add_to(&self, template: &mut PodTemplateSpec, role: Role) {
        let is_needed = |mount: &&Mount| {
            !matches!((role, mount.kind), (Role::Coordinator, MountKind::Claim { .. }))
        };
        let pod = template.spec.get_or_insert_default();
        for mount in self.0.iter().filter(is_needed) {
            let volume = mount.volume();
            pod.containers[0].volume_mounts.get_or_insert_default().push(VolumeMount {
                name: volume.name.clone(),
                mount_path: format!("{POD_BASE}/{}", mount.path),
                read_only: (mount.kind != MountKind::Claim { writable: true }).then_some(true),
                ..VolumeMount::default()
            });
            let volumes = pod.volumes.get_or_insert_default();
            if !volumes.contains(&volume) {
                volumes.push(volume);
            }
        }
    }

    pub(super) fn annotation(&self) -> (String, String) {
        (ANNOTATION.into(), serde_json::to_string(self).expect("mounts are plain data"))
    }
}

impl Mount {
    /// An object has one volume however often it is mounted, as the kubelet needs for claims.
    fn volume(&self) -> Volume {
        let name = self.name.clone();
        let named = |kind: &str| Volume {
            name: format!("{kind}-{:08x}", crc32fast::hash(self.name.as_bytes())),
            ..Volume::default()
        };
        match self.kind {
            MountKind::ConfigMap => Volume {
                config_map: Some(ConfigMapVolumeSource { name, ..Default::default() }),
                ..named("configmap")
            },
            MountKind::Secret => Volume {
                secret: Some(SecretVolumeSource { secret_name: Some(name), ..Default::default() }),
                ..named("secret")
            },
            MountKind::Claim { .. } => Volume {
                persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
                    claim_name: name,
                    read_only: None,
                }),
                ..named("claim")
            },
        }
    }
}
