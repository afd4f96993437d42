//! Collects the windows that fire, and makes rows of them all at once.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampNanosecondArray, UInt32Array};
use arrow::compute::take_arrays;
use millrace_dataflow::{Batch, Output, Result, Time, Turn, rank_after};

use super::held::Held;
use super::holdings::Holdings;
use super::summary::Summary;
use super::{Product, RowWindow, RowWindows};
use crate::operands::conform;
use crate::state::{RowId, RowStore, Slot};

/// Bounds the memory of the windows that are sorted in one go.
const MAX_SORTED_ROWS: usize = 1 << 16;

/// One result of one key's window.
pub(super) struct Firing {
    pub slot: Slot,
    pub turn: Turn,
    /// The row of the current batch that caused it, if one did.
    pub cause: Option<u32>,
}

pub(super) struct Results {
    window: RowWindow,
    product: Product,
    pub summaries: Vec<Summary>,
    firings: Vec<(Firing, [Time; 2])>,
    /// For a sort, the rows of the last firings, and the stretch of each.
    unsorted: Vec<RowId>,
    stretches: Vec<Range<u32>>,
}

impl Results {
    pub fn new(settings: &RowWindows) -> Self {
        let calls = settings.product.calls().iter().cloned().enumerate();
        Self {
            window: settings.window,
            product: settings.product.clone(),
            summaries: calls
                .map(|(index, (call, extent))| Summary::new(index, call, extent))
                .collect(),
            firings: Vec::new(),
            unsorted: Vec::new(),
            stretches: Vec::new(),
        }
    }

    pub fn note(
        &mut self,
        firing: Firing,
        held: &mut Held,
        store: &RowStore,
        output: &mut Output,
    ) -> Result<()> {
        self.firings.push((firing, self.window.bounds(&held.cursor)));
        if let Product::Sorted(_) = self.product {
            let start = self.unsorted.len() as u32;
            self.unsorted.extend(held.within(self.window.extent()));
            self.stretches.push(start..self.unsorted.len() as u32);
            if self.unsorted.len() >= MAX_SORTED_ROWS {
                self.give_sorted(store, output)?;
            }
        }
        self.summaries.iter_mut().try_for_each(|summary| summary.fire(held, store))
    }

    /// Gives all that has been noted. `causes` is the batch whose rows made windows fire.
    pub fn give(
        &mut self,
        causes: Option<&Batch>,
        keys: &Holdings,
        store: &RowStore,
        output: &mut Output,
    ) -> Result<()> {
        let (Product::Values { passed, output: schema, .. }, false) =
            (&self.product, self.firings.is_empty())
        else {
            return self.give_sorted(store, output);
        };
        let (firings, bounds): (Vec<_>, Vec<_>) = self.firings.drain(..).unzip();
        let values = self.summaries.iter_mut().map(|summary| summary.take(store));
        let mut values = values.collect::<Result<Vec<_>>>()?;
        if self.window.has_bounds() && passed.is_none() {
            values.extend([0, 1].map(|edge| {
                Arc::new(TimestampNanosecondArray::from_iter_values(bounds.iter().map(|b| b[edge])))
                    as ArrayRef
            }));
        }
        // Keys were taken one after the other, but results follow the rows that caused them.
        let mut order = Vec::from_iter(0..firings.len() as u32);
        order.sort_by_key(|&index| firings[index as usize].cause);
        let turns = order.iter().map(|&index| firings[index as usize].turn);
        let slots = order.iter().map(|&index| firings[index as usize].slot);
        let (leading, origins) = match passed.clone().zip(causes) {
            Some((passed, causes)) => {
                (causes.rows.columns()[passed].to_vec(), causes.origins.clone())
            }
            None => (keys.keys(slots)?, None),
        };
        let indices = UInt32Array::from(order.clone());
        let values = take_arrays(&values, &indices, None)?;
        let rows = conform(schema, &[leading, values].concat(), firings.len())?;
        output.markers.extend(turns.clone().map(marker_after));
        output.batches.push(Batch { origins, ..Batch::from(rows).at_turns(turns) });
        Ok(())
    }

    fn give_sorted(&mut self, store: &RowStore, output: &mut Output) -> Result<()> {
        let (Product::Sorted(ranking), false) = (&self.product, self.firings.is_empty()) else {
            return Ok(());
        };
        let rows = store.gather(self.unsorted.drain(..))?;
        let mut fired: Vec<_> = self
            .firings
            .drain(..)
            .map(|(firing, _)| firing)
            .zip(self.stretches.drain(..))
            .collect();
        fired.sort_by_key(|(firing, _)| firing.cause);
        let placed =
            ranking.pick(&rows, fired.iter().map(|(_, stretch)| stretch.clone().collect()))?;
        let sorted = ranking.present(&rows, &placed, |group| fired[group].0.turn)?;
        let is_last = |&row: &usize| placed.get(row + 1).is_none_or(|next| next.index == 0);
        output
            .markers
            .extend((0..placed.len()).filter(is_last).map(|row| marker_after(sorted.turn(row))));
        output.batches.push(sorted);
        Ok(())
    }
}

fn marker_after((time, rank): Turn) -> Turn {
    (time, rank_after(rank))
}
