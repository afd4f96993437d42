//! A queue's messages as a Flight stream.
//!
//! Rows are Arrow IPC, with their times, ranks and origins as further columns. All else is in
//! `app_metadata`, so that watermarks and barriers keep their place among the rows.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use arrow::array::{ArrayRef, AsArray, Decimal128Array, RecordBatch, UInt32Array, UInt64Array};
use arrow::datatypes::{
    Decimal128Type, Field, Int64Type, Schema, SchemaRef, UInt32Type, UInt64Type,
};
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_flight::utils::flight_data_to_arrow_batch;
use arrow_flight::{FlightData, SchemaAsIpc};
use millrace_dataflow::{Batch, Fetch, Lane, Origins, Result, Time, record_batch};
use serde::{Deserialize, Serialize};

use super::transport::{from_binary, to_binary};
use crate::exchange::Message;

#[derive(Serialize, Deserialize)]
enum Header {
    Schema,
    Rows { has_times: bool, has_ranks: bool, origins: Option<OriginHeader> },
    Watermark(Time),
    Barrier(u64),
}

/// The lanes, and the source's watermark.
type OriginHeader = (Vec<Lane>, Time);

#[derive(Default)]
pub struct Encoder {
    schema: Option<SchemaRef>,
}

impl Encoder {
    pub fn encode(&mut self, message: Message) -> Result<Vec<FlightData>> {
        let frame = |data: FlightData, header| data.with_app_metadata(to_binary(&header));
        let (rows, header) = match message {
            Message::Watermark(time) => {
                return Ok(vec![frame(FlightData::new(), Header::Watermark(time))]);
            }
            Message::Barrier(id) => return Ok(vec![frame(FlightData::new(), Header::Barrier(id))]),
            Message::Rows(batch) => flatten(batch)?,
        };
        let (options, mut frames) = (IpcWriteOptions::default(), Vec::new());
        if self.schema.replace(rows.schema()) != Some(rows.schema()) {
            frames
                .push(frame(SchemaAsIpc::new(rows.schema_ref(), &options).into(), Header::Schema));
        }
        // The planner gives no column a dictionary type.
        let mut dictionaries = DictionaryTracker::new(false);
        let (_, encoded) = IpcDataGenerator::default().encode(
            &rows,
            &mut dictionaries,
            &options,
            &mut Default::default(),
        )?;
        frames.push(frame(encoded.into(), header));
        Ok(frames)
    }
}

#[derive(Default)]
pub struct Decoder {
    schema: Option<SchemaRef>,
}

impl Decoder {
    /// The message that a frame completes, if it does.
    pub fn decode(&mut self, frame: &FlightData) -> Result<Option<Message>> {
        Ok(Some(match from_binary(&frame.app_metadata)? {
            Header::Watermark(time) => Message::Watermark(time),
            Header::Barrier(id) => Message::Barrier(id),
            Header::Schema => {
                self.schema = Some(Arc::new(Schema::try_from(frame)?));
                return Ok(None);
            }
            Header::Rows { has_times, has_ranks, origins } => {
                let schema = self.schema.clone().context("rows came before their schema")?;
                let rows = flight_data_to_arrow_batch(frame, schema, &HashMap::new())?;
                Message::Rows(unflatten(rows, has_times, has_ranks, origins))
            }
        }))
    }
}

fn flatten(batch: Batch) -> Result<(RecordBatch, Header)> {
    let (has_times, has_ranks) = (batch.times.is_some(), batch.ranks.is_some());
    let mut extra: Vec<ArrayRef> =
        batch.times.into_iter().map(|times| Arc::new(times) as _).collect();
    extra.extend(batch.ranks.map(|ranks| Arc::new(Decimal128Array::new(ranks, None)) as _));
    let origins = batch.origins.map(|origins| {
        let Fetch { lanes, lane_of, positions, .. } = origins.detach();
        extra.push(Arc::new(UInt32Array::from(lane_of)));
        extra.push(Arc::new(UInt64Array::from(positions)));
        (lanes, origins.source_watermark)
    });
    let (schema, mut columns, len) = batch.rows.into_parts();
    let mut fields = schema.fields().to_vec();
    fields.extend(
        extra.iter().map(|column| Field::new("", column.data_type().clone(), false).into()),
    );
    columns.extend(extra);
    Ok((
        record_batch(Schema::new(fields).into(), columns, len)?,
        Header::Rows { has_times, has_ranks, origins },
    ))
}

fn unflatten(
    mut rows: RecordBatch,
    has_times: bool,
    has_ranks: bool,
    origins: Option<OriginHeader>,
) -> Batch {
    let mut pop = || rows.remove_column(rows.num_columns() - 1);
    let origins = origins.map(|(lanes, source_watermark)| {
        let positions = pop().as_primitive::<UInt64Type>().values().to_vec();
        let lane_of = pop().as_primitive::<UInt32Type>().values().to_vec();
        Origins::one_to_one(Fetch { lanes, lane_of, positions, records: None }, source_watermark)
    });
    let ranks = has_ranks.then(|| pop().as_primitive::<Decimal128Type>().values().clone());
    let times = has_times.then(|| pop().as_primitive::<Int64Type>().clone());
    Batch { rows, times, ranks, origins }
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;

    use super::*;

    #[test]
    fn every_kind_of_message_arrives_as_it_was_sent() {
        let column = Arc::new(StringArray::from(vec![Some("a"), None])) as ArrayRef;
        let rows = RecordBatch::try_from_iter([("name", column)]).unwrap();
        let lane = Lane { name: "a.csv".to_owned(), partition: 0, spread: 3 };
        let origins = Origins::one_to_one(Fetch::from_lane(lane, vec![7, 9], None), 4);
        let full = Batch {
            origins: Some(origins),
            ..Batch::from(rows.clone()).at_turns([(-1, 8), (5, 2)])
        };
        let sent = [
            Message::Rows(full.clone()),
            Message::Watermark(Time::MIN),
            Message::Rows(full.project(&[]).unwrap()),
            Message::Barrier(4),
            Message::Rows(rows.project(&[]).unwrap().into()),
            Message::Rows(rows.into()),
        ];
        let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
        let frames = sent.iter().flat_map(|message| encoder.encode(message.clone()).unwrap());
        let received: Vec<_> = frames.filter_map(|frame| decoder.decode(&frame).unwrap()).collect();
        assert_eq!(format!("{received:?}"), format!("{sent:?}"));
    }
}
