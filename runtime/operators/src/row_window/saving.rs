//! Each key's cursor and growing tallies as one row.
//!
//! The columns are the key, the cursor and the state of each call; the turn is the newest row's.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array, Int64Array, RecordBatch};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Field, FieldRef, Int64Type};
use arrow::datatypes::{Schema, SchemaRef};
use millrace_dataflow::{Batch, Rank, Result, Time, Turn};

use super::held::Held;
use super::policy::Cursor;
use super::stacks::States;
use super::summary::Summary;
use crate::operands::conform;

const CURSOR_COLUMNS: usize = 5;
const CURSOR: [DataType; CURSOR_COLUMNS] = [
    DataType::Int64,
    DataType::Int64,
    Decimal128Type::DATA_TYPE,
    Decimal128Type::DATA_TYPE,
    DataType::Boolean,
];

fn growing(summaries: &[Summary]) -> impl Iterator<Item = &Summary> {
    summaries.iter().filter(|summary| summary.is_growing())
}

pub(super) fn schema(key: &[FieldRef], summaries: &[Summary]) -> SchemaRef {
    let states = growing(summaries).flat_map(|summary| summary.call.state.iter().cloned());
    let own = CURSOR.into_iter().chain(states).map(|t| Arc::new(Field::new("", t, true)));
    Schema::new(key.iter().cloned().chain(own).collect::<Vec<_>>()).into()
}

/// Gathers the rows of some keys.
pub(super) struct Saving<'a> {
    tallies: Vec<(&'a Summary, States)>,
    cursors: Vec<(Cursor, Rank)>,
}

impl<'a> Saving<'a> {
    pub fn new(summaries: &'a [Summary]) -> Self {
        let tallies = growing(summaries).map(|summary| (summary, States::new(&summary.call)));
        Self { tallies: tallies.collect(), cursors: Vec::new() }
    }

    /// Adds a key, and leaves it without growing tallies, as giving its state may use one up.
    pub fn push(&mut self, held: &mut Held) -> Result<()> {
        self.cursors.push((held.cursor, held.rank));
        for (summary, states) in &mut self.tallies {
            states.push(summary.take_state(held)?);
        }
        Ok(())
    }

    /// The rows of at least one key, given the columns of those keys.
    pub fn finish(self, schema: &SchemaRef, mut columns: Vec<ArrayRef>) -> Result<Batch> {
        let cursors = || self.cursors.iter().map(|(cursor, _)| cursor);
        columns.extend::<[ArrayRef; CURSOR_COLUMNS]>([
            Arc::new(Int64Array::from_iter_values(cursors().map(|cursor| cursor.seen as i64))),
            Arc::new(Int64Array::from_iter_values(cursors().map(|cursor| cursor.earliest))),
            Arc::new(Decimal128Array::from_iter_values(cursors().map(|c| c.first_measure))),
            Arc::new(Decimal128Array::from_iter_values(cursors().map(|c| c.highest_measure))),
            Arc::new(BooleanArray::from_iter(cursors().map(|cursor| cursor.has_news))),
        ]);
        for (_, mut states) in self.tallies {
            columns.extend(states.take()?);
        }
        let turns = self.cursors.iter().map(|(cursor, rank)| (cursor.latest, *rank));
        Ok(Batch::from(conform(schema, &columns, self.cursors.len())?).at_turns(turns))
    }
}

/// Reads a batch of such rows.
pub(super) struct SavedRows<'a> {
    seen: &'a [i64],
    earliest: &'a [Time],
    first_measures: &'a [i128],
    highest_measures: &'a [i128],
    has_news: &'a BooleanArray,
    states: &'a [ArrayRef],
}

impl<'a> SavedRows<'a> {
    pub fn new(rows: &'a RecordBatch, key_columns: usize) -> Self {
        let (cursor, states) = rows.columns()[key_columns..].split_at(CURSOR_COLUMNS);
        Self {
            seen: cursor[0].as_primitive::<Int64Type>().values(),
            earliest: cursor[1].as_primitive::<Int64Type>().values(),
            first_measures: cursor[2].as_primitive::<Decimal128Type>().values(),
            highest_measures: cursor[3].as_primitive::<Decimal128Type>().values(),
            has_news: cursor[4].as_boolean(),
            states,
        }
    }

    pub fn cursor(&self, row: usize, (latest, _): Turn) -> Cursor {
        Cursor {
            seen: self.seen[row] as u64,
            earliest: self.earliest[row],
            latest,
            first_measure: self.first_measures[row],
            highest_measure: self.highest_measures[row],
            has_news: self.has_news.value(row),
        }
    }

    /// Gives a key its growing tallies back.
    pub fn tally(&self, row: usize, held: &mut Held, summaries: &[Summary]) -> Result<()> {
        let mut states = self.states.iter().map(|column| column.slice(row, 1));
        for summary in growing(summaries) {
            let state: Vec<_> = states.by_ref().take(summary.call.state.len()).collect();
            summary.growing_tally(held)?.merge_batch(&state)?;
        }
        Ok(())
    }
}
