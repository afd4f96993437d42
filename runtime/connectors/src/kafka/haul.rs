//! Turns the messages of one read into rows.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, BinaryBuilder, BooleanArray, Int64Array};
use arrow::array::{
    MapBuilder, MapFieldNames, StringArray, StringBuilder, TimestampNanosecondArray,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use millrace_dataflow::{Fetch, Fetched, Result, Time, now};
use millrace_formats::{Decoded, Failure, MessageDecoder, Records, RecordsBuilder};

use super::native::Received;
use super::reader::Claim;
use crate::rows::{decode_sparse, refuse};
use crate::{Metadata, RowShape, format_fault};

/// The decoders of one reader.
pub(super) struct Decoders {
    values: MessageDecoder,
    keys: Option<MessageDecoder>,
}

impl Decoders {
    pub fn new(shape: &RowShape) -> Self {
        let keys = shape.keys.as_ref().map(millrace_formats::Decoding::messages);
        Self { values: shape.decoding.messages(), keys }
    }
}

/// Messages, copied out of librdkafka's buffers as far as they are asked for.
#[derive(Default)]
pub(super) struct Haul {
    pub bytes: usize,
    keeps_tombstones: bool,
    skipped: u64,
    values: RecordsBuilder,
    is_tombstone: Vec<bool>,
    lane_of: Vec<u32>,
    offsets: Vec<u64>,
    times: Vec<Option<Time>>,
    keys: Option<BinaryBuilder>,
    headers: Option<MapBuilder<StringBuilder, StringBuilder>>,
}

impl Haul {
    pub fn new(shape: &RowShape) -> Self {
        let asks = |metadata| shape.metadata.contains(&metadata);
        let needs_keys = asks(Metadata::Key) || asks(Metadata::KeyBytes) || shape.keys.is_some();
        let headers = asks(Metadata::Headers).then(|| {
            let [entry, key, value] = ["entries", "key", "value"].map(String::from);
            let names = Some(MapFieldNames { entry, key, value });
            MapBuilder::new(names, StringBuilder::new(), StringBuilder::new())
        });
        let keys = needs_keys.then(BinaryBuilder::new);
        Self { keeps_tombstones: asks(Metadata::Tombstone), keys, headers, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty() && self.skipped == 0
    }

    pub fn push(&mut self, lane: usize, message: &Received<'_>) -> Result<()> {
        let value = message.value();
        if value.is_none() && !self.keeps_tombstones {
            self.skipped += 1;
            return Ok(());
        }
        if let Some(keys) = &mut self.keys {
            keys.append_option(message.key());
            self.bytes += message.key().map_or(0, <[u8]>::len);
        }
        if let Some(headers) = &mut self.headers {
            // Of several with one name the last counts, as it does in the Java client.
            for (name, value) in BTreeMap::from_iter(message.headers()) {
                headers.keys().append_value(as_text(name));
                headers.values().append_option(value.map(as_text));
                self.bytes += name.len() + value.map_or(0, <[u8]>::len);
            }
            headers.append(true)?;
        }
        self.values.push(value.unwrap_or_default());
        self.bytes += value.map_or(0, <[u8]>::len);
        self.is_tombstone.push(value.is_none());
        self.lane_of.push(lane as u32);
        self.offsets.push(message.offset() as u64);
        // A message without a timestamp has -1.
        self.times.push(message.millis().checked_mul(1_000_000).filter(|time| *time >= 0));
        Ok(())
    }

    pub fn decode(
        self,
        shape: &RowShape,
        decoders: &mut Decoders,
        claims: &[Claim],
    ) -> Result<Fetched> {
        let Self { skipped, values, is_tombstone, lane_of, offsets, times, .. } = self;
        let records = values.finish();
        let headers = self.headers.map(|mut headers| Arc::new(headers.finish()) as ArrayRef);
        let mut refused = Vec::new();
        let key_bytes = self.keys.unwrap_or_default().finish();
        let key_texts = shape.metadata.contains(&Metadata::Key);
        let key_texts = key_texts.then(|| key_texts_of(&key_bytes, &mut refused));
        let key_fields = match &mut decoders.keys {
            Some(decoder) => key_fields_of(decoder, &key_bytes, &mut refused)?,
            None => Vec::new(),
        };
        let decoded =
            refuse(decode_values(&mut decoders.values, &records, &is_tombstone)?, refused)?;

        const KEPT: &str = "what is asked for is kept";
        let places = || lane_of.iter().map(|&lane| &claims[lane as usize].place);
        let rows = shape.rows(&decoded, |metadata| match metadata {
            Metadata::Topic => Arc::new(StringArray::from_iter_values(places().map(|p| &p.topic))),
            Metadata::Key => key_texts.clone().expect(KEPT),
            Metadata::KeyBytes => Arc::new(key_bytes.clone()),
            Metadata::KeyField(index) => key_fields[index].clone(),
            Metadata::Headers => headers.clone().expect(KEPT),
            Metadata::Partition => {
                Arc::new(Int64Array::from_iter_values(places().map(|place| place.number.into())))
            }
            Metadata::Offset => {
                Arc::new(Int64Array::from_iter_values(offsets.iter().map(|&offset| offset as i64)))
            }
            Metadata::Timestamp => Arc::new(TimestampNanosecondArray::from_iter(&times)),
            Metadata::Payload => Arc::new(payloads(&records, &is_tombstone)),
            Metadata::Tombstone => Arc::new(BooleanArray::from(is_tombstone.clone())),
            other => unreachable!("Kafka's messages have no {other:?}"),
        })?;

        let read_at = now();
        let arrivals = Some(times.iter().map(|time| time.unwrap_or(read_at)).collect());
        let lanes = claims.iter().map(|claim| claim.lane.clone()).collect();
        let fetch = Fetch { lanes, lane_of, positions: offsets, records: Some(records) };
        Ok(Fetched { fetch, rows, failures: decoded.failures, arrivals, skipped })
    }
}

/// A tombstone gives a row of nulls.
fn decode_values(
    decoder: &mut MessageDecoder,
    records: &Records,
    is_tombstone: &[bool],
) -> Result<Decoded> {
    if !is_tombstone.contains(&true) {
        return decoder.decode(records).map_err(format_fault);
    }
    let (rows, failures) = decode_sparse(decoder, &payloads(records, is_tombstone))?;
    Ok(refuse(Decoded { rows, failures: Vec::new() }, failures)?)
}

fn payloads(records: &Records, is_tombstone: &[bool]) -> BinaryArray {
    records.iter().zip(is_tombstone).map(|(record, is)| (!is).then_some(record)).collect()
}

fn key_texts_of(keys: &BinaryArray, refused: &mut Vec<Failure>) -> ArrayRef {
    let mut texts = StringBuilder::with_capacity(keys.len(), keys.value_data().len());
    for (index, key) in keys.iter().enumerate() {
        texts.append_option(key.map(str::from_utf8).transpose().unwrap_or_else(|_| {
            let reason = "the message's key is not UTF-8 text; set `keyFormat: raw` to get bytes";
            refused.push(Failure { index, reason: reason.to_owned() });
            None
        }));
    }
    Arc::new(texts.finish())
}

fn key_fields_of(
    decoder: &mut MessageDecoder,
    keys: &BinaryArray,
    refused: &mut Vec<Failure>,
) -> Result<Vec<ArrayRef>> {
    let (fields, failures) = decode_sparse(decoder, keys)?;
    refused.extend(failures.into_iter().map(|Failure { index, reason }| Failure {
        index,
        reason: format!("in the message's key: {reason}"),
    }));
    Ok(fields.columns().to_vec())
}

/// Other programs add binary headers of their own accord, so one is no reason to reject a row.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => format!("base64:{}", BASE64_STANDARD.encode(bytes)).into(),
    }
}
