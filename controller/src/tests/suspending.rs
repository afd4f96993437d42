//! Suspension and savepoints.

use kube::ResourceExt;
use millrace_crds::{Phase, labels};
use millrace_engine::Activity;
use serde_json::json;

use super::{World, reason};

fn ask_for_savepoint(world: &mut World, name: &str) {
    world.stored.annotations_mut().insert(labels::SAVEPOINT.into(), name.into());
}

#[test]
fn pods_stop_after_the_job_and_come_back_with_it() {
    for width in [json!(2), json!("invalid")] {
        let mut world = World::running(json!({"width": 2}));
        world.edit(json!({"width": width, "suspend": true}));
        assert_eq!(world.round().phase, Phase::Running);
        assert!(world.order().suspend);
        assert_eq!(world.replicas(), [1, 2, 2]);
        world.hear(Activity::Suspended);
        assert_eq!(world.settle().phase, Phase::Suspended);
        assert_eq!(world.replicas(), [0, 0, 0]);

        world.edit(json!({"width": width}));
        world.hear(Activity::Running);
        assert_eq!(world.settle().phase, Phase::Running);
        assert_eq!(world.replicas(), [1, 2, 2]);
    }
}

#[test]
fn a_job_that_does_not_stop_is_stopped() {
    let mut world = World::running(json!({}));
    world.edit(json!({"suspend": true}));
    world.answer = Some(Err("timed out".into()));
    assert_eq!(reason(&world.round()), "Suspending");
    world.seconds += 30;
    assert_eq!(reason(&world.settle()), "Suspended");
}

#[test]
fn a_job_that_is_applied_suspended_gets_no_pod() {
    let mut world = World::new(json!({"suspend": true}));
    world.round();
    assert_eq!(world.round().phase, Phase::Suspended);
    assert_eq!(world.replicas(), [0, 0, 0]);
}

#[test]
fn a_savepoint_is_ordered_until_it_is_taken_or_has_failed() {
    let mut world = World::running(json!({}));
    for (name, failure) in [("first", Some("the volume is full".to_owned())), ("second", None)] {
        ask_for_savepoint(&mut world, name);
        world.hear(Activity::Running);
        assert_eq!(world.round().last_savepoint, None);
        assert_eq!(world.order().savepoint.as_deref(), Some(name));
        world.report().savepoints.extend(failure.is_none().then(|| name.to_owned()));
        world.report().savepoint_failure.clone_from(&failure);
        assert_eq!(world.round().last_savepoint.unwrap().failure, failure);
        assert_eq!(world.order().savepoint, None);
    }
}

#[test]
fn a_suspended_job_gets_a_coordinator_for_a_savepoint() {
    let mut world = World::running(json!({}));
    world.edit(json!({"suspend": true}));
    world.hear(Activity::Suspended);
    world.settle();
    ask_for_savepoint(&mut world, "before");
    assert_eq!(world.settle().phase, Phase::Suspended);
    assert_eq!(world.replicas(), [1, 0, 0]);
    world.report().savepoints.push("before".into());
    assert_eq!(world.settle().savepoints, ["before"]);
    assert_eq!(world.replicas(), [0, 0, 0]);
}
