//! A job as the planner takes it: its spec, and the texts that it reads from ConfigMaps.

use std::collections::{BTreeMap, BTreeSet};

use millrace_crds::{KeyRef, Parameter, StreamJobSpec};
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::objects::check_key_ref;

/// The controller reads each of them in every round.
const MAX_CONFIG_MAPS: usize = 32;

/// The texts travel with the spec, to every worker and into every checkpoint.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// The text of each key of each ConfigMap.
pub type ConfigMaps = BTreeMap<String, BTreeMap<String, String>>;

/// One version of a job. It is stored with checkpoints, and so holds nothing from a Secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    /// What the user wrote.
    pub spec: StreamJobSpec,
    config_maps: ConfigMaps,
}

/// Where a parameter's `valueFrom` points.
pub(crate) enum Kept<'a> {
    InConfigMap(&'a KeyRef),
    InSecret(&'a KeyRef),
}

impl Submission {
    /// The names of the ConfigMaps to fetch for `spec`.
    pub fn config_maps_of(spec: &StreamJobSpec) -> Result<BTreeSet<&str>> {
        let names: BTreeSet<_> =
            config_map_keys(spec)?.into_iter().map(|(key, _)| &*key.name).collect();
        if names.len() > MAX_CONFIG_MAPS {
            let rule = format!("values and composites may come from {MAX_CONFIG_MAPS} ConfigMaps");
            return Err(At::spec().error(rule));
        }
        Ok(names)
    }

    /// Keeps just the keys that `spec` reads, so that an edit of another changes nothing.
    pub fn new(spec: StreamJobSpec, fetched: &ConfigMaps) -> Result<Self> {
        let (mut config_maps, mut bytes) = (ConfigMaps::new(), 0);
        for (key, at) in config_map_keys(&spec)? {
            let text = look_up(fetched, key, &at)?;
            bytes += text.len();
            if bytes > MAX_TEXT_BYTES {
                let rule = format!("a job may read {MAX_TEXT_BYTES} bytes from ConfigMaps");
                return Err(at.error(format!("{rule}; put larger ones under `files`")));
            }
            let text = text.trim_start_matches('\u{feff}').to_owned();
            config_maps.entry(key.name.clone()).or_default().insert(key.key.clone(), text);
        }
        Ok(Self { spec, config_maps })
    }

    /// The form that the engine passes around. It leaves out what concerns only pods, so that an
    /// edit of that interrupts no task, and no variable of a pod's gets into a checkpoint.
    pub fn to_json(&self) -> String {
        let mut job = self.clone();
        let StreamJobSpec { placement, resources, pod_template, image, suspend, regions, .. } =
            &mut job.spec;
        (*placement, *resources, *pod_template, *image, *suspend) = Default::default();
        for region in regions.values_mut() {
            (region.placement, region.resources) = Default::default();
        }
        serde_json::to_string(&job).expect("a submission is plain data")
    }

    pub(crate) fn text_of(&self, key: &KeyRef, at: &At) -> Result<&str> {
        look_up(&self.config_maps, key, at)
    }
}

impl<'a> Kept<'a> {
    pub fn of(parameter: &'a Parameter, at: &At) -> Result<Option<(Self, At)>> {
        let Some(from) = &parameter.value_from else { return Ok(None) };
        if parameter.value.is_some() {
            return Err(at.key("valueFrom").error("give `value` or `valueFrom`, not both"));
        }
        let (kept, at) = at.key("valueFrom").exactly_one([
            ("configMapKeyRef", from.config_map_key_ref.as_ref().map(Self::InConfigMap)),
            ("secretKeyRef", from.secret_key_ref.as_ref().map(Self::InSecret)),
        ])?;
        let (Self::InConfigMap(key) | Self::InSecret(key)) = &kept;
        check_key_ref(key, &at)?;
        Ok(Some((kept, at)))
    }

    /// The parameters that have a `valueFrom`, by name.
    pub fn all(spec: &'a StreamJobSpec) -> Result<Vec<(&'a str, Self, At)>> {
        let mut all = Vec::new();
        for (name, parameter) in &spec.parameters {
            let kept = Self::of(parameter, &At::spec().key("parameters").key(name))?;
            all.extend(kept.map(|(kept, at)| (&**name, kept, at)));
        }
        Ok(all)
    }
}

/// Every `configMapKeyRef` of `spec`.
pub(crate) fn config_map_keys(spec: &StreamJobSpec) -> Result<Vec<(&KeyRef, At)>> {
    let mut keys = Vec::new();
    for (_, kept, at) in Kept::all(spec)? {
        if let Kept::InConfigMap(key) = kept {
            keys.push((key, at));
        }
    }
    for (name, composite) in &spec.composites {
        if let Some(key) = &composite.config_map_key_ref {
            let at = At::spec().key("composites").key(name).key("configMapKeyRef");
            check_key_ref(key, &at)?;
            keys.push((key, at));
        }
    }
    Ok(keys)
}

fn look_up<'a>(maps: &'a ConfigMaps, KeyRef { name, key }: &KeyRef, at: &At) -> Result<&'a str> {
    let text = maps.get(name).and_then(|texts| texts.get(key));
    text.map(String::as_str)
        .ok_or_else(|| at.key("key").error(format!("the ConfigMap `{name}` has no text `{key}`")))
}
