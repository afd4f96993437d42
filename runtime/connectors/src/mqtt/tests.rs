//! What needs no broker. Delivery guarantees are tested against a real one, in `tests/e2e`.

use std::sync::Arc;

use millrace_dataflow::{Context, Progress, Source};
use serde_json::json;

use super::broker::Broker;
use super::entry::Envelope;
use super::link::Delivery;
use super::subscriptions::Subscriptions;
use super::topic::{filter_objection, matches, topic_objection, without_overlaps};
use super::{MqttAccess, MqttSource, MqttVersion};
use crate::Metadata;
use crate::testing::{Journaled, PATIENCE, as_json, context, partitions, row_shape};

fn access(url: &str, qos: i64) -> MqttAccess {
    MqttAccess { url: url.to_owned(), version: MqttVersion::V5, qos, secret: None }
}

#[test]
fn credentials_are_never_shown() {
    let shown = |url| Broker::new(access(url, 1)).unwrap().to_string();
    assert_eq!(shown("mqtt://me:p%40ss@broker"), "the MQTT broker at broker:1883");
    assert_eq!(shown("mqtts://broker"), "the MQTT broker at broker:8883");

    for url in ["ws://me:hunter2@b", "me:hunter2@b", "mqtt://me:hunter2/x@b", "mqtt://b/hunter2"] {
        let error = Broker::new(access(url, 1)).err().expect(url);
        assert!(error.field == "url" && !error.message.contains("hunter2"), "{error}");
    }
}

#[test]
fn qos_is_zero_one_or_two() {
    assert_eq!(
        [-1, 0, 2, 3, 257].map(|qos| Broker::new(access("mqtt://b", qos)).is_ok()),
        [false, true, true, false, false]
    );
}

/// The examples of section 4.7 of the MQTT 5 specification.
#[test]
fn filters_match_as_the_specification_says() {
    let cases = [
        ("sport/tennis/player1/#", "sport/tennis/player1", true),
        ("sport/tennis/player1/#", "sport/tennis/player1/score/wimbledon", true),
        ("sport/tennis/+", "sport/tennis/player1", true),
        ("sport/tennis/+", "sport/tennis/player1/ranking", false),
        ("sport/+", "sport", false),
        ("sport/+", "sport/", true),
        ("+/+", "/finance", true),
        ("+", "/finance", false),
        ("#", "$SYS/monitor/Clients", false),
        ("+/monitor/Clients", "$SYS/monitor/Clients", false),
        ("$SYS/monitor/+", "$SYS/monitor/Clients", true),
        ("$share/consumer1/sport/tennis/+", "sport/tennis/player1", true),
    ];
    for (filter, topic, expected) in cases {
        assert_eq!(filter_objection(filter), None);
        assert_eq!(matches(filter, topic), expected, "{filter} and {topic}");
    }
    for filter in ["sport/tennis#", "sport/tennis/#/ranking", "sport+", ""] {
        assert!(filter_objection(filter).is_some(), "{filter}");
    }
}

#[test]
fn topics_that_a_broker_would_drop_us_for_are_refused() {
    assert_eq!(topic_objection("Zürich/hall 1/"), None);
    let (long, deep) = ("x".repeat(65_536), "/".repeat(200));
    for topic in ["", "a/+", "a/#", "a\0", "a\n", "a\u{ffff}", "$SYS/x", &long, &deep] {
        assert!(topic_objection(topic).is_some(), "{topic:?}");
    }
}

fn subscribed(filters: &[&str]) -> (Subscriptions, Vec<usize>) {
    let subscriptions =
        Subscriptions::new(filters.iter().map(|&f| f.into()).collect(), MqttVersion::V5).unwrap();
    let ids = Vec::from_iter(subscriptions.iter().map(|(_, id)| id));
    assert!(ids.iter().all(|id| (1..1 << 28).contains(id)));
    (subscriptions, ids)
}

/// How many of these copies are taken. All have the same payload.
fn taken(subscriptions: &mut Subscriptions, topic: &str, copies: &[&[usize]]) -> usize {
    let copy =
        |ids: &&[usize]| Delivery { topic: topic.into(), ids: ids.to_vec(), ..Delivery::default() };
    copies.iter().filter(|ids| subscriptions.admit(copy(ids)).is_some()).count()
}

#[test]
fn overlapping_filters_give_one_copy_of_each_message() {
    let (mut subscriptions, ids) = subscribed(&["a/+", "+/b"]);
    let (first, second) = ids.split_at(1);
    assert_eq!(taken(&mut subscriptions, "a/b", &[first, second, first, second]), 2);
    assert_eq!(taken(&mut subscriptions, "a/b", &[&ids, &ids]), 2, "one copy for both");
    assert_eq!(taken(&mut subscriptions, "a/b", &[&[], &[]]), 2, "a broker without identifiers");
}

#[test]
fn an_edit_of_the_filters_neither_loses_nor_repeats() {
    let (_, old) = subscribed(&["a/b", "c", "z"]);
    let (mut subscriptions, new) = subscribed(&["a/#", "z"]);
    assert_eq!(taken(&mut subscriptions, "a/new", &[&new[..1]]), 1);
    assert_eq!(taken(&mut subscriptions, "z", &[&old[2..]]), 1, "a filter that was kept");
    assert_eq!(taken(&mut subscriptions, "c", &[&old[1..2]]), 0, "one that was removed");
    let (narrow, wide) = (&old[..1], &new[..1]);
    assert_eq!(
        taken(&mut subscriptions, "a/b", &[narrow, narrow, wide]),
        2,
        "one that was widened"
    );
}

/// All paths of one to three of these levels.
fn paths(levels: &[&str]) -> Vec<String> {
    let longer = |paths: &Vec<String>| {
        Some(paths.iter().flat_map(|p| levels.iter().map(move |l| format!("{p}/{l}"))).collect())
    };
    let shortest = levels.iter().map(|&level| level.to_owned()).collect();
    std::iter::successors(Some(shortest), longer).take(3).flatten().collect()
}

#[test]
fn without_overlaps_each_wanted_topic_matches_exactly_one_filter() {
    let topics = paths(&["a", "b", "$c"]);
    let mut filters = paths(&["a", "$c", "+", "#"]);
    filters.retain(|filter| filter_objection(filter).is_none());
    for (first, second) in filters.iter().flat_map(|a| filters.iter().map(move |b| (a, b))) {
        let wanted = [first.clone(), "+/b".to_owned(), second.clone()];
        let apart = without_overlaps(&wanted);
        for topic in &topics {
            let count = |all: &[String]| all.iter().filter(|it| matches(it, topic)).count();
            let allowed = count(&wanted).min(1)..=1;
            assert!(allowed.contains(&count(&apart)), "{topic} in {apart:?} for {wanted:?}");
        }
    }
    assert_eq!(without_overlaps(&["a/+".into(), "b/#".into()]), ["a/+", "b/#"]);
}

#[test]
fn an_old_session_of_version_3_takes_retained_messages_only_if_some_were_left_over() {
    let takes = |has_session, before_answer: bool, is_resent| {
        let mut subscriptions = Subscriptions::new(vec!["#".into()], MqttVersion::V3).unwrap();
        let retained = Delivery { topic: "a".into(), is_retained: true, ..Delivery::default() };
        subscriptions.begin(has_session);
        if !before_answer {
            subscriptions.note_answer();
        }
        let first = subscriptions.admit(Delivery { is_resent, ..retained.clone() }).is_some();
        subscriptions.note_answer();
        [first, subscriptions.admit(retained).is_some()]
    };
    assert_eq!(takes(false, false, false), [true, true]);
    assert_eq!(takes(true, false, false), [false, false]);
    assert_eq!(takes(true, true, false), [true, true]);
    assert_eq!(takes(true, false, true), [true, true]);
}

#[test]
fn the_journal_becomes_rows_with_a_lane_for_each_topic() {
    let mut large = br#"{"n":9}"#.to_vec();
    large.resize((16 << 20) + 1, b' ');
    let messages: [(_, &[u8]); 5] =
        [("a", b"{}"), ("a", br#"{"n":1}"#), ("b", &large), ("b", br#"{"n":2}"#), ("a", b"?")];
    let entries = messages.map(|(topic, payload)| Envelope::seal(topic, 5, payload).unwrap());
    let context = Context { host: Arc::new(Journaled(entries.into())), ..context() };
    let shape = row_shape(&[Metadata::Topic]);
    let source = MqttSource::new(access("mqtt://b", 1), vec!["#".into()], shape).unwrap();
    let mut reader = source.open(&context, &partitions(&source, &[json!(1)])).unwrap();

    let fetched = reader.read(PATIENCE).unwrap().unwrap();
    let rows = [json!({"n": 1, "Topic": "a"}), json!({"n": 2, "Topic": "b"})];
    assert_eq!(as_json(&fetched.rows), rows);
    let failed = fetched.failures.iter().map(|failure| fetched.fetch.origin(failure.index));
    assert_eq!(Vec::from_iter(failed), ["b:3", "a:5"]);
    assert_eq!((fetched.fetch.lane_of, fetched.arrivals), (vec![0, 1, 1, 0], Some(vec![5; 4])));
    assert_eq!((reader.progress(0), reader.position(0)), (Progress::CaughtUp, json!(5)));
}
