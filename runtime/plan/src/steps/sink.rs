//! The operation `sink`: a projection that computes each message's parts, and a connector.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use millrace_connectors::{DiscardSink, KafkaSink, KafkaSinkSettings, MessageShape};
use millrace_connectors::{MqttSink, MqttSinkSettings, PrintSink, Topic};
use millrace_crds as spec;
use millrace_dataflow::{Sink, Work};
use millrace_formats::Encoding;
use millrace_sql::{Expression, schema_of};

use super::format::{self, Destination};
use super::select::Projection;
use super::settings::{kafka_properties, mqtt_qos};
use super::{Site, file_sink};
use crate::draft::{Built, Demand, Names, Operation, names_of};
use crate::error::{At, Result};

enum Kind<'a> {
    Print,
    Discard,
    File(&'a spec::FileSink),
    Kafka(&'a spec::KafkaSink),
    Mqtt(&'a spec::MqttSink),
}

pub(super) fn add(site: &mut Site, sink: &spec::Sink, at: &At) -> Result<()> {
    let (kind, kind_at) = at.exactly_one([
        ("print", sink.print.as_ref().map(|_| Kind::Print)),
        ("discard", sink.discard.as_ref().map(|_| Kind::Discard)),
        ("file", sink.file.as_ref().map(Kind::File)),
        ("kafka", sink.kafka.as_ref().map(Kind::Kafka)),
        ("mqtt", sink.mqtt.as_ref().map(Kind::Mqtt)),
    ])?;
    let columns = match &sink.value {
        Some(value) => vec![at.key("value").check(site.scope()?.expression(value))?],
        None => Expression::columns(&site.schema),
    };
    let mut parts = Parts { site, sink, at, columns };
    let connector: Arc<dyn Sink> = match kind {
        Kind::Print => Arc::new(PrintSink::new(parts.encoding(Destination::Messages(None))?)),
        Kind::Discard => Arc::new(DiscardSink),
        Kind::File(file) => {
            Arc::new(file_sink::connector(parts.site, file, |to| parts.encoding(to), &kind_at)?)
        }
        Kind::Kafka(kafka) => Arc::new(parts.kafka(kafka, &kind_at)?),
        Kind::Mqtt(mqtt) => Arc::new(parts.mqtt(mqtt, &kind_at)?),
    };
    let columns = parts.columns;
    let writing = Writing { connector, input: schema_of(&columns) };
    let projected = site.add_entry(Projection { columns, at: at.clone() })?;
    site.add_behind(projected, writing);
    Ok(())
}

/// Collects the columns that a connector is given: first what is encoded, then how it is sent.
struct Parts<'a> {
    site: &'a Site<'a>,
    sink: &'a spec::Sink,
    at: &'a At,
    columns: Vec<Expression>,
}

impl Parts<'_> {
    fn kafka(&mut self, kafka: &spec::KafkaSink, at: &At) -> Result<KafkaSink> {
        let mut shape = self.messages(kafka.topic.as_ref(), kafka.topic_from.as_ref(), at)?;
        if let Some(key) = &kafka.key {
            let mut key = at.key("key").check(self.site.scope()?.expression(key))?;
            if *key.data_type() != DataType::Binary {
                key = key.cast(DataType::Utf8);
            }
            shape.key = Some(self.add_column(key.cast(DataType::Binary), "message key"));
        }
        let settings = KafkaSinkSettings {
            brokers: self.site.bindings.texts(&kafka.brokers, &at.key("brokers"))?,
            properties: kafka_properties(&kafka.properties, self.site.bindings, at)?,
        };
        at.check_settings(KafkaSink::new(settings, shape))
    }

    fn mqtt(&mut self, mqtt: &spec::MqttSink, at: &At) -> Result<MqttSink> {
        let shape = self.messages(mqtt.topic.as_ref(), mqtt.topic_from.as_ref(), at)?;
        let settings = MqttSinkSettings {
            url: self.site.bindings.text(&mqtt.url, &at.key("url"))?,
            qos: mqtt_qos(mqtt.qos.as_ref(), self.site.bindings, at)?,
            retain: mqtt.retain.unwrap_or(false),
        };
        at.check_settings(MqttSink::new(settings, shape))
    }

    fn encoding(&self, destination: Destination) -> Result<Encoding> {
        format::writing(self.site, self.sink, schema_of(&self.columns), destination, self.at)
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
                let topic = at.check(self.site.scope()?.expression(setting))?;
                Topic::Column(self.add_column(topic.cast(DataType::Utf8), "message topic"))
            }
        };
        Ok(MessageShape { encoding, value_columns, topic, key: None })
    }

    fn add_column(&mut self, column: Expression, name: &str) -> usize {
        let mut name = name.to_owned();
        while self.columns.iter().any(|other| other.name() == name) {
            name.push('_');
        }
        self.columns.push(column.named(name));
        self.columns.len() - 1
    }
}

struct Writing {
    connector: Arc<dyn Sink>,
    input: SchemaRef,
}

impl Operation for Writing {
    fn output(&self) -> SchemaRef {
        Schema::empty().into()
    }

    fn reads(&self, _: &Names) -> Names {
        names_of(&self.input)
    }

    fn build(&self, _: SchemaRef, _: &Demand) -> Result<Built> {
        Ok(Built {
            work: Work::Sink(self.connector.clone()),
            output: self.output(),
            signature: None,
        })
    }
}
