//! How pods reach the store.

use k8s_openapi::api::core::v1::{
    EmptyDirVolumeSource, EnvFromSource, PersistentVolumeClaimVolumeSource, PodAffinityTerm,
    PodSpec, SecretEnvSource, Volume, VolumeMount,
};

use super::Role;
use crate::storage::{Origin, Storage, folder_of};

const OWN: &str = "checkpoints";
const ORIGIN: &str = "restore-from";

/// Gives the first container the store of `job`. A trial gets an empty one in its place.
pub fn connect(pod: &mut PodSpec, role: Role, job: &str, storage: &Storage) {
    if let Storage::Bucket { secret: Some(name), .. } = storage {
        let secret_ref = Some(SecretEnvSource { name: name.clone(), optional: None });
        pod.containers[0].env_from = Some(vec![EnvFromSource { secret_ref, ..Default::default() }]);
    }
    let state = match (role, storage) {
        (Role::Trial, _) => {
            let empty_dir = Some(EmptyDirVolumeSource::default());
            mount(pod, job, Volume { name: OWN.into(), empty_dir, ..Volume::default() }, None)
        }
        (_, Storage::Claim { name, .. }) => mount(pod, job, claim(OWN, name, None), None),
        (_, Storage::Bucket { url, .. }) => url.clone(),
    };
    pod.containers[0].args.get_or_insert_default().extend(["--state".into(), state]);
}

/// Lets a coordinator read the savepoints of another job.
pub fn connect_origin(pod: &mut PodSpec, origin: &Origin) {
    let read_only = Some(true);
    mount(pod, &origin.job, claim(ORIGIN, &origin.claim, read_only), read_only);
    if origin.is_in_use && !origin.is_shared {
        let affinity = pod.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
        let terms = &mut affinity.required_during_scheduling_ignored_during_execution;
        terms.get_or_insert_default().push(PodAffinityTerm {
            label_selector: Some(Role::Coordinator.selector(&origin.job)),
            topology_key: super::pod::HOSTNAME.into(),
            ..PodAffinityTerm::default()
        });
    }
}

fn claim(volume: &str, claim: &str, read_only: Option<bool>) -> Volume {
    let source = PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only };
    Volume { name: volume.into(), persistent_volume_claim: Some(source), ..Volume::default() }
}

/// Mounts `volume` as the store of `job`, and says where.
fn mount(pod: &mut PodSpec, job: &str, volume: Volume, read_only: Option<bool>) -> String {
    pod.containers[0].volume_mounts.get_or_insert_default().push(VolumeMount {
        name: volume.name.clone(),
        mount_path: folder_of(job),
        read_only,
        ..VolumeMount::default()
    });
    pod.volumes.get_or_insert_default().push(volume);
    folder_of(job)
}
