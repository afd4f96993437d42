//! The source and the sink `mqtt`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Count, SecretRef};

/// Subscribes to MQTT topics. Messages are acknowledged once they are on the checkpoint volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MqttSource {
    /// The broker, as `mqtt://host:port`, or `mqtts://host:port` for TLS.
    pub url: String,

    /// Topic filters, which may hold `+` and `#`.
    pub topics: Vec<String>,

    /// The quality of service: 0, 1 (the default) or 2.
    pub qos: Option<Count>,

    /// The protocol: `5` (the default) or `3.1.1`.
    pub version: Option<AnyValue>,

    /// Its keys are `username` with `password`, `ca.crt`, and `tls.crt` with `tls.key`.
    pub secret_ref: Option<SecretRef>,
}

/// Publishes to MQTT.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MqttSink {
    /// The broker, as `mqtt://host:port`, or `mqtts://host:port` for TLS.
    pub url: String,

    /// The topic.
    pub topic: Option<String>,

    /// SQL that gives each row's topic, instead of `topic`.
    pub topic_from: Option<String>,

    /// The quality of service: 0, 1 (the default) or 2.
    pub qos: Option<Count>,

    /// Whether the broker keeps each topic's last message for later subscribers.
    pub retain: Option<bool>,

    /// The protocol: `5` (the default) or `3.1.1`.
    pub version: Option<AnyValue>,

    /// Holds the same keys as for the source.
    pub secret_ref: Option<SecretRef>,
}
