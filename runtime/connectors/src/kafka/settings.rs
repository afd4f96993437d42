//! Checks of what users write about Kafka.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use crate::SettingError;

/// The properties that users may not set, by reason. A name that ends in a dot is a prefix.
const RESERVED: &[(&str, &[&str])] = &[
    ("use `brokers`", &["bootstrap.servers", "metadata.broker.list"]),
    (
        "credentials belong in the Secret that `secretRef` names, as `username` and `password` or \
         as `tls.crt` and `tls.key`",
        &[
            "sasl.jaas.config",
            "sasl.password",
            "sasl.username",
            "ssl.certificate.",
            "ssl.key.",
            "ssl.keystore.",
        ],
    ),
    (
        "an authority belongs in the Secret that `secretRef` names, as `ca.crt`",
        &["ssl.ca.pem", "ssl.truststore."],
    ),
    ("OAuth is not built in", &["sasl.oauthbearer."]),
    (
        "positions are kept in checkpoints; use `start` for the first, `onDataLoss` for one that \
         is gone, and `consumerGroup` for lag monitors",
        &[
            "auto.commit.",
            "auto.offset.reset",
            "enable.auto.commit",
            "enable.auto.offset.store",
            "group.",
            "offset.store.",
        ],
    ),
    (
        "exactly-once delivery depends on it",
        &[
            "acks",
            "delivery.report.only.error",
            "enable.idempotence",
            "enable.partition.eof",
            "enabled_events",
            "isolation.level",
            "queue.buffering.max.kbytes",
            "queue.buffering.max.messages",
            "queuing.strategy",
            "request.required.acks",
            "test.",
            "topic.blacklist",
            "transactional.id",
        ],
    ),
    (
        "it loads code or runs a command",
        &["plugin.library.paths", "sasl.kerberos.", "ssl.engine.", "ssl.providers"],
    ),
    ("its output could hold secrets", &["debug", "statistics.interval.ms"]),
];

pub(super) fn check_brokers(brokers: &[String]) -> Result<(), SettingError> {
    let is_host = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
    let is_address = |broker: &String| {
        broker.rsplit_once(':').is_some_and(|(host, port)| {
            !host.is_empty() && host.chars().all(is_host) && port.parse::<u16>().is_ok()
        })
    };
    let problem = match brokers.iter().position(|broker| !is_address(broker)) {
        // The entry itself is not shown, as it may be a URL with a password.
        Some(index) => format!("entry {} is not `host:port`", index + 1),
        None if brokers.is_empty() => "the list is empty".to_owned(),
        None => return Ok(()),
    };
    let message = format!("{problem}; write a list such as [\"kafka-0:9092\", \"kafka-1:9092\"]");
    Err(SettingError::new("brokers", message))
}

pub(super) fn check_properties(properties: &BTreeMap<String, String>) -> Result<(), SettingError> {
    properties.iter().try_for_each(|(name, value)| {
        check_property(name, value).map_err(|message| SettingError::new("properties", message))
    })
}

fn check_property(name: &str, value: &str) -> Result<(), String> {
    let covers = |entry: &&str| name == *entry || (entry.ends_with('.') && name.starts_with(entry));
    if let Some((reason, _)) = RESERVED.iter().find(|(_, names)| names.iter().any(covers)) {
        return Err(format!("`{name}` cannot be set: {reason}"));
    }
    // librdkafka takes this prefix as a second spelling, which would get past the list above.
    if let Some(plain) = name.strip_prefix("topic.").filter(|rest| !rest.starts_with("metadata.")) {
        return Err(format!("write `{plain}` instead of `{name}`"));
    }
    if (name, value.to_ascii_lowercase().as_str()) == ("partitioner", "random") {
        return Err("this `partitioner` would not keep a key's rows in order; remove it".to_owned());
    }
    let problem = match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => return Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            "has no property"
        }
        Err(_) => "does not support this value of",
    };
    Err(format!("librdkafka {problem} `{name}`; see its CONFIGURATION.md"))
}

pub(super) fn check_group(name: &str) -> Result<(), SettingError> {
    let is_legal = (1..=249).contains(&name.len()) && !name.contains(char::is_control);
    let message = "write a name of 1 to 249 bytes, without control characters";
    is_legal.then_some(()).ok_or_else(|| SettingError::new("consumerGroup", message))
}

/// Why Kafka would not take `topic` as a name, if it would not.
pub(super) fn topic_objection(topic: &str) -> Option<String> {
    let is_legal = (1..=249).contains(&topic.len())
        && !matches!(topic, "." | "..")
        && topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    (!is_legal).then(|| {
        format!("{topic:?} is not a Kafka topic; use 1 to 249 letters, digits, `.`, `_` and `-`")
    })
}
