//! Some consecutive rows of a store, in memory and as segments.
//!
//! A segment of rows has the columns key group, id, time and rank, and then the rows' own. Rows that
//! are released later are listed, by key group and id, in a segment of graves.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Int64Array};
use arrow::array::{RecordBatch, UInt16Array, UInt64Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{
    Decimal128Type, Field, Int64Type, Schema, SchemaRef, UInt16Type, UInt64Type,
};
use millrace_dataflow::{Batch, KeyGroup, Rank, Result, Segment, Time, key_groups, record_batch};

use super::{Filing, RowId};

/// The key, in a segment's metadata, of its store's name.
const STORE: &str = "store";
const GRAVE_COLUMNS: usize = 2;
const OWN_COLUMNS: usize = 4;

pub(super) struct Chunk {
    pub rows: RecordBatch,
    pub times: ScalarBuffer<Time>,
    pub ranks: ScalarBuffer<Rank>,
    /// Ascending, and never empty.
    pub ids: ScalarBuffer<RowId>,
    pub live: usize,
    pub bytes: usize,
    is_live: Vec<bool>,
    sealed: Option<Segment>,
    graves: Option<Segment>,
}

impl Chunk {
    pub fn new(batch: &Batch, ids: ScalarBuffer<RowId>) -> Result<Self> {
        let len = batch.len();
        let bytes = batch.rows.columns().iter().map(|c| c.to_data().get_slice_memory_size());
        Ok(Self {
            rows: batch.rows.clone(),
            times: batch.times.as_ref().map_or_else(|| vec![0; len].into(), |t| t.values().clone()),
            ranks: batch.ranks.clone().unwrap_or_else(|| vec![0; len].into()),
            ids,
            live: len,
            bytes: bytes.sum::<Result<_, _>>()?,
            is_live: vec![true; len],
            sealed: None,
            graves: None,
        })
    }

    /// The live rows of `chunks`, of which there is at least one, under the ids that they have.
    pub fn merge(schema: &SchemaRef, chunks: &[Self]) -> Result<Self> {
        let (mut parts, mut turns, mut ids) = (Vec::new(), Vec::new(), Vec::new());
        for chunk in chunks {
            let is_live = BooleanBuffer::from(&chunk.is_live[..]);
            turns.extend(is_live.set_indices().map(|row| (chunk.times[row], chunk.ranks[row])));
            ids.extend(is_live.set_indices().map(|row| chunk.ids[row]));
            parts.push(filter_record_batch(&chunk.rows, &is_live.into())?);
        }
        Self::new(&Batch::from(concat_batches(schema, &parts)?).at_turns(turns), ids.into())
    }

    pub fn spans(&self, id: RowId) -> bool {
        (self.ids[0]..=self.ids[self.ids.len() - 1]).contains(&id)
    }

    pub fn row_of(&self, id: RowId) -> usize {
        let if_dense = (id - self.ids[0]) as usize;
        match self.ids.get(if_dense) {
            Some(&found) if found == id => if_dense,
            _ => self.ids.binary_search(&id).expect("the row is still in the store"),
        }
    }

    pub fn release(&mut self, id: RowId) {
        let row = self.row_of(id);
        assert!(std::mem::take(&mut self.is_live[row]), "a row is released once");
        self.live -= 1;
        self.graves = None;
    }

    pub fn is_sparse(&self) -> bool {
        2 * self.live < self.ids.len()
    }

    /// Its rows and its graves. What has not changed is the same segment as before.
    pub fn segments(&mut self, store: &str, filing: Filing) -> Result<Vec<Segment>> {
        let len = self.ids.len();
        let sealed = match &self.sealed {
            Some(sealed) => sealed.clone(),
            None => {
                let groups = match filing {
                    Filing::ByKey(columns) => key_groups(&self.rows.columns()[..columns], len)?,
                    Filing::Under(group) => UInt16Array::from_value(group, len),
                };
                let own: [ArrayRef; OWN_COLUMNS] = [
                    Arc::new(groups),
                    Arc::new(UInt64Array::new(self.ids.clone(), None)),
                    Arc::new(Int64Array::new(self.times.clone(), None)),
                    Arc::new(Decimal128Array::new(self.ranks.clone(), None)),
                ];
                self.sealed.insert(segment(store, [&own, self.rows.columns()].concat())?).clone()
            }
        };
        if self.graves.is_none() && self.live < len {
            let is_dead = BooleanArray::from_iter(self.is_live.iter().map(|is_live| !is_live));
            let names = sealed.rows().project(&Vec::from_iter(0..GRAVE_COLUMNS))?;
            self.graves = Some(Segment::new(filter_record_batch(&names, &is_dead)?));
        }
        Ok([sealed].into_iter().chain(self.graves.clone()).collect())
    }
}

fn segment(store: &str, columns: Vec<ArrayRef>) -> Result<Segment> {
    let fields =
        (0..).zip(&columns).map(|(n, c)| Field::new(n.to_string(), c.data_type().clone(), true));
    let metadata = HashMap::from([(STORE.to_owned(), store.to_owned())]);
    let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata);
    Ok(Segment::new(RecordBatch::try_new(schema.into(), columns)?))
}

/// The live rows that `segments` hold for a store.
pub(super) fn survivors(
    store: &str,
    schema: &SchemaRef,
    segments: &[RecordBatch],
) -> Result<Vec<Batch>> {
    let is_ours = |rows: &&RecordBatch| {
        rows.schema_ref().metadata().get(STORE).is_some_and(|name| name == store)
    };
    let (graves, sealed): (Vec<_>, Vec<_>) =
        segments.iter().filter(is_ours).partition(|rows| rows.num_columns() == GRAVE_COLUMNS);
    let dead: HashSet<_, foldhash::fast::RandomState> =
        graves.into_iter().flat_map(names).collect();
    let mut batches = Vec::new();
    for rows in sealed {
        let is_live = BooleanArray::from_iter(names(rows).map(|name| !dead.contains(&name)));
        let (_, mut own, len) = filter_record_batch(rows, &is_live)?.into_parts();
        if len > 0 {
            let rows = record_batch(schema.clone(), own.split_off(OWN_COLUMNS), len)?;
            let times = Some(own[2].as_primitive::<Int64Type>().clone());
            let ranks = Some(own[3].as_primitive::<Decimal128Type>().values().clone());
            batches.push(Batch { rows, times, ranks, origins: None });
        }
    }
    Ok(batches)
}

/// Channels count ids apart, but no two hold the same key group.
fn names(segment: &RecordBatch) -> impl Iterator<Item = (KeyGroup, RowId)> {
    let groups = segment.column(Segment::KEY_GROUP_COLUMN).as_primitive::<UInt16Type>().values();
    let ids = segment.column(1).as_primitive::<UInt64Type>().values();
    groups.iter().copied().zip(ids.iter().copied())
}
