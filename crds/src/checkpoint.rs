//! Where a job's state is kept, and which state it starts from.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, SecretRef};

/// How often state is saved, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checkpoint {
    /// The time between checkpoints, and so the longest that output waits. The default is `1s`.
    pub interval: Option<String>,

    /// The volume that holds checkpoints, the journal and dead letters.
    pub volume: Option<Volume>,

    /// An S3 bucket to use instead of a volume, as `s3://BUCKET/PREFIX`. The job keeps to the
    /// folder `NAMESPACE/JOB` under it.
    pub url: Option<String>,

    /// A Secret with the settings for `url`, such as `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`
    /// and `AWS_ENDPOINT_URL`.
    pub secret_ref: Option<SecretRef>,

    /// A savepoint to go back to: `NAME`, or `JOB/NAME` for another job's. It is applied once,
    /// when the value changes.
    pub restore_from: Option<String>,

    /// Steps whose state is to be discarded, each with a label such as today's date. A step is
    /// reset once, when its label changes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reset: BTreeMap<String, AnyValue>,
}

/// A persistent volume for the job's store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    /// The size to claim. The default is `1Gi`.
    pub size: Option<Quantity>,

    /// The storage class. The default is the cluster's.
    pub storage_class_name: Option<String>,

    /// The claim's access mode. The default, `ReadWriteOnce`, is enough at any width. With
    /// `ReadWriteMany`, workers mount it too and a second coordinator stands by.
    pub access_mode: Option<AccessMode>,

    /// An existing claim to use instead of making one. It is never deleted.
    pub claim_name: Option<String>,

    /// What becomes of the claim when the job is deleted. With `Retain`, applying the job again
    /// resumes it. That is the default, unless the job has completed and has neither dead letters
    /// nor savepoints.
    pub on_delete: Option<OnDelete>,
}

/// The access modes of a PersistentVolumeClaim that allow writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum AccessMode {
    #[default]
    ReadWriteOnce,
    ReadWriteOncePod,
    ReadWriteMany,
}

/// What becomes of a claim when its job is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum OnDelete {
    Retain,
    Delete,
}
