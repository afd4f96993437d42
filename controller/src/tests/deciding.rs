//! Which children are made, changed and deleted.

use kube::ResourceExt;
use millrace_engine::{Activity, JobReport};
use serde_json::{Value, json};

use super::{World, message, parse, reason};

fn only_main() -> Value {
    json!([{"name": "numbers", "source": {"generate": {}}}, {"name": "out", "sink": {"print": {}}}])
}

#[test]
fn each_region_gets_as_many_workers_as_it_is_wide() {
    let world = World::running(json!({"width": 2, "regions": {"heavy": {"width": 5}}}));
    assert_eq!(world.workers("main")["spec"]["replicas"], 2);
    assert_eq!(world.workers("heavy")["spec"]["replicas"], 5);
    assert_eq!(world.coordinator()["spec"]["strategy"]["type"], "Recreate");
    assert_eq!(world.observed.deployments.len(), 3);
    for deployment in world.observed.deployments.values() {
        assert_eq!(deployment.owner_references()[0].uid, "uid-of-pump");
    }
}

#[test]
fn an_edit_of_width_or_steps_changes_no_pod() {
    let templates = |world: &World| {
        [world.coordinator(), world.workers("main")].map(|it| it["spec"]["template"].clone())
    };
    let mut world = World::running(json!({}));
    let before = templates(&world);
    world.edit(json!({"width": 3, "steps": only_main()}));
    world.settle();
    assert_eq!(world.workers("main")["spec"]["replicas"], 3);
    assert_eq!(templates(&world), before);
}

#[test]
fn an_edit_of_pods_changes_no_definition() {
    let text = |spec| World::new(spec).job().definition().unwrap().spec;
    let (placement, resources) = (json!({"tags": ["ssd"]}), json!({"limits": {"cpu": 2}}));
    let edited = json!({
        "image": "own:2",
        "placement": placement,
        "resources": resources,
        "regions": {"heavy": {"placement": placement, "resources": resources}},
        "podTemplate": {"metadata": {"labels": {"team": "plant"}}},
        "checkpoint": {"volume": {"size": "2Gi"}},
        "suspend": false,
    });
    assert_eq!(text(edited), text(json!({})));
}

#[test]
fn a_removed_region_goes_once_the_coordinator_has_switched() {
    let mut world = World::running(json!({}));
    world.edit(json!({"steps": only_main()}));
    world.settle();
    assert!(world.workers("heavy").is_object());
    world.hear(Activity::Running);
    world.settle();
    assert!(world.workers("heavy").is_null());
}

#[test]
fn a_refused_edit_leaves_the_workers_alone_even_while_the_coordinator_is_away() {
    let mut world = World::running(json!({}));
    let before = world.observed.deployments.clone();
    world.edit(json!({"width": 3, "steps": only_main()}));
    let report = world.hear(Activity::Running);
    (report.generation, report.refusal) = (Some(1), Some("state would be lost".into()));
    world.round();
    world.answer = None;
    let status = world.round();
    assert_eq!((reason(&status), message(&status)), ("SpecRefused", "state would be lost"));
    assert_eq!(world.observed.deployments, before);
}

#[test]
fn a_completed_job_has_no_workers_unless_an_edit_revives_it() {
    let mut world = World::running(json!({}));
    world.hear(Activity::Completed);
    world.settle();
    assert_eq!(world.workers("main")["spec"]["replicas"], 0);
    world.answer = Some(Ok(JobReport::default()));
    assert_eq!(world.decide().1.changes, []);

    world.hear(Activity::Completed);
    world.edit(json!({"width": 2}));
    world.settle();
    assert_eq!(world.workers("main")["spec"]["replicas"], 2);
}

#[test]
fn a_completed_job_that_is_restored_gets_its_workers_back_and_keeps_its_claim() {
    let mut world = World::running(json!({}));
    world.hear(Activity::Completed);
    world.settle();
    world.edit(json!({"checkpoint": {"restoreFrom": "monday"}}));
    world.hear(Activity::Starting).generation = None;
    assert_eq!(reason(&world.settle()), "Starting");
    assert_eq!(world.replicas(), [1, 1, 1]);
    assert_eq!(world.observed.claim.unwrap().owner_references(), []);
}

#[test]
fn an_edit_of_a_child_is_undone_but_a_default_is_not() {
    let mut world = World::running(json!({}));
    world.workers_mut("main").spec.as_mut().unwrap().progress_deadline_seconds = Some(600);
    assert_eq!(world.decide().1.changes, []);
    world.workers_mut("main").spec.as_mut().unwrap().replicas = Some(9);
    world.round();
    assert_eq!(world.workers("main")["spec"]["replicas"], 1);
}

#[test]
fn a_field_that_is_taken_out_of_the_spec_leaves_the_pods() {
    let mut world = World::running(json!({"placement": {"tags": ["ssd"]}}));
    world.edit(json!({}));
    world.round();
    assert!(world.workers("main")["spec"]["template"]["spec"]["affinity"].is_null());
}

#[test]
fn a_new_token_replaces_the_pods() {
    let mut world = World::running(json!({}));
    let before = world.workers("main");
    world.observed.token = None;
    world.settle();
    assert_ne!(world.workers("main")["spec"]["template"], before["spec"]["template"]);
}

#[test]
fn a_namesake_is_never_taken_over() {
    let strangers: [fn(&mut World); 4] = [
        |world| world.observed.token = parse(json!({"metadata": {"name": "pump-token"}})),
        |world| world.observed.claim = parse(json!({"metadata": {"name": "pump-checkpoints"}})),
        |world| world.observed.service = parse(json!({"metadata": {"name": "pump-coordinator"}})),
        |world| {
            let found = json!({"pump-coordinator": {"metadata": {"name": "pump-coordinator"}}});
            world.observed.deployments = parse(found);
        },
    ];
    for put_stranger in strangers {
        let mut world = World::new(json!({}));
        put_stranger(&mut world);
        let before = world.observed.clone();
        assert_eq!(reason(&world.settle()), "NameTaken");
        let after = &world.observed;
        assert!(before.token.is_none() || before.token == after.token);
        assert!(before.claim.is_none() || before.claim == after.claim);
        assert!(before.service.is_none() || before.service == after.service);
        assert!(after.deployments.values().all(|deployment| deployment.spec.is_none()));
    }
}
