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
    /// Takes a `checkpoint` that the planner has accepted.
    pub fn new(checkpoint: Checkpoint, namespace: &str, names: &Names) -> Self {
        if let Some(url) = checkpoint.url {
            let url = format!("{}/{namespace}/{}", url.trim_end_matches('/'), names.job());
            return Self::Bucket { url, secret: checkpoint.secret_ref.map(|secret| secret.name) };
        }
        let volume = checkpoint.volume.unwrap_or_default();
        Self::Claim { name: volume.claim_name.clone().unwrap_or_else(|| names.claim()), volume }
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
    let mut modes = claim.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten());
    modes.any(|mode| mode == "ReadWriteMany")
}

/// Where pods mount the claim of `job`.
pub fn folder_of(job: &str) -> String {
    format!("{STORES}/{job}")
}
