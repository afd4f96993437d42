//! Who gets a claim, and what becomes of it.

use std::sync::Arc;

use kube::ResourceExt;
use millrace_engine::Activity;
use serde_json::{Value, json};

use super::{World, message, parse, reason, stored};

fn volume(fields: &Value) -> Value {
    json!({"checkpoint": {"volume": fields}})
}

fn is_owned(world: &World) -> bool {
    !world.observed.claim.as_ref().unwrap().owner_references().is_empty()
}

#[test]
fn only_on_delete_ties_the_claim_to_the_job() {
    let mut world = World::running(json!({}));
    assert!(!is_owned(&world));
    for (policy, owned) in [("Delete", true), ("Retain", false)] {
        world.edit(volume(&json!({"onDelete": policy})));
        world.settle();
        assert_eq!(is_owned(&world), owned);
    }
}

#[test]
fn the_claim_of_a_completed_job_goes_with_it_unless_something_is_left() {
    for (fields, dead_letters, savepoints, owned) in [
        (json!({}), 0, vec![], true),
        (json!({}), 1, vec![], false),
        (json!({}), 0, vec!["monday".to_owned()], false),
        (json!({"onDelete": "Retain"}), 0, vec![], false),
    ] {
        let mut world = World::running(volume(&fields));
        let report = world.hear(Activity::Completed);
        (report.dead_letters, report.savepoints) = (dead_letters, savepoints);
        world.round();
        assert_eq!(is_owned(&world), owned);
        world.answer = None;
        world.round();
        assert_eq!(is_owned(&world), owned);
    }
}

#[test]
fn a_job_resumes_on_the_claim_that_its_namesake_left_as_it_is() {
    let fields = json!({"size": "5Gi", "storageClassName": "fast", "accessMode": "ReadWriteMany"});
    let left = World::running(volume(&fields)).observed.claim;
    let mut world = World::new(json!({}));
    world.observed.claim = left;
    world.settle();
    assert!(world.coordinator().is_object());
    assert_eq!(
        json!(world.observed.claim)["spec"],
        json!({
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": "5Gi"}},
            "storageClassName": "fast",
        })
    );
}

#[test]
fn a_claim_that_goes_with_an_earlier_namesake_is_not_used() {
    let mut claim = World::running(volume(&json!({"onDelete": "Delete"}))).observed.claim.unwrap();
    claim.owner_references_mut()[0].uid = "earlier".into();
    let mut world = World::new(json!({}));
    world.observed.claim = Some(claim);
    world.settle();
    assert!(world.coordinator().is_null());
}

#[test]
fn a_named_claim_is_awaited_and_never_changed() {
    let mut world = World::new(volume(&json!({"claimName": "mine", "onDelete": "Delete"})));
    assert_eq!(reason(&world.settle()), "ClaimUnavailable");
    assert!(world.observed.deployments.is_empty());

    let mine = json!({"metadata": {"name": "mine"}});
    world.observed.claim = parse(mine.clone());
    world.settle();
    assert_eq!(world.observed.claim, parse(mine));
    let volumes = &world.coordinator()["spec"]["template"]["spec"]["volumes"];
    assert_eq!(volumes[0]["persistentVolumeClaim"]["claimName"], "mine");
}

#[test]
fn a_claim_goes_to_the_job_that_mounts_it() {
    let mut holder = World::running(json!({})).coordinator();
    holder["metadata"]["labels"]["millrace.dev/job"] = json!("valve");
    let mut world = World::new(json!({}));
    world.observed.neighbours.coordinators.push(parse(holder));
    let status = world.settle();
    assert_eq!(reason(&status), "ClaimInUse");
    assert!(message(&status).contains("the job valve"));
    assert!(world.observed.deployments.is_empty());
}

#[test]
fn a_claim_that_nobody_mounts_goes_to_the_older_job() {
    for (rival_created, starts) in [("2027-01-01T00:00:00Z", false), ("2027-01-03T00:00:00Z", true)]
    {
        let mut rival = stored("valve", volume(&json!({"claimName": "pump-checkpoints"})));
        rival.metadata.creation_timestamp = parse(json!(rival_created));
        let mut world = World::new(json!({}));
        world.stored.metadata.creation_timestamp = parse(json!("2027-01-02T00:00:00Z"));
        world.observed.neighbours.jobs.push(Arc::new(rival));
        world.settle();
        assert_eq!(world.coordinator().is_object(), starts);
    }
}
