//! Puts the rows of each key in order, and keeps the first.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Int64Array, UInt32Array};
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};
use millrace_dataflow::{Batch, Result, Turn, rank_of_element};

use crate::state::without_negative_zero;

/// How a `sort` orders rows, whose columns are the key, what to sort by, and what to pass on.
#[derive(Clone)]
pub struct Ranking {
    /// Each column to sort by, and its direction.
    pub order: Vec<(usize, SortOptions)>,
    /// How many rows of a key and window are given.
    pub limit: usize,
    /// Whether rows that equal the last of those are given too, and equal rows share a place.
    pub ties: bool,
    /// The columns to pass on.
    pub passed: Range<usize>,
    /// Those, and perhaps one more for each row's place.
    pub output: SchemaRef,
}

/// A row that has made it.
pub(crate) struct Placed {
    pub row: u32,
    /// The index of its group, and its own among that group's, from 0.
    pub group: usize,
    pub index: u32,
    place: i64,
}

impl Ranking {
    /// The first rows of each group, in order. Rows that are equal go by their turns.
    pub(crate) fn pick(
        &self,
        batch: &Batch,
        groups: impl Iterator<Item = Vec<u32>>,
    ) -> Result<Vec<Placed>> {
        let columns: Vec<_> = self
            .order
            .iter()
            .map(|&(column, _)| without_negative_zero(batch.rows.column(column)))
            .collect();
        let fields = columns.iter().zip(&self.order);
        let fields = fields
            .map(|(c, (_, options))| SortField::new_with_options(c.data_type().clone(), *options));
        let values = RowConverter::new(fields.collect())?.convert_columns(&columns)?;
        let value = |row: u32| values.row(row as usize);
        let compare = |a: &u32, b: &u32| {
            value(*a)
                .cmp(&value(*b))
                .then_with(|| batch.turn(*a as usize).cmp(&batch.turn(*b as usize)))
        };
        let mut placed = Vec::new();
        for (group, mut rows) in groups.enumerate() {
            if rows.len() > self.limit {
                let last = *rows.select_nth_unstable_by(self.limit - 1, compare).1;
                let rest = rows.split_off(self.limit).into_iter();
                rows.extend(rest.filter(|&row| self.ties && value(row) == value(last)));
            }
            rows.sort_unstable_by(compare);
            let mut place = 0;
            for (index, &row) in rows.iter().enumerate() {
                if !(self.ties && index > 0 && value(rows[index - 1]) == value(row)) {
                    place = index as i64 + 1;
                }
                placed.push(Placed { row, group, index: index as u32, place });
            }
        }
        Ok(placed)
    }

    /// The step's rows. Their ranks count up from their group's turn, so later steps keep the order.
    pub(crate) fn present(
        &self,
        batch: &Batch,
        placed: &[Placed],
        turn_of: impl Fn(usize) -> Turn,
    ) -> Result<Batch> {
        let rows = UInt32Array::from_iter_values(placed.iter().map(|placed| placed.row));
        let sorted = batch.project(&Vec::from_iter(self.passed.clone()))?.take(&rows)?;
        let mut columns = sorted.rows.columns().to_vec();
        if self.output.fields().len() > columns.len() {
            columns.push(Arc::new(Int64Array::from_iter_values(placed.iter().map(|p| p.place))));
        }
        let turns = placed.iter().map(|placed| {
            let (time, rank) = turn_of(placed.group);
            (time, rank_of_element(rank, placed.index))
        });
        Ok(sorted.with_columns(self.output.clone(), columns)?.at_turns(turns))
    }
}
