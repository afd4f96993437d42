//! The operation `source`: a connector, the columns that it decodes, and their time.

mod connectors;
mod event_time;
mod file;
mod generate;
mod metadata;
mod values;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use millrace_connectors::{Metadata, RowShape, StampTombstones};
use millrace_crds as spec;
use millrace_dataflow::{OperatorFactory, Reading, Source, Timing, Work};
use millrace_formats::{Decoding, Format};
use millrace_sql::parse_schema;

use self::event_time::Clock;
pub(super) use self::metadata::TOMBSTONE;
use self::metadata::{MetadataColumns, UsedMetadata};
use super::format::{self, Stated};
use super::{Site, routing};
use crate::draft::{Built, Demand, Names, Operation, indices_of, narrow};
use crate::error::{At, Result};

/// Makes the source once it is known which columns it has to give.
type Opener = Box<dyn Fn(RowShape) -> Result<Arc<dyn Source>>>;

/// A connector that reads records, which a format turns into rows.
struct Connector {
    name: &'static str,
    format: Format,
    /// The columns that records hold.
    decoded: Schema,
    offers: &'static [Metadata],
    open: Opener,
}

enum Kind<'a> {
    Values(&'a [spec::AnyValue]),
    Generate(&'a spec::Generate),
    File(&'a spec::FileSource),
    Kafka(&'a spec::KafkaSource),
    Mqtt(&'a spec::MqttSource),
}

pub(super) fn add(site: &mut Site, source: &spec::Source, at: &At) -> Result<()> {
    if routing::is_asked(site) {
        let reason = "no rows enter a source; put `routing` on the step that reads it";
        return Err(site.at.key("routing").error(reason));
    }
    let (kind, kind_at) = at.exactly_one([
        ("values", source.values.as_deref().map(Kind::Values)),
        ("generate", source.generate.as_ref().map(Kind::Generate)),
        ("file", source.file.as_ref().map(Kind::File)),
        ("kafka", source.kafka.as_ref().map(Kind::Kafka)),
        ("mqtt", source.mqtt.as_ref().map(Kind::Mqtt)),
    ])?;
    let declared = Declared { source, at, site };
    let connector = match kind {
        Kind::Generate(generate) => return generate::add(site, source, generate, at),
        Kind::Values(values) => connectors::values(&declared, values, &kind_at),
        Kind::File(file) => file::connector(&declared, file, &kind_at),
        Kind::Kafka(kafka) => connectors::kafka(&declared, kafka, &kind_at),
        Kind::Mqtt(mqtt) => connectors::mqtt(&declared, mqtt, &kind_at),
    }?;
    let metadata = MetadataColumns::new(&declared, &connector)?;
    let columns = connector.decoded.fields().iter().map(plain);
    let columns = columns.chain(metadata.fields());
    let schema = Arc::new(Schema::new(columns.collect::<Vec<_>>()));
    let clock = Clock::new(site, source, &schema, at)?;
    let decoded = Decoded { connector, metadata, schema, clock, at: at.clone() };
    site.add_node(decoded, site.place.clone(), Vec::new());
    Ok(())
}

/// What a schema says of how a column is written concerns the decoder alone.
fn plain(field: &Arc<Field>) -> Field {
    Field::new(field.name(), field.data_type().clone(), true)
}

/// The settings that stand beside a connector.
struct Declared<'a> {
    source: &'a spec::Source,
    at: &'a At,
    site: &'a Site<'a>,
}

impl Declared<'_> {
    fn schema(&self) -> Result<Option<Schema>> {
        self.source
            .schema
            .as_ref()
            .map(|s| self.at.key("schema").check(parse_schema(s)))
            .transpose()
    }

    /// The format of a connector's records, and the columns that they hold.
    fn format(&self, path: Option<&str>) -> Result<(Format, Schema)> {
        format::reading(self.site, &Stated::of_source(self.source), self.schema()?, path, self.at)
    }
}

struct Decoded {
    connector: Connector,
    metadata: MetadataColumns,
    /// The decoded columns, then the metadata.
    schema: SchemaRef,
    clock: Option<Clock>,
    at: At,
}

impl Operation for Decoded {
    fn output(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self, _: &Names) -> Names {
        Names::new()
    }

    fn build(&self, _: SchemaRef, demand: &Demand) -> Result<Built> {
        let Connector { name, format, decoded, open, .. } = &self.connector;
        let mut used = demand.columns.clone();
        used.extend(self.clock.iter().flat_map(Clock::reads).map(String::from));
        let decoding =
            Decoding::new(format.clone(), decoded.clone().into(), &indices_of(decoded, &used));
        let decoding = self.at.key("schema").check(decoding)?;
        let UsedMetadata { fields, metadata, keys } = self.metadata.used(&used);
        let mut columns = Vec::from_iter(narrow(decoded, &used).fields().iter().map(plain));
        let tombstones = metadata.iter().position(|it| *it == Metadata::Tombstone);
        let tombstones = tombstones.map(|index| columns.len() + index);
        // The hidden column comes last, so it is the first only if the job has mapped none.
        columns.extend(fields);
        let is_only_for_tables = tombstones.is_some_and(|first| columns[first].name() == TOMBSTONE);
        let output = Arc::new(Schema::new(columns));

        let source = open(RowShape { decoding, keys, metadata, schema: output.clone() })?;
        let mut built = built(name, source, Vec::new(), output, self.clock.as_ref(), demand)?;
        if let (Work::Source(reading), Some(column)) = (&mut built.work, tombstones)
            && let Some(stamp) = reading.preparations.pop()
        {
            reading.preparations.push(Arc::new(StampTombstones { stamp, column }));
        }
        built.on_request = is_only_for_tables.then_some(TOMBSTONE);
        built.is_pure = true;
        Ok(built)
    }
}

/// A source whose rows pass `preparations` and then have the columns `output`.
fn built(
    connector: &str,
    source: Arc<dyn Source>,
    mut preparations: Vec<Arc<dyn OperatorFactory>>,
    output: SchemaRef,
    clock: Option<&Clock>,
    demand: &Demand,
) -> Result<Built> {
    let timing = match clock {
        Some(clock) => {
            preparations.push(clock.stamp(output.clone())?);
            clock.timing
        }
        None if demand.time => Timing::Arrival,
        None => Timing::Untimed,
    };
    // Only the connector that saved a position can read it.
    let signature = Some(format!("positions of {connector}"));
    Ok(Built::new(Work::Source(Reading { source, preparations, timing }), output, signature))
}
