//! A store's segments, which are a format.
//!
//! A segment of rows has the columns key group, id, time and rank, and then the rows' own. The ids
//! of a key group ascend from one segment to the next. A segment of graves lists released rows by
//! key group and id, in any order. It may repeat a grave, or name a row that is gone.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Int64Array};
use arrow::array::{RecordBatch, UInt16Array, UInt64Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Decimal128Type, Field, Int64Type, Schema, SchemaRef};
use arrow::datatypes::{UInt16Type, UInt64Type};
use millrace_dataflow::{Batch, KeyGroup, Result, Segment, record_batch};

use super::RowId;
use super::chunk::Chunk;

/// The key, in a segment's metadata, of its store's name.
pub(crate) const STORE: &str = "store";
const GRAVE_COLUMNS: usize = 2;
const OWN_COLUMNS: usize = 4;
/// What those columns add to a row.
pub(super) const OWN_BYTES: usize = 2 + 8 + 8 + 16;

pub(super) struct Layout {
    /// Tells a store's segments from those of the operator's other stores.
    pub name: String,
    pub schema: SchemaRef,
}

impl Layout {
    pub fn rows(&self, chunk: &Chunk) -> Result<Segment> {
        let own: [ArrayRef; OWN_COLUMNS] = [
            Arc::new(UInt16Array::new(chunk.groups.clone(), None)),
            Arc::new(UInt64Array::new(chunk.ids.clone(), None)),
            Arc::new(Int64Array::new(chunk.times.clone(), None)),
            Arc::new(Decimal128Array::new(chunk.ranks.clone(), None)),
        ];
        self.segment([&own, chunk.rows.columns()].concat())
    }

    pub fn graves(&self, (groups, ids): (Vec<KeyGroup>, Vec<RowId>)) -> Result<Segment> {
        self.segment(vec![Arc::new(UInt16Array::from(groups)), Arc::new(UInt64Array::from(ids))])
    }

    /// The live rows that `segments` hold for the store, and their key groups. A segment that has
    /// no other rows is not copied.
    pub fn survivors(
        &self,
        segments: &[RecordBatch],
    ) -> Result<Vec<(Batch, ScalarBuffer<KeyGroup>)>> {
        let is_ours =
            |rows: &&RecordBatch| rows.schema_ref().metadata().get(STORE) == Some(&self.name);
        let (graves, sealed): (Vec<_>, Vec<_>) =
            segments.iter().filter(is_ours).partition(|rows| rows.num_columns() == GRAVE_COLUMNS);
        let (mut dead, mut survivors) = (Dead::new(&graves), Vec::new());
        for rows in sealed {
            let (_, mut own, len) = filter_record_batch(rows, &dead.spares(rows))?.into_parts();
            if len > 0 {
                let rows = record_batch(self.schema.clone(), own.split_off(OWN_COLUMNS), len)?;
                let groups = own[0].as_primitive::<UInt16Type>().values().clone();
                let times = Some(own[2].as_primitive::<Int64Type>().clone());
                let ranks = Some(own[3].as_primitive::<Decimal128Type>().values().clone());
                survivors.push((Batch { rows, times, ranks, origins: None }, groups));
            }
        }
        Ok(survivors)
    }

    fn segment(&self, columns: Vec<ArrayRef>) -> Result<Segment> {
        let field =
            |(n, c): (u32, &ArrayRef)| Field::new(n.to_string(), c.data_type().clone(), true);
        let metadata = HashMap::from([(STORE.to_owned(), self.name.clone())]);
        let schema =
            Schema::new_with_metadata(Vec::from_iter((0..).zip(&columns).map(field)), metadata);
        Ok(Segment::new(RecordBatch::try_new(schema.into(), columns)?))
    }
}

/// By key group, the ids of released rows, highest first. Channels count ids apart, but no two hold
/// the same key group.
struct Dead(Vec<Vec<RowId>>);

impl Dead {
    fn new(graves: &[&RecordBatch]) -> Self {
        let mut dead = Vec::<Vec<RowId>>::new();
        for (groups, ids) in graves.iter().copied().map(names) {
            for (&group, &id) in groups.iter().zip(ids) {
                dead.resize_with(dead.len().max(usize::from(group) + 1), Vec::new);
                dead[usize::from(group)].push(id);
            }
        }
        dead.iter_mut().for_each(|ids| ids.sort_unstable_by(|one, other| other.cmp(one)));
        Self(dead)
    }

    /// Which rows of the next segment are live.
    fn spares(&mut self, segment: &RecordBatch) -> BooleanArray {
        let (groups, ids) = names(segment);
        let is_live = |row: usize| {
            let Some(dead) = self.0.get_mut(usize::from(groups[row])) else { return true };
            while dead.pop_if(|id| *id < ids[row]).is_some() {}
            dead.last() != Some(&ids[row])
        };
        BooleanBuffer::from_iter((0..ids.len()).map(is_live)).into()
    }
}

fn names(segment: &RecordBatch) -> (&[KeyGroup], &[RowId]) {
    let groups = segment.column(Segment::KEY_GROUP_COLUMN).as_primitive::<UInt16Type>().values();
    (groups, segment.column(1).as_primitive::<UInt64Type>().values())
}
