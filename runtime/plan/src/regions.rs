//! The width of each region, and the names that Kubernetes will have to accept.

use std::collections::BTreeMap;

use millrace_crds::{Count, MAIN_REGION, Placement, StreamJobSpec, labels};
use millrace_dataflow::{KEY_GROUPS, Node, Region};
use millrace_sql::suggestion;

use crate::error::{At, Result};
use crate::parameters::Bindings;

const MAX_LABEL_BYTES: usize = 63;

pub(crate) struct Regions(BTreeMap<String, Region>);

impl Regions {
    pub fn new(spec: &StreamJobSpec, bindings: &Bindings, at: &At) -> Result<Self> {
        let width = |setting: &Count, at: &At| {
            bindings.count(setting, 1..=KEY_GROUPS as i64, &at.key("width")).map(|n| n as usize)
        };
        let job_width = width(&Count::Number(spec.width.into()), at)?;
        check_tags(spec.placement.as_ref(), at)?;
        let main = Region { width: job_width, is_low_latency: false };
        let mut regions = BTreeMap::from([(MAIN_REGION.to_owned(), main)]);
        for (name, region) in &spec.regions {
            let at = at.key("regions").key(name);
            if !is_dns_label(name) {
                return Err(at.error(
                    "a region's name becomes part of its pods' names, so it must be at most 63 \
                     lower-case letters, digits and inner hyphens",
                ));
            }
            check_tags(region.placement.as_ref(), &at)?;
            let own_width = region.width.as_ref().map(|setting| width(setting, &at)).transpose()?;
            let (width, is_low_latency) =
                (own_width.unwrap_or(job_width), region.low_latency == Some(true));
            regions.insert(name.clone(), Region { width, is_low_latency });
        }
        Ok(Self(regions))
    }

    pub fn get(&self, region: &str, at: &At) -> Result<&Region> {
        self.0.get(region).ok_or_else(|| {
            let hint = suggestion(region, self.0.keys().map(String::as_str));
            at.error(format!("`{region}` is not among the job's `regions`{hint}"))
        })
    }

    /// The regions in which one of `nodes` runs.
    pub fn holding(&self, nodes: &[Node]) -> BTreeMap<String, Region> {
        let region = |node: &Node| (node.region.clone(), self.0[&node.region].clone());
        nodes.iter().map(region).collect()
    }
}

fn check_tags(placement: Option<&Placement>, at: &At) -> Result<()> {
    for (index, tag) in placement.iter().flat_map(|placement| &placement.tags).enumerate() {
        let (key, value) = labels::of_tag(tag);
        let (prefix, name) = key.rsplit_once('/').map_or((None, &*key), |(p, n)| (Some(p), n));
        let is_label = prefix.is_none_or(|prefix| prefix.split('.').all(is_dns_label))
            && is_label_part(name)
            && (value.is_empty() || is_label_part(value));
        if !is_label {
            return Err(at.key("placement").key("tags").index(index).error(format!(
                "`{tag}` cannot be a node label; write a word such as `ssd`, or `key=value`"
            )));
        }
    }
    Ok(())
}

fn is_label_part(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= MAX_LABEL_BYTES
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    is_label_part(text) && !text.contains(|c: char| c.is_ascii_uppercase() || "_.".contains(c))
}
