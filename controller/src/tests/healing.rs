//! After a bad edit, the last good version runs and heals.

use millrace_crds::Phase;
use millrace_engine::Activity;
use serde_json::{Value, json};

use super::{World, message, reason};

fn has_bad_image(pod: &Value) -> bool {
    pod["containers"][0]["image"] == "bad"
}

#[test]
fn lost_children_come_back_as_they_last_worked() {
    let edits = [
        (json!({"width": 3, "podTemplate": "small"}), "InvalidSpec"),
        (json!({"width": 3, "image": "bad"}), "Unschedulable"),
        (json!({"width": 2, "placement": {"tags": ["bad"]}}), "Unschedulable"),
        (json!({"width": 2, "resources": {"requests": {"cpu": "bad"}}}), "Unschedulable"),
        (json!({"width": 3, "checkpoint": {"url": "s3://elsewhere"}}), "SpecRefused"),
    ];
    for (edit, expected) in edits {
        let mut world = World::running(json!({"width": 2}));
        world.is_broken = |pod| pod.to_string().contains("bad");
        let (pods, coordinator) = (world.running_pods(), world.coordinator());
        world.edit(edit);
        world.hear(Activity::Running);
        let status = world.settle();
        assert_eq!((status.phase, reason(&status)), (Phase::Running, expected));
        assert_eq!((world.running_pods(), world.coordinator()), (pods.clone(), coordinator));

        world.observed.deployments.clear();
        (world.observed.pods, world.observed.service) = (Vec::new(), None);
        world.hear(Activity::Running).dead_letters = 7;
        let status = world.settle();
        assert_eq!((reason(&status), status.dead_letters), (expected, 7));
        assert_eq!(world.running_pods(), pods);
        assert!(world.observed.service.is_some());

        world.edit(json!({"width": 2}));
        world.hear(Activity::Running);
        assert_eq!(reason(&world.settle()), "Running");
        assert_eq!(world.observed.deployments.len(), 3);
    }
}

#[test]
fn steps_wait_for_the_image_that_came_with_them() {
    let mut world = World::running(json!({}));
    world.is_broken = has_bad_image;
    world.edit(json!({"image": "bad"}));
    world.settle();
    assert_eq!(world.order().definition, None);
    world.is_broken = |_| false;
    world.settle();
    assert!(world.order().definition.is_some());
}

#[test]
fn a_job_whose_pods_are_all_broken_takes_an_edit_that_mends_them() {
    let mut world = World::running(json!({"image": "bad"}));
    world.is_broken = has_bad_image;
    world.settle();
    assert!(world.running_pods().is_empty());
    world.edit(json!({}));
    world.hear(Activity::Running);
    assert_eq!(reason(&world.settle()), "Running");
}

#[test]
fn a_coordinator_that_fails_after_its_trial_is_put_back_for_good() {
    let mut world = World::running(json!({}));
    let pods = world.running_pods();
    // As with a volume in another zone.
    world.is_broken =
        |pod| pod["affinity"].is_object() && pod["volumes"][0]["persistentVolumeClaim"].is_object();
    world.edit(json!({"placement": {"tags": ["zone=b"]}}));
    world.hear(Activity::Running);
    let status = world.settle();
    assert!(message(&status).contains("zone=b"), "{}", message(&status));
    assert_eq!(world.running_pods(), pods);
}

#[test]
fn workers_stay_until_the_coordinator_has_switched() {
    let mut world = World::running(json!({"width": 4, "regions": {"heavy": {"width": 1}}}));
    world.edit(json!({"width": 2, "regions": {"heavy": {"width": 3}}}));
    world.report().setback = Some("no such broker".into());
    assert_eq!(reason(&world.settle()), "EditFailing");
    assert_eq!(world.replicas(), [1, 4, 3]);
    world.hear(Activity::Running);
    assert_eq!(reason(&world.settle()), "Running");
    assert_eq!(world.replicas(), [1, 2, 3]);
}

#[test]
fn a_bad_edit_hides_no_fault() {
    let mut world = World::running(json!({}));
    world.edit(json!({"width": "two"}));
    world.hear(Activity::Failed("a manifest is damaged".into()));
    let status = world.settle();
    assert_eq!((status.phase, reason(&status)), (Phase::Failed, "InvalidSpec"));
    assert_eq!(status.notices, ["a manifest is damaged"]);
}
