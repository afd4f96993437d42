//! The job's `files` and Secrets, as folders of its pods.

use std::path::Path;

use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, PersistentVolumeClaimVolumeSource, PodTemplateSpec, SecretVolumeSource,
    Volume, VolumeMount,
};
use millrace_plan::MountKind;
use serde::{Deserialize, Serialize};

use super::Role;

/// Where a job's relative paths start in its pods. At `/`, its `etc` would hide the system's.
pub const POD_BASE: &str = "/job";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mount {
    path: String,
    kind: MountKind,
    name: String,
    /// Only the version before needs it. It may be gone, which may be the reason for the edit.
    is_left_over: bool,
}

/// All the folders of one version of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mounts(Vec<Mount>);

impl Mounts {
    pub fn new(planned: Vec<millrace_plan::Mount>) -> Self {
        let mount = |it: millrace_plan::Mount| Mount {
            path: it.path,
            kind: it.kind,
            name: it.name,
            is_left_over: false,
        };
        Self(planned.into_iter().map(mount).collect())
    }

    pub fn include(&self, others: &Self) -> bool {
        let has = |it: &Mount| {
            self.0
                .iter()
                .any(|own| (&own.path, own.kind, &own.name) == (&it.path, it.kind, &it.name))
        };
        others.0.iter().all(has)
    }

    /// These, and as many of the `running` version's as fit beside them.
    pub fn beside(&self, running: &Self) -> Self {
        if running.include(self) {
            return running.clone();
        }
        let is_free = |old: &&Mount| {
            let overlaps = |a: &Mount, b: &Mount| Path::new(&a.path).starts_with(&b.path);
            !self.0.iter().any(|new| overlaps(new, old) || overlaps(old, new))
        };
        let kept = running.0.iter().filter(is_free);
        let left_over = kept.map(|old| Mount { is_left_over: true, ..old.clone() });
        Self(self.0.iter().cloned().chain(left_over).collect())
    }

    /// Mounts them in the first container. Only workers read and write data, so the coordinator
    /// is not tied to the node of a claim.
    pub(super) fn add_to(&self, template: &mut PodTemplateSpec, role: Role) {
        let is_needed = |mount: &&Mount| {
            !matches!(
                (role, mount.kind),
                (Role::Coordinator | Role::Trial, MountKind::Claim { .. })
            )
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
            if volumes.iter().all(|it| it.name != volume.name) {
                volumes.push(volume);
            }
        }
    }
}

impl Mount {
    /// An object has one volume however often it is mounted, as the kubelet needs for claims.
    fn volume(&self) -> Volume {
        let (name, optional) = (self.name.clone(), self.is_left_over.then_some(true));
        let named = |kind: &str| Volume {
            name: format!("{kind}-{:08x}", crc32fast::hash(self.name.as_bytes())),
            ..Volume::default()
        };
        match self.kind {
            MountKind::ConfigMap => Volume {
                config_map: Some(ConfigMapVolumeSource { name, optional, ..Default::default() }),
                ..named("configmap")
            },
            MountKind::Secret => Volume {
                secret: Some(SecretVolumeSource {
                    secret_name: Some(name),
                    optional,
                    ..Default::default()
                }),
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
