//! What one version of a job asks of Kubernetes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodTemplateSpec, ResourceRequirements};
use millrace_crds::Placement;
use serde::{Deserialize, Serialize};

use crate::Settings;
use crate::children::Mounts;
use crate::storage::{Origin, Storage};

/// All that a job's children depend on. Its steps are not among it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub pods: PodSettings,
    /// The regions that hold a step.
    pub widths: BTreeMap<String, i32>,
}

/// What goes into pod templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodSettings {
    /// Those of the installation, with the job's own image if it names one.
    pub image: Settings,
    pub template: PodTemplateSpec,
    /// That of the coordinator.
    pub placement: Option<Placement>,
    pub regions: BTreeMap<String, RegionSettings>,
    pub mounts: Mounts,
    pub storage: Storage,
    pub origin: Option<Origin>,
}

/// What a region has set, or else the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegionSettings {
    pub placement: Option<Placement>,
    pub resources: Option<ResourceRequirements>,
}

impl Shape {
    /// This shape, with what the `running` version needs until the coordinator has switched.
    pub fn beside(&self, running: &Self) -> Self {
        let mut both = self.clone();
        both.pods.mounts = self.pods.mounts.beside(&running.pods.mounts);
        both.pods.add_regions_of(&running.pods);
        for (region, &width) in &running.widths {
            let wanted = both.widths.entry(region.clone()).or_default();
            *wanted = width.max(*wanted);
        }
        both
    }
}

impl PodSettings {
    /// Whether such pods can run the version that asks for `wanted`. It may name an operator that
    /// only its own image has, but any node and any resources will do.
    pub fn can_run(&self, wanted: &Self) -> bool {
        let has_origin = |origin: &Origin| {
            self.origin.as_ref().is_some_and(|it| it.job == origin.job && it.claim == origin.claim)
        };
        self.image.image == wanted.image.image
            && self.mounts.include(&wanted.mounts)
            && wanted.origin.as_ref().is_none_or(has_origin)
    }

    pub fn add_regions_of(&mut self, other: &Self) {
        for (region, settings) in &other.regions {
            self.regions.entry(region.clone()).or_insert_with(|| settings.clone());
        }
    }
}
