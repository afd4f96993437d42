//! A job as the API server holds it, and as it is once checked.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use millrace_crds::{ConnectorStatus, StreamJob, StreamJobSpec, StreamJobStatus, Volume};
use millrace_engine::Definition;
use millrace_plan::{Checked, ConfigMaps, Submission, Surroundings};
use serde::Deserialize;
use serde_json::Value;

use crate::children::{Mounts, POD_BASE};
use crate::names::Names;
use crate::pod_template;

/// A [`StreamJob`] that is not decoded yet. One that failed to decode would fail the whole watch.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = StreamJob)]
pub struct StoredJob {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

impl StoredJob {
    /// The error names the field.
    pub fn spec(&self) -> Result<StreamJobSpec, String> {
        serde_path_to_error::deserialize(&self.spec).map_err(|error| format!("spec: {error}"))
    }

    /// The status that was last written.
    pub fn status(&self) -> StreamJobStatus {
        StreamJobStatus::deserialize(&self.status).unwrap_or_default()
    }

    /// The claim that the job asks for, even if the rest of its spec is invalid.
    pub fn claim_name(&self) -> Option<String> {
        match self.spec["checkpoint"]["volume"]["claimName"].as_str() {
            Some(name) => Some(name.to_owned()),
            None => Names::new(&self.name_any()).ok().map(|names| names.claim()),
        }
    }
}

/// A job whose spec has been planned.
#[derive(Clone, Debug)]
pub struct Job {
    pub stored: StoredJob,
    pub names: Names,
    pub spec: StreamJobSpec,
    pub pod_template: PodTemplateSpec,
    /// The regions that hold a step.
    pub widths: BTreeMap<String, i32>,
    pub connectors: Vec<ConnectorStatus>,
    pub mounts: Mounts,
    /// The spec and what it reads from ConfigMaps, as the planner takes them.
    submission: String,
}

impl Job {
    /// Checks all that can be checked without the cluster. The error names the field.
    pub fn check(stored: StoredJob, config_maps: &ConfigMaps) -> Result<Self, String> {
        let names = Names::new(&stored.name_any())?;
        let spec = stored.spec()?;
        let pod_template = match &spec.pod_template {
            Some(template) => pod_template::parse(&template.0)?,
            None => PodTemplateSpec::default(),
        };
        let job = Submission::new(spec, config_maps).map_err(|error| error.to_string())?;
        let Checked { plan, mounts } = millrace_plan::check(&job, &Surroundings::at(POD_BASE))
            .map_err(|error| error.to_string())?;
        let widths = plan.regions.iter().map(|(name, region)| (name.clone(), count(region.width)));
        let connectors = plan.guarantees().into_iter().map(|(step, guarantee)| ConnectorStatus {
            step: step.to_owned(),
            guarantee: guarantee.to_string(),
        });
        let (widths, connectors) = (widths.collect(), connectors.collect());
        let (mounts, submission, spec) = (Mounts::new(mounts), job.to_json(), job.spec);
        Ok(Self { stored, names, spec, pod_template, widths, connectors, mounts, submission })
    }

    pub fn namespace(&self) -> &str {
        self.stored.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.stored.metadata.generation.unwrap_or_default()
    }

    pub fn volume(&self) -> Volume {
        let checkpoint = self.spec.checkpoint.as_ref();
        checkpoint.and_then(|checkpoint| checkpoint.volume.clone()).unwrap_or_default()
    }

    pub fn claim_name(&self) -> String {
        self.volume().claim_name.unwrap_or_else(|| self.names.claim())
    }

    /// The host and port of the coordinator, from any namespace.
    pub fn coordinator_address(&self) -> String {
        format!("{}.{}.svc:{}", self.names.coordinator(), self.namespace(), millrace_engine::PORT)
    }

    /// What the coordinator is told.
    pub fn definition(&self) -> Definition {
        Definition {
            job: self.stored.name_any(),
            instance: self.stored.uid().unwrap_or_default(),
            generation: self.generation(),
            spec: self.submission.clone(),
        }
    }
}

/// Whether `object` was made for `job`, and not for an earlier job of the same name.
pub fn owns(job: &StoredJob, object: &impl Resource) -> bool {
    object.owner_references().iter().any(|owner| Some(&owner.uid) == job.metadata.uid.as_ref())
}

/// A number of pods, as Kubernetes counts them.
pub fn count(pods: usize) -> i32 {
    i32::try_from(pods).unwrap_or(i32::MAX)
}
