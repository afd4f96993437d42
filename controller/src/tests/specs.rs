//! What is checked before the cluster is touched.

use std::collections::BTreeSet;

use serde_json::json;

use super::{check, stored};
use crate::names::Names;

#[test]
fn an_invalid_spec_names_its_field() {
    let container = json!({"name": "millrace", "envs": []});
    for (spec, expected) in [
        (json!({"width": "two"}), "spec: width: invalid type"),
        (json!({"podTemplate": "small"}), "spec.podTemplate"),
        (json!({"podTemplate": {"spec": {"volumes": 3}}}), "spec.volumes: invalid type"),
        (json!({"podTemplate": {"nodeSelector": {}}}), "spec.podTemplate.nodeSelector: "),
        (json!({"podTemplate": {"spec": {"containers": [container]}}}), ".containers[0].envs: "),
        (json!({"checkpoint": {"url": "s3://a/$(MILLRACE_TOKEN)"}}), "checkpoint.url"),
        (json!({"steps": [{"name": "lonely", "from": ["nobody"], "filter": "true"}]}), "nobody"),
    ] {
        let error = check(&stored("pump", spec)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_name_that_no_service_can_have_is_refused() {
    for name in ["pump.v2", "2nd-pump", &"p".repeat(52)] {
        let error = check(&stored(name, json!({}))).unwrap_err();
        assert!(error.starts_with("metadata.name: "), "{error}");
    }
}

#[test]
fn the_names_of_deployments_differ_and_fit() {
    let (longest, long) = ("p".repeat(51), "r".repeat(62));
    let mut seen = BTreeSet::new();
    for job in ["a", "a-b", "a-coordinator", &longest] {
        let names = Names::new(job).unwrap();
        let regions = ["c", "b-c", "coordinator", &format!("{long}1"), &format!("{long}2")];
        let workers = regions.map(|region| names.workers(region));
        for name in workers.into_iter().chain([names.coordinator()]) {
            assert!(name.len() <= 63, "{name}");
            assert!(seen.insert(name.clone()), "{name}");
        }
    }
}

/// Another hash would give every region a second Deployment. The value is from Python's zlib.
#[test]
fn the_name_of_a_region_is_stable() {
    assert_eq!(Names::new("weather").unwrap().workers("daily"), "weather-daily-acf8eca9");
}
