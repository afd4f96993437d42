//! The operation `sink`: a projection that computes each message's parts, and a connector.

mod connectors;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use millrace_connectors::{DiscardSink, PrintSink};
use millrace_crds as spec;
use millrace_dataflow::{Sink, Work};
use millrace_formats::Encoding;
use millrace_sql::{Expression, schema_of};

use super::format::{self, Destination};
use super::select::Projection;
use super::{Site, file_sink};
use crate::draft::{Built, Demand, Names, Operation, names_of};
use crate::error::{At, Result};

enum Kind<'a> {
    Print,
    Discard,
    File(&'a spec::FileSink),
    Kafka(&'a spec::KafkaSink),
    Mqtt(&'a spec::MqttSink),
    Http(&'a spec::HttpSink),
}

pub(super) fn add(site: &mut Site, sink: &spec::Sink, at: &At) -> Result<()> {
    let (kind, kind_at) = at.exactly_one([
        ("print", sink.print.as_ref().map(|_| Kind::Print)),
        ("discard", sink.discard.as_ref().map(|_| Kind::Discard)),
        ("file", sink.file.as_ref().map(Kind::File)),
        ("kafka", sink.kafka.as_ref().map(Kind::Kafka)),
        ("mqtt", sink.mqtt.as_ref().map(Kind::Mqtt)),
        ("http", sink.http.as_ref().map(Kind::Http)),
    ])?;
    let columns = match &sink.value {
        Some(value) => vec![at.key("value").check(site.scope()?.expression(value))?],
        None => Expression::columns(&site.schema),
    };
    let is_staged = site.delivery == spec::Delivery::ExactlyOnce;
    let mut parts = Parts { site, sink, at, columns };
    let connector: Arc<dyn Sink> = match kind {
        Kind::Print => Arc::new(PrintSink::new(parts.encoding(Destination::Messages(None))?)),
        Kind::Discard => Arc::new(DiscardSink),
        Kind::File(file) => {
            Arc::new(file_sink::connector(parts.site, file, |to| parts.encoding(to), &kind_at)?)
        }
        Kind::Kafka(kafka) => Arc::new(parts.kafka(kafka, &kind_at)?.with_staging(is_staged)),
        Kind::Mqtt(mqtt) => Arc::new(parts.mqtt(mqtt, &kind_at)?.with_staging(is_staged)),
        Kind::Http(http) => Arc::new(parts.http(http, &kind_at)?.with_staging(is_staged)),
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
    fn encoding(&self, destination: Destination) -> Result<Encoding> {
        format::writing(self.site, self.sink, schema_of(&self.columns), destination, self.at)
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
        Ok(Built::new(Work::Sink(self.connector.clone()), self.output(), None))
    }
}
