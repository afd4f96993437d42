//! What needs no broker. Delivery guarantees are tested against a real one, in `tests/e2e`.

use std::collections::BTreeMap;

use millrace_dataflow::Progress;
use serde_json::json;

use super::cursor::Cursor;
use super::gate::ProducerRules;
use super::log::Marker;
use super::refusal::Refusal;
use super::rules::Rules;
use super::settings::{check_brokers, check_properties, topic_objection};
use super::topics::Topics;
use crate::message::Message;

fn properties(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[test]
fn brokers_are_hosts_with_ports() {
    assert_eq!(check_brokers(&["kafka-0.kafka:9092".into(), "[::1]:9092".into()]), Ok(()));
    assert!(check_brokers(&[]).is_err());
    for broker in ["kafka", ":9092", "a:1,b:2", "a:99999", "ssl://me:hunter2@kafka:9092"] {
        let error = check_brokers(&["good:1".into(), broker.into()]).unwrap_err();
        assert!(error.message.starts_with("entry 2 is not"), "{error}");
        assert!(!error.message.contains("hunter2"));
    }
}

#[test]
fn harmful_and_unknown_properties_are_refused_without_their_values() {
    let cases = [
        ("isolation.level", "read_uncommitted", "exactly-once"),
        ("transactional.id", "hunter2", "exactly-once"),
        ("group.id", "hunter2", "checkpoints"),
        ("topic.auto.offset.reset", "latest", "write `auto.offset.reset`"),
        ("partitioner", "random", "in order"),
        ("plugin.library.paths", "hunter2", "loads code"),
        ("sasl.kerberos.kinit.cmd", "hunter2", "runs a command"),
        ("ssl.engine.location", "hunter2", "loads code"),
        ("ssl.providers", "hunter2", "loads code"),
        ("sasl.password", "hunter2", "`secretRef`"),
        ("ssl.key.pem", "hunter2", "`secretRef`"),
        ("sasl.pasword", "hunter2", "no property `sasl.pasword`"),
        ("linger.ms", "hunter2", "this value of `linger.ms`"),
    ];
    for (name, value, expected) in cases {
        let error = check_properties(&properties(&[(name, value)])).unwrap_err();
        assert!(error.message.contains(expected) && !error.message.contains(value), "{error}");
    }
    let usual = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.mechanism", "SCRAM-SHA-512"),
        ("compression.type", "zstd"),
        ("topic.metadata.refresh.interval.ms", "1000"),
    ];
    assert_eq!(check_properties(&properties(&usual)), Ok(()));
}

#[test]
fn patterns_leave_out_internal_topics() {
    let topics = Topics::parse(vec!["^.*s$".into(), "named".into()]).unwrap();
    let names = ["orders", "orders-1", "named", "__consumer_offsets", "millrace-progress"];
    assert_eq!(names.map(|name| topics.matches(name)), [true, false, false, false, false]);
    for (entry, expected) in [("orders-*", "such as `^orders-.*`"), ("^(", "unclosed group")] {
        let error = Topics::parse(vec![entry.into()]).err().expect(entry);
        assert!(error.message.contains(expected), "{error}");
    }
}

#[test]
fn an_endless_cursor_follows_the_end_over_gaps() {
    let mut cursor = Cursor::new(3, None);
    assert!(cursor.admit(5));
    assert_eq!(cursor.progress(), Progress::Behind);
    cursor.reach_end(7);
    assert_eq!((cursor.progress(), json!(cursor)), (Progress::CaughtUp, json!({"next": 7})));
    assert!(cursor.admit(7));
    assert_eq!(cursor.progress(), Progress::Behind);
}

#[test]
fn a_finite_cursor_finishes_even_if_its_last_offset_is_a_gap() {
    let (mut by_message, mut by_end) = (Cursor::new(0, Some(3)), Cursor::new(0, Some(3)));
    assert!(by_message.admit(1) && !by_message.admit(4));
    by_end.reach_end(2);
    assert_eq!(by_end.progress(), Progress::Behind);
    by_end.reach_end(9);
    for cursor in [by_message, by_end] {
        assert_eq!(cursor.progress(), Progress::Finished);
        assert_eq!(json!(cursor), json!({"next": 3, "end": 3}));
    }
}

#[test]
fn a_marker_covers_earlier_checkpoints_and_part_of_its_own() {
    let marker =
        Marker { checkpoint: 7, messages: 4, is_whole: false, refused: vec![(2, Refusal::Size)] };
    let resumed = [6, 7, 8].map(|checkpoint| marker.clone().resume(checkpoint));
    let resumed = resumed.map(|it| (it.is_whole, it.messages, it.refused.len()));
    assert_eq!(resumed, [(true, 0, 0), (false, 4, 1), (false, 0, 0)]);
}

#[test]
fn illegal_names_of_topics_are_known() {
    assert_eq!(topic_objection("Bids_1.a-b"), None);
    for topic in ["", "..", "a b", "a/b", "é", "a\0", &"x".repeat(250)] {
        assert!(topic_objection(topic).is_some(), "{topic:?}");
    }
}

#[test]
fn a_topic_limits_only_what_is_not_compressed() {
    let topic = Rules { max_bytes: Some(500), ..Rules::default() };
    let passes = |compresses, size| {
        let message = Message { key: Some(b"k"), value: &vec![0; size], ..Message::default() };
        ProducerRules { max_bytes: 1000, compresses }.objection(&message, &topic).is_none()
    };
    assert!(passes(false, 399) && !passes(false, 400));
    assert!(passes(true, 899) && !passes(true, 900));
}
