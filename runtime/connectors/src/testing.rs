//! What the tests of several connectors need.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use millrace_dataflow::{Batch, Channel, Context, Epoch, Fault, Host, Identity, JournalPage};
use millrace_dataflow::{Partition, Position, Remark, Result, Source, Writer};
use millrace_formats::{Decoding, Encoding, Format};
use serde_json::Value;

use crate::{MessageShape, Metadata, RowShape, Topic};

pub(crate) const PATIENCE: Duration = Duration::from_millis(50);

/// An engine whose journal holds these entries.
pub(crate) struct Journaled(pub Vec<Bytes>);

impl Host for Journaled {
    fn confirm_epoch(&self) -> Result<()> {
        Ok(())
    }

    fn read_journal(&self, _: &str, position: u64, _: Duration) -> Result<JournalPage> {
        Ok(JournalPage { entries: self.0[position as usize..].to_vec(), caught_up: true })
    }

    fn remark(&self, _: &str, _: usize, _: Remark) {}

    fn pause(&self, duration: Duration) -> Result<()> {
        std::thread::sleep(duration);
        Ok(())
    }
}

pub(crate) fn context() -> Context {
    Context {
        has_positions: false,
        identity: Identity { job: "job".into(), incarnation: "c0ffee".into() },
        step: "step".into(),
        channel: Channel::ONLY,
        epoch: Epoch { term: 1, assignment: 1 },
        host: Arc::new(Journaled(Vec::new())),
    }
}

/// Decodes the JSON column `n`, and calls metadata columns as their variants are called.
pub(crate) fn row_shape(metadata: &[Metadata]) -> RowShape {
    let n = Field::new("n", DataType::Int64, true);
    let decoding = Decoding::new(Format::Json, Arc::new(Schema::new(vec![n.clone()])), &[0]);
    let others = metadata
        .iter()
        .map(|kind| Field::new(format!("{kind:?}"), kind.data_type(&Schema::empty()), true));
    let schema = Arc::new(Schema::new(Vec::from_iter([n].into_iter().chain(others))));
    RowShape { decoding: decoding.unwrap(), keys: None, metadata: metadata.to_vec(), schema }
}

/// Encodes the column `n` as text.
pub(crate) fn message_shape(topic: Topic) -> MessageShape {
    let encoding = Encoding::rows(Format::Text, numbers(&[]).rows.schema()).unwrap();
    MessageShape::new(encoding, 1, topic)
}

/// A batch of the column `n`.
pub(crate) fn numbers(values: &[i64]) -> Batch {
    let column: ArrayRef = Arc::new(Int64Array::from(values.to_vec()));
    RecordBatch::try_from_iter([("n", column)]).unwrap().into()
}

/// All partitions of a source, of which the first have the given positions.
pub(crate) fn partitions(source: &dyn Source, positions: &[Position]) -> Vec<Partition> {
    let names = source.partitions().unwrap().into_iter().enumerate();
    let position = |number: usize| positions.get(number).cloned();
    names.map(|(number, name)| Partition { name, number, position: position(number) }).collect()
}

pub(crate) fn as_json(rows: &RecordBatch) -> Vec<Value> {
    let records =
        Encoding::rows(Format::Json, rows.schema()).unwrap().messages(rows).unwrap().records;
    records.iter().map(|record| serde_json::from_slice(record).unwrap()).collect()
}

pub(crate) fn staged(writer: &mut dyn Writer) -> Bytes {
    writer.stage().unwrap().expect("something is staged")().unwrap()
}

/// The message of what has to be a fatal fault.
pub(crate) fn fatal<T>(outcome: Result<T>) -> String {
    match outcome {
        Err(fault @ Fault::Fatal(_)) => fault.to_string(),
        Err(fault) => panic!("only transient: {fault}"),
        Ok(_) => panic!("no fault"),
    }
}
