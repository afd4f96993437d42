//! Reads the journal that the intake fills.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{StringArray, TimestampNanosecondArray};
use bytes::Bytes;
use millrace_dataflow::{Context, Fetch, Fetched, Guarantee, Intake, Lane, Partition, Position};
use millrace_dataflow::{Progress, Reader, Result, Source};
use millrace_formats::{Failure, MessageDecoder, RecordsBuilder};
use xxhash_rust::xxh3::xxh3_64;

use super::broker::{Broker, MqttAccess};
use super::entry::Envelope;
use super::intake::MqttIntake;
use super::publisher::Publisher;
use super::subscriptions::Subscriptions;
use crate::rows::{payloads, refuse};
use crate::{Metadata, RowShape, SettingError, format_fault, position};

/// Subscribes to MQTT topics.
pub struct MqttSource {
    intake: Arc<MqttIntake>,
    guarantee: Guarantee,
    shape: RowShape,
}

impl MqttSource {
    /// The metadata that it offers.
    pub const METADATA: &[Metadata] = &[Metadata::Topic, Metadata::Timestamp, Metadata::Payload];

    /// Checks the settings.
    pub fn new(
        access: MqttAccess,
        filters: Vec<String>,
        shape: RowShape,
    ) -> Result<Self, SettingError> {
        let broker = Broker::new(access)?;
        let (guarantee, subscriptions) =
            (broker.guarantee(), Subscriptions::new(filters, broker.version)?);
        Ok(Self { intake: Arc::new(MqttIntake::new(broker, subscriptions)), guarantee, shape })
    }
}

impl Source for MqttSource {
    fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    fn intake(&self) -> Option<Arc<dyn Intake>> {
        Some(self.intake.clone())
    }

    fn partitions(&self) -> Result<Vec<String>> {
        Ok(vec!["mqtt".to_owned()])
    }

    fn probe(&self) -> Result<()> {
        Publisher::probe(&self.intake.broker)
    }

    fn open(&self, context: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        Ok(Box::new(JournalReader {
            context: context.clone(),
            shape: self.shape.clone(),
            decoder: self.shape.decoding.messages(),
            done: position::saved(&partitions[0])?.unwrap_or(0),
            caught_up: false,
        }))
    }
}

struct JournalReader {
    context: Context,
    shape: RowShape,
    decoder: MessageDecoder,
    done: u64,
    caught_up: bool,
}

impl JournalReader {
    fn decode(&mut self, entries: &[Bytes]) -> Result<Option<Fetched>> {
        let (mut fetch, mut lane_by_topic) = (Fetch::default(), HashMap::new());
        let (mut records, mut arrivals, mut refused) = (RecordsBuilder::default(), vec![], vec![]);
        for (position, entry) in (self.done + 1..).zip(entries) {
            let (envelope, payload) = Envelope::open(entry)?;
            if !envelope.is_message() {
                continue;
            }
            let index = arrivals.len();
            let lane = lane_by_topic.entry(envelope.topic).or_insert_with(|| {
                fetch.lanes.push(lane(envelope.topic));
                fetch.lanes.len() as u32 - 1
            });
            fetch.lane_of.push(*lane);
            fetch.positions.push(position);
            records.push(payload);
            arrivals.push(envelope.arrival);
            refused.extend(envelope.objection().map(|reason| Failure { index, reason }));
        }
        if arrivals.is_empty() {
            return Ok(None);
        }

        let records = records.finish();
        let decoded = refuse(self.decoder.decode(&records).map_err(format_fault)?, refused)?;
        let topics = || (0..arrivals.len()).map(|record| &fetch.lane(record).name);
        let rows = self.shape.rows(&decoded, |metadata| match metadata {
            Metadata::Topic => Arc::new(StringArray::from_iter_values(topics())),
            Metadata::Timestamp => Arc::new(TimestampNanosecondArray::from(arrivals.clone())),
            Metadata::Payload => payloads(&records),
            other => unreachable!("MQTT messages have no {other:?}"),
        })?;
        fetch.records = Some(records);
        Ok(Some(Fetched {
            fetch,
            rows,
            failures: decoded.failures,
            arrivals: Some(arrivals),
            skipped: 0,
        }))
    }
}

impl Reader for JournalReader {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        let page = self.context.host.read_journal(&self.context.step, self.done, patience)?;
        let fetched = self.decode(&page.entries)?;
        self.done += page.entries.len() as u64;
        self.caught_up = page.caught_up;
        Ok(fetched)
    }

    fn progress(&self, _: usize) -> Progress {
        if self.caught_up { Progress::CaughtUp } else { Progress::Behind }
    }

    fn position(&self, _: usize) -> Position {
        self.done.into()
    }
}

fn lane(topic: &str) -> Lane {
    let spread = xxh3_64(topic.as_bytes()) as u32 as usize;
    Lane { name: topic.to_owned(), partition: 0, spread }
}
