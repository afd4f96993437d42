//! Settings that a connector's source and sink share.

use std::collections::BTreeMap;

use millrace_connectors::{KafkaAccess, MqttAccess, MqttVersion};
use millrace_crds::{AnyValue, Count, SecretRef};

use super::Site;
use crate::error::{At, Result};
use crate::parameters::{Bindings, scalar_text};

pub(super) fn kafka_access(
    site: &Site,
    brokers: &[String],
    secret: Option<&SecretRef>,
    properties: &BTreeMap<String, AnyValue>,
    at: &At,
) -> Result<KafkaAccess> {
    Ok(KafkaAccess {
        brokers: site.bindings.texts(brokers, &at.key("brokers"))?,
        secret: site.secret(secret, at)?,
        properties: text_map(properties, site.bindings, &at.key("properties"))?,
    })
}

pub(super) fn mqtt_access(
    site: &Site,
    url: &str,
    version: Option<&AnyValue>,
    qos: Option<&Count>,
    secret: Option<&SecretRef>,
    at: &At,
) -> Result<MqttAccess> {
    let version = version.map(|version| text(version, site.bindings, &at.key("version")));
    Ok(MqttAccess {
        url: site.bindings.text(url, &at.key("url"))?,
        version: match version.transpose()?.as_deref() {
            None | Some("5" | "5.0") => MqttVersion::V5,
            Some("3.1.1") => MqttVersion::V3,
            Some(_) => return Err(at.key("version").error("write `5` or `3.1.1`")),
        },
        qos: qos.map_or(Ok(1), |qos| site.bindings.count(qos, 0..=2, &at.key("qos")))?,
        secret: site.secret(secret, at)?,
    })
}

/// Named scalars as text, with their parameters filled in.
pub(super) fn text_map(
    values: &BTreeMap<String, AnyValue>,
    bindings: &Bindings,
    at: &At,
) -> Result<BTreeMap<String, String>> {
    let entry =
        |(name, value): (&String, _)| Ok((name.clone(), text(value, bindings, &at.key(name))?));
    values.iter().map(entry).collect()
}

fn text(AnyValue(value): &AnyValue, bindings: &Bindings, at: &At) -> Result<String> {
    bindings.text(&scalar_text(value, at)?, at)
}
