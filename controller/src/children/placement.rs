//! Turns a placement into node affinity and tolerations.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodSpec};
use millrace_crds::{Placement, labels};

use super::Role;
use crate::shape::PodSettings;

pub fn placement_of<'a>(settings: &'a PodSettings, role: Role) -> Option<&'a Placement> {
    match role {
        Role::Coordinator | Role::Trial => settings.placement.as_ref(),
        Role::Worker { region } => settings.regions.get(region)?.placement.as_ref(),
    }
}

/// Adds `placement` to what `pod` already asks of its node.
pub fn place(pod: &mut PodSpec, placement: &Placement) {
    if !placement.tolerations.is_empty() {
        pod.tolerations.get_or_insert_default().extend_from_slice(&placement.tolerations);
    }
    if placement.tags.is_empty() {
        return;
    }
    let affinity = pod.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let required = &mut affinity.required_during_scheduling_ignored_during_execution;
    let terms = &mut required.get_or_insert_default().node_selector_terms;
    if terms.is_empty() {
        terms.push(NodeSelectorTerm::default());
    }
    // A node need match only one term, so each term must have every tag.
    for term in terms {
        let tags = placement.tags.iter().map(|tag| requirement(tag));
        term.match_expressions.get_or_insert_default().extend(tags);
    }
}

fn requirement(tag: &str) -> NodeSelectorRequirement {
    let (key, value) = labels::of_tag(tag);
    NodeSelectorRequirement { key, operator: "In".into(), values: Some(vec![value.into()]) }
}
