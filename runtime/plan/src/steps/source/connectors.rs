//! From each source's settings, as users write them, to its connector.

use std::sync::Arc;

use millrace_connectors::{KafkaSource, KafkaSourceSettings, MqttSource, OnDataLoss};
use millrace_connectors::{Start, ValuesSource};
use millrace_crds as spec;
use millrace_formats::{Format, parse_timestamp};

use super::{Connector, Declared};
use crate::error::{At, Result};
use crate::steps::settings::{kafka_access, mqtt_access};

pub(super) fn values(declared: &Declared, values: &[spec::AnyValue], at: &At) -> Result<Connector> {
    if declared.source.format.is_some() || declared.source.csv.is_some() {
        return Err(declared.at.error("`values` are rows already; remove `format` and `csv`"));
    }
    let (records, decoded) = super::values::records(values, declared.schema()?, at)?;
    Ok(Connector {
        name: "values",
        format: Format::Json,
        decoded,
        offers: &[],
        open: Box::new(move |shape| Ok(Arc::new(ValuesSource::new(records.clone(), shape)))),
    })
}

pub(super) fn kafka(declared: &Declared, kafka: &spec::KafkaSource, at: &At) -> Result<Connector> {
    let bindings = declared.site.bindings;
    let optional = |setting: &Option<String>, field| {
        setting.as_ref().map(|text| bindings.text(text, &at.key(field))).transpose()
    };
    let start = match optional(&kafka.start, "start")?.as_deref() {
        None | Some("earliest") => Start::Earliest,
        Some("latest") => Start::Latest,
        Some(time) => Start::At(parse_timestamp(time).map_err(|_| {
            at.key("start")
                .error("write `earliest`, `latest` or a time such as 2027-01-01T00:00:00Z")
        })?),
    };
    let until_latest = match optional(&kafka.until, "until")?.as_deref() {
        None => false,
        Some("latest") => true,
        Some(_) => return Err(at.key("until").error("write `latest`, or remove it to read on")),
    };
    let on_data_loss = match optional(&kafka.on_data_loss, "onDataLoss")?.as_deref() {
        None | Some("fail") => OnDataLoss::Fail,
        Some("skip") => OnDataLoss::Skip,
        Some(_) => return Err(at.key("onDataLoss").error("write `fail` or `skip`")),
    };
    let spec::KafkaSource { brokers, secret_ref, properties, .. } = kafka;
    let settings = KafkaSourceSettings {
        access: kafka_access(declared.site, brokers, secret_ref.as_ref(), properties, at)?,
        topics: bindings.texts(&kafka.topics, &at.key("topics"))?,
        start,
        until_latest,
        on_data_loss,
        consumer_group: optional(&kafka.consumer_group, "consumerGroup")?,
    };
    let ((format, decoded), at) = (declared.format(None)?, at.clone());
    Ok(Connector {
        name: "kafka",
        format,
        decoded,
        offers: KafkaSource::METADATA,
        open: Box::new(move |shape| {
            Ok(Arc::new(at.check_settings(KafkaSource::new(settings.clone(), shape))?))
        }),
    })
}

pub(super) fn mqtt(declared: &Declared, mqtt: &spec::MqttSource, at: &At) -> Result<Connector> {
    let (site, spec::MqttSource { url, topics, version, qos, secret_ref }) = (declared.site, mqtt);
    let access = mqtt_access(site, url, version.as_ref(), qos.as_ref(), secret_ref.as_ref(), at)?;
    let filters = site.bindings.texts(topics, &at.key("topics"))?;
    let ((format, decoded), at) = (declared.format(None)?, at.clone());
    Ok(Connector {
        name: "mqtt",
        format,
        decoded,
        offers: MqttSource::METADATA,
        open: Box::new(move |shape| {
            let source = MqttSource::new(access.clone(), filters.clone(), shape);
            Ok(Arc::new(at.check_settings(source)?))
        }),
    })
}
