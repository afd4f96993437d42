//! A floating-point sum that does not depend on how its rows were split up.
//!
//! Width and the timing of checkpoints decide which rows are combined first. A plain sum would
//! show that in its last digits, so this one carries its rounding errors in a second number.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::datatypes::Float64Type;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    sum: Option<f64>,
    error: f64,
}

impl Total {
    /// Knuth's two-sum: what the addition rounds away is itself a floating-point number.
    fn add(&mut self, value: f64) {
        let before = self.sum.unwrap_or(0.0);
        let sum = before + value;
        let added = sum - before;
        self.error += (before - (sum - added)) + (value - added);
        self.sum = Some(sum);
    }

    fn value(self) -> Option<f64> {
        self.sum.map(|sum| if sum.is_finite() { sum + self.error } else { sum })
    }
}

/// The sum of one window.
#[derive(Debug, Default)]
pub(crate) struct PreciseSum(Total);

fn numbers(column: &ArrayRef) -> impl Iterator<Item = f64> {
    column.as_primitive::<Float64Type>().iter().flatten()
}

impl Accumulator for PreciseSum {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        numbers(&values[0]).for_each(|value| self.0.add(value));
        Ok(())
    }

    fn merge_batch(&mut self, state: &[ArrayRef]) -> Result<()> {
        self.0.error += numbers(&state[1]).sum::<f64>();
        self.update_batch(state)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.0.sum.into(), self.0.error.into()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.0.value().into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

/// The sums of many groups.
#[derive(Default)]
pub(crate) struct PreciseSums(Vec<Total>);

impl GroupsAccumulator for PreciseSums {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.0.resize(group_count, Total::default());
        let passes = |row| filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row));
        for (row, value) in values[0].as_primitive::<Float64Type>().iter().enumerate() {
            if let Some(value) = value.filter(|_| passes(row)) {
                self.0[groups[row]].add(value);
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, state: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(state, groups, None, count)?;
        for (&group, error) in groups.iter().zip(state[1].as_primitive::<Float64Type>().values()) {
            self.0[group].error += error;
        }
        Ok(())
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let totals = emit.take_needed(&mut self.0);
        Ok(vec![
            Arc::new(totals.iter().map(|total| total.sum).collect::<Float64Array>()),
            Arc::new(Float64Array::from_iter_values(totals.iter().map(|total| total.error))),
        ])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let totals = emit.take_needed(&mut self.0).into_iter();
        Ok(Arc::new(totals.map(Total::value).collect::<Float64Array>()))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (mut each_row, rows) = (Self::default(), values[0].len());
        each_row.update_batch(values, &Vec::from_iter(0..rows), filter, rows)?;
        each_row.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Total>()
    }
}
