//! What needs no broker. Delivery guarantees are tested against a real one, in `tests/e2e`.

use std::sync::Arc;

use millrace_dataflow::{Context, Progress, Source};
use serde_json::json;

use super::broker::{Broker, parse_qos};
use super::entry::Envelope;
use super::subscriptions::{Delivery, Subscriptions};
use super::topic::{filter_objection, matches, topic_objection};
use super::{MqttSource, MqttSourceSettings};
use crate::Metadata;
use crate::testing::{Journaled, PATIENCE, as_json, context, partitions, row_shape};

#[test]
fn credentials_are_decoded_and_never_shown() {
    let broker = Broker::parse("mqtt://me:p%40ss@broker").unwrap();
    assert_eq!(broker.to_string(), "the MQTT broker at broker:1883");
    let login = broker.options("id".into()).credentials().unwrap();
    assert_eq!((&*login.username, &*login.password), ("me", "p@ss"));

    for url in ["mqtts://me:hunter2@b", "me:hunter2@b", "mqtt://me:hunter2/x@b", "mqtt://b/hunter2"]
    {
        let error = Broker::parse(url).err().expect(url);
        assert!(error.field == "url" && !error.message.contains("hunter2"), "{error}");
    }
}

#[test]
fn qos_is_zero_one_or_two() {
    assert_eq!(
        [-1, 0, 2, 3, 257].map(|qos| parse_qos(qos).is_ok()),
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
    let subscriptions = Subscriptions::new(filters.iter().map(|&f| f.into()).collect()).unwrap();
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

#[test]
fn the_journal_becomes_rows_with_a_lane_for_each_topic() {
    let mut large = br#"{"n":9}"#.to_vec();
    large.resize((16 << 20) + 1, b' ');
    let messages: [(_, &[u8]); 5] =
        [("a", b"{}"), ("a", br#"{"n":1}"#), ("b", &large), ("b", br#"{"n":2}"#), ("a", b"?")];
    let entries = messages.map(|(topic, payload)| Envelope::seal(topic, 5, payload).unwrap());
    let context = Context { host: Arc::new(Journaled(entries.into())), ..context() };
    let settings = MqttSourceSettings { url: "mqtt://b".into(), topics: vec!["#".into()], qos: 1 };
    let source = MqttSource::new(settings, row_shape(&[Metadata::Topic])).unwrap();
    let mut reader = source.open(&context, &partitions(&source, &[json!(1)])).unwrap();

    let fetched = reader.read(PATIENCE).unwrap().unwrap();
    let rows = [json!({"n": 1, "Topic": "a"}), json!({"n": 2, "Topic": "b"})];
    assert_eq!(as_json(&fetched.rows), rows);
    let failed = fetched.failures.iter().map(|failure| fetched.fetch.origin(failure.index));
    assert_eq!(Vec::from_iter(failed), ["b:3", "a:5"]);
    assert_eq!((fetched.fetch.lane_of, fetched.arrivals), (vec![0, 1, 1, 0], Some(vec![5; 4])));
    assert_eq!((reader.progress(0), reader.position(0)), (Progress::CaughtUp, json!(5)));
}
