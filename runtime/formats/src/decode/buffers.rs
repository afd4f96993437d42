//! The growing parts of a column besides its plain values.

use std::mem;
use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::{NullBuffer, OffsetBuffer};

use super::problem::Problem;

#[derive(Default)]
pub(super) struct ByteStrings {
    pub offsets: Offsets,
    pub bytes: Vec<u8>,
}

impl ByteStrings {
    #[inline]
    pub fn push(&mut self, value: &[u8]) -> Result<(), Problem> {
        self.offsets.push(self.bytes.len() + value.len())?;
        self.bytes.extend_from_slice(value);
        Ok(())
    }
}

/// Where each row of a string or list column ends, after a leading zero.
pub(super) struct Offsets(Vec<i32>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }

    /// Where the last row ends.
    pub fn end(&self) -> usize {
        self.0[self.len()] as usize
    }

    #[inline]
    pub fn push(&mut self, end: usize) -> Result<(), Problem> {
        self.0.push(i32::try_from(end).map_err(|_| Problem::BatchFull)?);
        Ok(())
    }

    /// Drops rows, or adds empty ones.
    pub fn resize(&mut self, rows: usize) {
        self.0.resize(rows + 1, self.0[self.len()]);
    }

    pub fn finish(&mut self) -> OffsetBuffer<i32> {
        let offsets = take(&mut self.0);
        self.0.push(0);
        OffsetBuffer::new(offsets.into())
    }
}

/// The rows that are null, ascending. A row that has a value costs nothing here.
#[derive(Default)]
pub(super) struct Nulls(Vec<usize>);

impl Nulls {
    pub fn mark(&mut self, row: usize) {
        self.0.push(row);
    }

    pub fn contains(&self, row: usize) -> bool {
        self.0.binary_search(&row).is_ok()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.0.truncate(self.0.partition_point(|&row| row < rows));
    }

    pub fn finish(&mut self, rows: usize) -> Option<NullBuffer> {
        (!self.0.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, true);
            self.0.drain(..).for_each(|row| valid.set_bit(row, false));
            NullBuffer::new(valid.finish())
        })
    }
}

/// Takes `values`, and leaves room for a slightly larger batch so that the next seldom moves.
pub(super) fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}
