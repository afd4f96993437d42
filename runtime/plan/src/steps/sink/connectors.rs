//! From the settings of each sink that sends messages, as users write them, to its connector.

use arrow::datatypes::DataType;
use millrace_connectors::{Headers, HttpSink, HttpSinkSettings, KafkaSink, MessageShape};
use millrace_connectors::{MqttSink, Part, Topic};
use millrace_crds::{self as spec, AnyValue};
use millrace_sql::{Expression, TIMESTAMP, type_name};
use serde_json::Value;

use super::Parts;
use crate::error::{At, Result};
use crate::parameters::scalar_text;
use crate::steps::format::Destination;
use crate::steps::settings::{kafka_access, mqtt_access, text_map};

const MAX_BATCH_SIZE: i64 = 100_000;

impl Parts<'_> {
    pub(super) fn kafka(&mut self, kafka: &spec::KafkaSink, at: &At) -> Result<KafkaSink> {
        let mut shape = self.messages(kafka.topic.as_ref(), kafka.topic_from.as_ref(), at)?;
        shape.key = kafka.key.as_ref().map(|key| self.part(key, &at.key("key"))).transpose()?;
        if let Some(headers) = &kafka.headers {
            shape.headers = self.headers(headers, &at.key("headers"))?;
        }
        if let Some(timestamp) = &kafka.timestamp {
            shape.timestamp = Some(self.timestamp(timestamp, &at.key("timestamp"))?);
        }
        if let Some(condition) = &kafka.delete_when {
            let at = at.key("deleteWhen");
            if kafka.key.is_none() {
                return Err(at.error("a tombstone deletes a key; give `key` as well"));
            }
            shape.tombstone =
                Some(self.add_column(at.check(self.site.scope()?.condition(condition))?));
        }
        let spec::KafkaSink { brokers, secret_ref, properties, .. } = kafka;
        let access = kafka_access(self.site, brokers, secret_ref.as_ref(), properties, at)?;
        at.check_settings(KafkaSink::new(access, shape))
    }

    pub(super) fn mqtt(&mut self, mqtt: &spec::MqttSink, at: &At) -> Result<MqttSink> {
        let shape = self.messages(mqtt.topic.as_ref(), mqtt.topic_from.as_ref(), at)?;
        let spec::MqttSink { url, version, qos, secret_ref, retain, .. } = mqtt;
        let access =
            mqtt_access(self.site, url, version.as_ref(), qos.as_ref(), secret_ref.as_ref(), at)?;
        at.check_settings(MqttSink::new(access, retain.unwrap_or(false), shape))
    }

    pub(super) fn http(&self, http: &spec::HttpSink, at: &At) -> Result<HttpSink> {
        let bindings = self.site.bindings;
        let size = |size| bindings.count(size, 1..=MAX_BATCH_SIZE, &at.key("batchSize"));
        let settings = HttpSinkSettings {
            url: bindings.text(&http.url, &at.key("url"))?,
            headers: text_map(&http.headers, bindings, &at.key("headers"))?,
            batch_size: http.batch_size.as_ref().map(size).transpose()?.map(|size| size as usize),
            json_lines: http.json_lines.unwrap_or(false),
            secret: self.site.secret(http.secret_ref.as_ref(), at)?,
        };
        let encoding = self.encoding(Destination::Messages(None))?;
        at.check_settings(HttpSink::new(settings, encoding, self.columns.len()))
    }

    fn messages(
        &mut self,
        topic: Option<&String>,
        topic_from: Option<&String>,
        at: &At,
    ) -> Result<MessageShape> {
        let (setting, at) = at.exactly_one([("topic", topic), ("topicFrom", topic_from)])?;
        let fixed = topic.map(|_| self.site.bindings.text(setting, &at)).transpose()?;
        let encoding = self.encoding(Destination::Messages(fixed.as_deref()))?;
        let value_columns = self.columns.len();
        let topic = match fixed {
            Some(fixed) => Topic::Fixed(fixed),
            None => {
                Topic::Column(self.add_column(self.expression(setting, &at)?.cast(DataType::Utf8)))
            }
        };
        Ok(MessageShape::new(encoding, value_columns, topic))
    }

    fn headers(&mut self, AnyValue(headers): &AnyValue, at: &At) -> Result<Headers> {
        const FORMS: &str = "write names with SQL for each, as in `{trace: traceId}`, or SQL that \
                             gives a map";
        match headers {
            Value::Object(named) => {
                let header = |(name, sql): (&String, &Value)| {
                    let at = at.key(name);
                    Ok((name.clone(), self.part(&scalar_text(sql, &at)?, &at)?))
                };
                Ok(Headers::Named(named.iter().map(header).collect::<Result<_>>()?))
            }
            Value::String(sql) => {
                let map = self.expression(sql, at)?;
                let values = map_values(map.data_type()).ok_or_else(|| at.error(FORMS))?.clone();
                at.check(Part::new(self.add_column(map), &values)).map(Headers::Map)
            }
            _ => Err(at.error(FORMS)),
        }
    }

    fn timestamp(&mut self, sql: &str, at: &At) -> Result<usize> {
        let time = self.expression(sql, at)?;
        if ![TIMESTAMP, DataType::Date32, DataType::Utf8].contains(time.data_type()) {
            return Err(at.error(format!(
                "this is a {}, not a timestamp; convert it, as in `to_timestamp_millis({sql})`",
                type_name(time.data_type()),
            )));
        }
        Ok(self.add_column(time.cast(TIMESTAMP)))
    }

    fn part(&mut self, sql: &str, at: &At) -> Result<Part> {
        let values = self.expression(sql, at)?;
        let data_type = values.data_type().clone();
        at.check(Part::new(self.add_column(values), &data_type))
    }

    fn expression(&self, sql: &str, at: &At) -> Result<Expression> {
        at.check(self.site.scope()?.expression(sql))
    }

    /// Adds a column that is not encoded, and gives its index.
    fn add_column(&mut self, column: Expression) -> usize {
        let mut name = format!("message part {}", self.columns.len());
        while self.columns.iter().any(|other| other.name() == name) {
            name.push('_');
        }
        self.columns.push(column.named(name));
        self.columns.len() - 1
    }
}

/// The type of a map's values.
fn map_values(map: &DataType) -> Option<&DataType> {
    let DataType::Map(entries, _) = map else { return None };
    let DataType::Struct(entry) = entries.data_type() else { return None };
    Some(entry[1].data_type())
}
