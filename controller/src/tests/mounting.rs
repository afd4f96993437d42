//! The folders of pods, and the order in which an edit changes them.

use millrace_engine::Activity;
use serde_json::{Value, json};

use super::{World, message, parse, reason};

fn with_secret() -> Value {
    json!({"parameters": {"salt": {"valueFrom": {"secretKeyRef": {"name": "keys", "key": "salt"}}}}})
}

fn folders(deployment: &Value) -> Vec<String> {
    let mounts = &deployment["spec"]["template"]["spec"]["containers"][0]["volumeMounts"];
    let paths = mounts.as_array().into_iter().flatten().filter_map(|it| it["mountPath"].as_str());
    paths.filter_map(|path| path.strip_prefix("/job/")).map(String::from).collect()
}

#[test]
fn only_workers_mount_claims_and_each_claim_once() {
    let world = World::running(json!({"files": [
        {"path": "etc", "configMap": "tables"},
        {"path": "opt/in", "claim": "data"},
        {"path": "opt/out", "claim": "data", "writable": true},
    ]}));
    assert_eq!(folders(&world.coordinator()), ["etc"]);
    assert_eq!(folders(&world.workers("heavy")), ["etc", "opt/in", "opt/out"]);
    let pod = &world.workers("heavy")["spec"]["template"]["spec"];
    assert_eq!(pod["volumes"].as_array().unwrap().len(), 2);
    let is_read_only =
        |index: usize| pod["containers"][0]["volumeMounts"][index]["readOnly"] == true;
    assert_eq!([0, 1, 2].map(is_read_only), [true, true, false]);
}

#[test]
fn a_new_secret_reaches_workers_then_the_coordinator_and_only_then_the_job() {
    let mut world = World::running(json!({}));
    world.edit(with_secret());
    world.step();
    assert_eq!(folders(&world.workers("main")), ["secrets/keys"]);
    assert!(folders(&world.coordinator()).is_empty());

    world.step();
    assert_eq!(folders(&world.coordinator()), ["secrets/keys"]);
    assert_eq!(world.order().definition, None);
    assert_eq!(reason(&world.round()), "Updating");
    assert!(world.order().definition.is_some());
}

#[test]
fn a_secret_that_is_replaced_stays_for_the_version_before_if_it_still_exists() {
    let mut world = World::running(with_secret());
    world.edit(json!({"files": [{"path": "etc", "secret": "other"}]}));
    world.settle();
    let workers = world.workers("main");
    assert_eq!(folders(&workers), ["etc", "secrets/keys"]);
    assert_eq!(workers["spec"]["template"]["spec"]["volumes"][1]["secret"]["optional"], true);
}

#[test]
fn a_secret_stays_until_the_version_that_reads_it_has_stopped() {
    let mut world = World::running(with_secret());
    world.edit(json!({}));
    world.round();
    assert_eq!(folders(&world.workers("main")), ["secrets/keys"]);
    world.hear(Activity::Running);
    world.round();
    assert!(folders(&world.workers("main")).is_empty());
}

#[test]
fn a_failed_mount_counts_only_while_its_pod_waits() {
    for (phase, expected) in [("Pending", "MountFailed"), ("Running", "Starting")] {
        let mut world = World::running(json!({}));
        world.hear(Activity::Starting);
        let (pod, cause) = (json!({"name": "main-1", "uid": "1"}), "secret \"keys\" not found");
        world.observed.pods.push(parse(json!({"metadata": pod, "status": {"phase": phase}})));
        let event = json!({"metadata": {}, "involvedObject": pod, "message": cause});
        world.observed.failed_mounts.push(parse(event));
        let status = world.round();
        assert_eq!(reason(&status), expected);
        assert_eq!(message(&status).contains(cause), phase == "Pending");
    }
}
