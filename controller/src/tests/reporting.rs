//! Status and Events.

use k8s_openapi::jiff::Timestamp;
use millrace_crds::{Phase, StreamJobStatus};
use millrace_engine::{Activity, JobReport};
use serde_json::{Value, json};

use super::{World, message, parse, reason, stored};
use crate::reason::Reason;
use crate::{events, status};

#[test]
fn a_steady_job_has_a_steady_status() {
    let mut world = World::running(json!({"width": 2}));
    let status = world.round();
    assert_eq!((status.phase, status.conditions[0].status.as_str()), (Phase::Running, "True"));
    assert_eq!(status.connectors.iter().map(|it| &it.step).collect::<Vec<_>>(), ["numbers", "out"]);
    assert_eq!(world.round(), status);
}

#[test]
fn ready_needs_the_current_generation_running_at_full_width() {
    let check = |spoil: fn(&mut JobReport), phase, expected| {
        let mut world = World::running(json!({}));
        spoil(world.hear(Activity::Running));
        let status = world.round();
        assert_eq!((status.phase, reason(&status)), (phase, expected));
        assert_eq!(status.conditions[0].status, "False");
    };
    check(|it| it.generation = None, Phase::Running, "Updating");
    check(|it| it.full_width = false, Phase::Running, "Updating");
    check(|it| it.activity = Activity::Starting, Phase::Running, "Starting");
    check(|it| it.activity = Activity::Recovering("lost".into()), Phase::Running, "Recovering");
    check(|it| it.activity = Activity::Paused("full".into()), Phase::Running, "Paused");
    check(|it| it.activity = Activity::Failed("bad row".into()), Phase::Failed, "Failed");
}

#[test]
fn a_new_image_is_not_ready_while_old_pods_do_the_work() {
    let mut world = World::running(json!({}));
    world.edit(json!({"image": "own:2"}));
    world.hear(Activity::Running);
    assert_eq!(reason(&world.round()), "Updating");
    assert_eq!(reason(&world.settle()), "Running");
}

#[test]
fn a_job_keeps_its_phase_while_its_coordinator_is_unreachable() {
    for (activity, phase) in [
        (Activity::Running, Phase::Running),
        (Activity::Completed, Phase::Completed),
        (Activity::Failed("bad row".into()), Phase::Failed),
    ] {
        let mut world = World::running(json!({}));
        world.hear(activity).dead_letters = 7;
        world.round();
        world.answer = Some(Err("timed out".into()));
        let status = world.round();
        assert_eq!((status.phase, status.dead_letters), (phase, 7));
    }
}

#[test]
fn an_invalid_spec_fails_a_job_that_has_not_started() {
    let why = Reason::InvalidSpec.because("no such column");
    let status = status::of_invalid(&stored("pump", json!({})), why, Timestamp::UNIX_EPOCH);
    assert_eq!((status.phase, reason(&status)), (Phase::Failed, "InvalidSpec"));
}

#[test]
fn a_lack_of_memory_shows_between_kills_too() {
    let mut world = World::running(json!({"resources": {"limits": {"memory": "64Mi"}}}));
    world.hear(Activity::Running).state_bytes.insert("main".into(), 50 << 20);
    let killed = json!({"terminated": {"reason": "OOMKilled", "finishedAt": world.now()}});
    let mut status_after = |kills: i32, seconds: i64| {
        let container = json!({"name": "millrace", "restartCount": kills, "lastState": killed});
        let worker = world.observed.pods.last_mut().unwrap();
        worker.status = parse(json!({"phase": "Running", "containerStatuses": [container]}));
        world.seconds += seconds;
        world.round()
    };
    let (once, again, later) = (status_after(1, 0), status_after(2, 0), status_after(2, 600));
    assert_eq!([&once, &again, &later].map(reason), ["Running", "OutOfMemory", "Running"]);
    assert_eq!(once.notices, [message(&again)]);
    for words in ["region main", "limit of 64Mi", "50 MiB of state", "resources.limits.memory"] {
        assert!(message(&again).contains(words), "{}", message(&again));
    }
}

#[test]
fn the_scale_is_that_of_one_region_that_follows_the_width() {
    let elsewhere = json!([
        {"name": "numbers", "region": "edge", "source": {"generate": {}}},
        {"name": "out", "region": "heavy", "sink": {"discard": {}}},
    ]);
    for (spec, region) in [
        (json!({"width": 2}), "main"),
        (json!({"width": 2, "steps": elsewhere, "regions": {"edge": {"width": 7}}}), "heavy"),
    ] {
        let status = World::running(spec).round();
        let selector = format!("millrace.dev/job=pump,millrace.dev/region={region}");
        assert_eq!((status.width, status.selector), (2, Some(selector)));
    }
}

fn status_with_pod(pod_status: &Value) -> StreamJobStatus {
    let mut world = World::running(json!({"regions": {"heavy": {"placement": {"tags": ["gpu"]}}}}));
    world.hear(Activity::Starting);
    let metadata = json!({"name": "heavy-1", "labels": {"millrace.dev/region": "heavy"}});
    world.observed.pods.push(parse(json!({"metadata": metadata, "status": pod_status})));
    world.observed.claim.as_mut().unwrap().status = parse(json!({"phase": "Pending"}));
    world.round()
}

#[test]
fn a_job_that_lacks_pods_says_why() {
    let unschedulable = |why| {
        json!({"conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": why},
        ]})
    };
    let crashing = json!({"containerStatuses": [{
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"reason": "Error"}},
    }]});
    for (pod, expected, words) in [
        (unschedulable("0/3 nodes"), "Unschedulable", "labelled tag.millrace.dev/gpu=true"),
        (unschedulable("unbound PersistentVolumeClaims"), "ClaimUnavailable", "no storage class"),
        (crashing, "PodFailing", "heavy-1: CrashLoopBackOff: Error"),
    ] {
        let status = status_with_pod(&pod);
        assert_eq!(reason(&status), expected);
        assert!(message(&status).contains(words), "{}", message(&status));
    }
}

#[test]
fn each_change_that_matters_is_one_event() {
    let mut world = World::new(json!({"regions": {"heavy": {"width": 1}}}));
    let mut history = vec![StreamJobStatus::default(), world.settle()];
    world.hear(Activity::Running);
    history.push(world.round());
    world.edit(json!({"width": 3, "regions": {"heavy": {"width": 1}}}));
    history.extend([world.round(), world.settle()]);
    for (activity, dead_letters) in [
        (Activity::Running, 1),
        (Activity::Running, 2),
        (Activity::Paused("full".into()), 3),
        (Activity::Failed("é".repeat(2000)), 3),
    ] {
        let report = world.hear(activity);
        report.dead_letters = dead_letters;
        report.notices.push(format!("{dead_letters} messages may be lost"));
        history.extend([world.round(), world.round()]);
    }
    let events: Vec<_> =
        history.windows(2).flat_map(|it| events::between("pump", &it[0], &it[1])).collect();
    let reasons: Vec<_> = events.iter().map(|event| &event.reason).collect();
    assert_eq!(reasons, ["Started", "Rescaled", "DeadLetters", "Notice", "Paused", "Failed"]);
    assert_eq!(events[1].note.as_deref(), Some("the region main goes from width 1 to 3"));
    assert_eq!(events[5].note.as_ref().map(String::len), Some(1024));
}
