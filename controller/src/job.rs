//! A job as the API server holds it, and as it is once checked.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use millrace_crds::{ConnectorStatus, Phase, StreamJob, StreamJobSpec, StreamJobStatus};
use millrace_engine::Definition;
use millrace_plan::{Checked, ConfigMaps, Submission, Surroundings};
use serde::Deserialize;
use serde_json::Value;

use crate::children::{Mounts, POD_BASE};
use crate::memory::Memory;
use crate::names::Names;
use crate::reason::{Finding, Reason};
use crate::shape::{PodSettings, RegionSettings, Shape};
use crate::storage::Storage;
use crate::{Settings, pod_template};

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
        let checkpoint = &self.spec["checkpoint"];
        match checkpoint["volume"]["claimName"].as_str() {
            Some(name) => Some(name.to_owned()),
            None if checkpoint["url"].is_string() => None,
            None => Names::new(&self.name_any()).ok().map(|names| names.claim()),
        }
    }

    /// Whether the job is to be suspended, even if the rest of its spec is invalid.
    pub fn suspend(&self) -> bool {
        self.spec["suspend"] == true
    }

    fn memory(&self) -> Option<Memory> {
        serde_json::from_str(self.status["lastGood"].as_str()?).ok()
    }
}

/// What the coordinator and status need of a valid spec.
#[derive(Clone, Debug)]
pub struct Version {
    /// The spec and what it reads from ConfigMaps, as the planner takes them.
    pub submission: String,
    pub connectors: Vec<ConnectorStatus>,
    /// The regions that do not follow `spec.width`.
    pub own_widths: BTreeSet<String>,
    pub width: i32,
    pub restore_from: Option<String>,
}

/// Checks all that can be checked without the cluster. The error names the field.
pub fn check(
    stored: &StoredJob,
    config_maps: &ConfigMaps,
    settings: &Settings,
) -> Result<(Shape, Version), String> {
    let names = Names::new(&stored.name_any())?;
    let spec = stored.spec()?;
    let template = match &spec.pod_template {
        Some(template) => pod_template::parse(&template.0)?,
        None => PodTemplateSpec::default(),
    };
    let job = Submission::new(spec, config_maps).map_err(|error| error.to_string())?;
    let Checked { plan, mounts } = millrace_plan::check(&job, &Surroundings::at(POD_BASE))
        .map_err(|error| error.to_string())?;

    let spec = &job.spec;
    let checkpoint = spec.checkpoint.clone().unwrap_or_default();
    let region = |name: &String| {
        let own = spec.regions.get(name).cloned().unwrap_or_default();
        let placement = own.placement.or_else(|| spec.placement.clone());
        let resources = own.resources.or_else(|| spec.resources.clone());
        (name.clone(), RegionSettings { placement, resources })
    };
    let image = spec.image.as_ref().unwrap_or(&settings.image).clone();
    let pods = PodSettings {
        image: Settings { image, ..settings.clone() },
        template,
        placement: spec.placement.clone(),
        regions: plan.regions.keys().map(region).collect(),
        mounts: Mounts::new(mounts),
        storage: Storage::new(checkpoint, &stored.namespace().unwrap_or_default(), &names),
        origin: None,
    };
    let widths = plan.regions.iter().map(|(name, region)| (name.clone(), count(region.width)));
    let connectors = plan.guarantees().into_iter().map(|(step, guarantee)| ConnectorStatus {
        step: step.to_owned(),
        guarantee: guarantee.to_string(),
    });
    let own_widths = spec.regions.iter().filter(|(_, region)| region.width.is_some());
    let version = Version {
        connectors: connectors.collect(),
        own_widths: own_widths.map(|(name, _)| name.clone()).collect(),
        width: spec.width,
        restore_from: plan.checkpoints.restore_from.clone(),
        submission: without_storage(job).to_json(),
    };
    Ok((Shape { pods, widths: widths.collect() }, version))
}

/// The coordinator starts all channels anew for another text, and an edit of where the store is
/// needs no more than the handovers of its pods.
fn without_storage(mut job: Submission) -> Submission {
    let checkpoint = job.spec.checkpoint.get_or_insert_default();
    (checkpoint.volume, checkpoint.url, checkpoint.secret_ref) = (None, None, None);
    job
}

/// A job that has had a valid spec.
#[derive(Clone, Debug)]
pub struct Job {
    pub stored: StoredJob,
    pub names: Names,
    /// The spec, or why it cannot run.
    pub version: Result<Version, Finding>,
    /// That of the spec, or if that cannot run, the last good one.
    pub shape: Shape,
    /// As the last round left it.
    pub memory: Memory,
}

impl Job {
    /// It fails if the spec is bad and there is no earlier one to fall back on.
    pub fn new(
        stored: StoredJob,
        checked: Result<(Shape, Version), Finding>,
    ) -> Result<Self, Finding> {
        let names = Names::new(&stored.name_any());
        let names = names.map_err(|why| Reason::InvalidSpec.because(why))?;
        let mut memory = match stored.memory() {
            Some(memory) => memory,
            None => Memory::new(checked.clone()?.0),
        };
        let checked = checked.and_then(|(shape, version)| {
            move_store(&mut memory, &shape, stored.status().phase).map(|()| (shape, version))
        });
        let (shape, version) = match checked {
            Ok((shape, version)) => (shape, Ok(version)),
            Err(why) => (memory.good.clone(), Err(why)),
        };
        Ok(Self { stored, names, version, shape, memory })
    }

    pub fn namespace(&self) -> &str {
        self.stored.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.stored.metadata.generation.unwrap_or_default()
    }

    pub fn storage(&self) -> &Storage {
        &self.shape.pods.storage
    }

    /// The host and port of the coordinator, from any namespace.
    pub fn coordinator_address(&self) -> String {
        format!("{}.{}.svc:{}", self.names.coordinator(), self.namespace(), millrace_engine::PORT)
    }

    /// What the coordinator is told.
    pub fn definition(&self) -> Option<Definition> {
        Some(Definition {
            job: self.stored.name_any(),
            instance: self.stored.uid().unwrap_or_default(),
            generation: self.generation(),
            spec: self.version.as_ref().ok()?.submission.clone(),
        })
    }
}

/// Pods with different stores must never work together, so only a job at rest gets another, and
/// the pods that it had are then none to fall back on.
fn move_store(memory: &mut Memory, shape: &Shape, phase: Phase) -> Result<(), Finding> {
    let (from, to) = (memory.good.pods.storage.place(), shape.pods.storage.place());
    if from == to {
        return Ok(());
    }
    if phase == Phase::Running {
        return Err(Reason::SpecRefused.because(format!(
            "spec.checkpoint: the job's state is in {from}, and does not follow to {to}; suspend \
             the job and copy its store there, or delete the job to start afresh"
        )));
    }
    let before = std::mem::replace(&mut memory.good.pods, shape.pods.clone());
    memory.good.pods.add_regions_of(&before);
    Ok(())
}

/// Whether `object` was made for `job`, and not for an earlier job of the same name.
pub fn owns(job: &StoredJob, object: &impl Resource) -> bool {
    object.owner_references().iter().any(|owner| Some(&owner.uid) == job.metadata.uid.as_ref())
}

/// A number of pods, as Kubernetes counts them.
pub fn count(pods: usize) -> i32 {
    i32::try_from(pods).unwrap_or(i32::MAX)
}
