//! Where a job's store is, and which other job's store it restores from.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use millrace_crds::{AccessMode, Checkpoint, Volume};
use serde::{Deserialize, Serialize};

use crate::names::Names;

/// Holds a folder for each store on a claim. `restoreFrom` finds another job's beside its own.
const STORES: &str = "/var/lib/millrace";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Storage {
    /// `url` ends in the job's own folder.
    Bucket {
        url: String,
        secret: Option<String>,
    },
    Claim {
        name: String,
        volume: Volume,
    },
}

/// The claim of the job whose savepoint `restoreFrom` names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub job: String,
    pub claim: String,
    /// Whether pods on different nodes can mount it.
    pub is_shared: bool,
    /// Whether that job's coordinator has it mounted.
    pub is_in_use: bool,
}

impl Storage {
    /// The error names the field.
    pub fn new(checkpoint: Checkpoint, namespace: &str, names: &Names) -> Result<Self, String> {
        let Checkpoint { url, volume, secret_ref, .. } = checkpoint;
        match (url, volume, secret_ref) {
            (Some(_), Some(_), _) => {
                Err("spec.checkpoint: give `url` or `volume`, not both".into())
            }
            (None, _, Some(_)) => Err("spec.checkpoint.secretRef: this needs `url`".into()),
            (None, volume, None) => {
                let volume = volume.unwrap_or_default();
                let name = volume.claim_name.clone().unwrap_or_else(|| names.claim());
                Ok(Self::Claim { name, volume })
            }
            (Some(url), None, secret) if is_plain_s3(&url) => Ok(Self::Bucket {
                url: format!("{}/{namespace}/{}", url.trim_end_matches('/'), names.job()),
                secret: secret.map(|secret| secret.name),
            }),
            (Some(_), None, _) => Err("spec.checkpoint.url: expected s3://BUCKET/PREFIX, of \
                letters, digits and `-_./=`; credentials and the endpoint go in `secretRef`"
                .into()),
        }
    }

    pub fn claim(&self) -> Option<&str> {
        match self {
            Self::Bucket { .. } => None,
            Self::Claim { name, .. } => Some(name),
        }
    }

    /// Tells one store from another, in words.
    pub fn place(&self) -> String {
        match self {
            Self::Bucket { url, .. } => url.clone(),
            Self::Claim { name, .. } => format!("the claim {name}"),
        }
    }

    /// Whether every pod can reach it. A claim that was `found` counts for more than the spec.
    pub fn is_shared(&self, found: Option<&PersistentVolumeClaim>) -> bool {
        match self {
            Self::Bucket { .. } => true,
            Self::Claim { volume, .. } => {
                found.map_or(volume.access_mode == Some(AccessMode::ReadWriteMany), is_shared)
            }
        }
    }
}

pub fn is_shared(claim: &PersistentVolumeClaim) -> bool {
    let modes = claim.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten());
    modes.into_iter().any(|mode| mode == "ReadWriteMany")
}

/// Where pods mount the claim of `job`.
pub fn folder_of(job: &str) -> String {
    format!("{STORES}/{job}")
}

/// The URL becomes an argument of pods, where the kubelet would expand a `$(VARIABLE)`.
fn is_plain_s3(url: &str) -> bool {
    url.strip_prefix("s3://").is_some_and(|path| {
        path.starts_with(|first: char| first.is_ascii_alphanumeric())
            && path.chars().all(|it| it.is_ascii_alphanumeric() || "-_./=".contains(it))
    })
}
