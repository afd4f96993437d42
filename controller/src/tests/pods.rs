//! What goes into pod templates.

use serde_json::{Value, json};

use super::World;

fn pod(deployment: &Value) -> Value {
    deployment["spec"]["template"]["spec"].clone()
}

fn terms(pod: &Value) -> &Value {
    &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
}

fn is_in(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "In", "values": [value]})
}

#[test]
fn a_region_follows_the_job_in_what_it_leaves_unset() {
    let world = World::running(json!({
        "placement": {"tags": ["edge"], "tolerations": [{"key": "edge"}]},
        "resources": {"limits": {"cpu": 2}},
        "regions": {"heavy": {"placement": {"tags": ["ssd", "zone=b"]}}},
    }));
    for pod in [pod(&world.coordinator()), pod(&world.workers("main"))] {
        let tags = [is_in("tag.millrace.dev/edge", "true")];
        assert_eq!(*terms(&pod), json!([{"matchExpressions": tags}]));
        assert_eq!(pod["tolerations"], json!([{"key": "edge"}]));
    }
    let heavy = pod(&world.workers("heavy"));
    let tags = [is_in("tag.millrace.dev/ssd", "true"), is_in("zone", "b")];
    assert_eq!(*terms(&heavy), json!([{"matchExpressions": tags}]));
    assert!(heavy["tolerations"].is_null());
    assert_eq!(heavy["containers"][0]["resources"], json!({"limits": {"cpu": "2"}}));
}

#[test]
fn pods_inherit_the_installation_unless_the_job_names_an_image() {
    for (spec, image) in [(json!({}), "millrace:1"), (json!({"image": "own:2"}), "own:2")] {
        let pod = pod(&World::running(spec).workers("main"));
        assert_eq!(pod["containers"][0]["image"], image);
        assert_eq!(pod["containers"][0]["imagePullPolicy"], "Never");
        assert_eq!(pod["imagePullSecrets"], json!([{"name": "registry"}]));
    }
}

#[test]
fn the_pod_template_adds_to_lists_by_name() {
    let world = World::running(json!({"podTemplate": {"spec": {
        "volumes": [{"name": "data", "emptyDir": {}}],
        "containers": [
            {"name": "sidecar", "image": "proxy:1"},
            {
                "name": "millrace",
                "env": [{"name": "RUST_LOG", "value": "debug"}],
                "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            },
        ],
    }}}));
    let names = |list: &Value| -> Value {
        list.as_array().unwrap().iter().map(|item| item["name"].clone()).collect()
    };
    let coordinator = pod(&world.coordinator());
    let ours = &coordinator["containers"][0];
    assert_eq!(names(&coordinator["containers"]), json!(["millrace", "sidecar"]));
    assert_eq!(names(&coordinator["volumes"]), json!(["checkpoints", "data"]));
    assert_eq!(names(&ours["volumeMounts"]), json!(["checkpoints", "data"]));
    assert_eq!(names(&ours["env"]), json!(["MILLRACE_TOKEN", "MILLRACE_POD_IP", "RUST_LOG"]));
    assert_eq!(ours["image"], "millrace:1");
    assert_eq!(names(&pod(&world.workers("main"))["volumes"]), json!(["data"]));
}

#[test]
fn the_pod_template_cannot_undo_labels_or_placement() {
    let zones = ["a", "b"].map(|zone| json!({"matchExpressions": [is_in("zone", zone)]}));
    let world = World::running(json!({
        "placement": {"tags": ["ssd"], "tolerations": [{"key": "ours"}]},
        "podTemplate": {
            "metadata": {"labels": {"millrace.dev/job": "other", "team": "plant"}},
            "spec": {
                "tolerations": [{"key": "theirs"}],
                "affinity": {"nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones},
                }},
            },
        },
    }));
    let workers = world.workers("main");
    let labels = &workers["spec"]["template"]["metadata"]["labels"];
    assert_eq!([&labels["millrace.dev/job"], &labels["team"]], ["pump", "plant"]);
    let ssd = is_in("tag.millrace.dev/ssd", "true");
    let both = ["a", "b"].map(|zone| json!({"matchExpressions": [is_in("zone", zone), ssd]}));
    assert_eq!(*terms(&pod(&workers)), json!(both));
    assert_eq!(pod(&workers)["tolerations"], json!([{"key": "theirs"}, {"key": "ours"}]));
}
