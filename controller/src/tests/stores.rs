//! Which pods reach which store.

use millrace_engine::Activity;
use serde_json::{Value, json};

use super::{World, reason};
use crate::storage::Origin;

fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn shared_storage_has_a_standby_and_reaches_the_workers() {
    let many = json!({"volume": {"accessMode": "ReadWriteMany"}});
    let bucket = json!({"url": "s3://bucket/jobs/", "secretRef": {"name": "keys"}});
    for (checkpoint, state, is_shared) in [
        (json!({}), "/var/lib/millrace/pump", false),
        (many, "/var/lib/millrace/pump", true),
        (bucket, "s3://bucket/jobs/plant/pump", true),
    ] {
        let world = World::running(json!({"checkpoint": checkpoint}));
        let (coordinator, workers) = (world.coordinator(), world.workers("main"));
        assert_eq!(container(&coordinator)["args"], json!(["coordinator", "--state", state]));
        assert_eq!(coordinator["spec"]["replicas"], if is_shared { 2 } else { 1 });
        assert_eq!(coordinator["spec"]["strategy"]["type"] == "Recreate", !is_shared);
        assert_eq!(world.observed.claim.is_some(), state.starts_with('/'));
        assert_eq!(container(&workers)["args"][6] == state, is_shared);
        let access = |it| json!([container(it)["volumeMounts"], container(it)["envFrom"]]);
        assert_eq!(access(&workers) == access(&coordinator), is_shared);
    }
}

#[test]
fn only_a_job_at_rest_moves_to_another_store_and_it_must_find_its_state_there() {
    let mut world = World::running(json!({}));
    let checkpoint = json!({"url": "s3://bucket"});
    world.edit(json!({"checkpoint": checkpoint, "suspend": true}));
    assert_eq!(reason(&world.round()), "SpecRefused");
    world.hear(Activity::Suspended);
    assert_eq!(reason(&world.settle()), "Suspended");
    world.edit(json!({"checkpoint": checkpoint}));
    world.settle();
    assert_eq!(container(&world.coordinator())["args"][2], "s3://bucket/plant/pump");
    assert!(world.order().has_run);
}

#[test]
fn the_claim_to_restore_from_is_mounted_beside_its_owner_before_the_job_switches() {
    let mut world = World::running(json!({}));
    let workers = world.workers("main");
    world.edit(json!({"checkpoint": {"restoreFrom": "valve/monday"}}));
    let (job, claim) = ("valve".into(), "valve-checkpoints".into());
    world.origin = Some(Origin { job, claim, is_shared: false, is_in_use: true });
    assert_eq!(world.order().definition, None);
    world.settle();
    assert!(world.order().definition.is_some());
    let coordinator = world.coordinator();
    assert_eq!(
        container(&coordinator)["volumeMounts"][1],
        json!({"name": "restore-from", "mountPath": "/var/lib/millrace/valve", "readOnly": true})
    );
    let affinity = &coordinator["spec"]["template"]["spec"]["affinity"]["podAffinity"];
    let beside = &affinity["requiredDuringSchedulingIgnoredDuringExecution"][0];
    assert_eq!(beside["labelSelector"]["matchLabels"]["millrace.dev/job"], "valve");
    assert_eq!(world.workers("main"), workers);
}
