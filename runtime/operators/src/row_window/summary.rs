//! Computes one call for the windows that fire, in the cheapest way that is exact.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{concat, filter};
use millrace_dataflow::{BATCH_ROWS, Result};
use millrace_sql::{Accumulator, Call, EmitTo, Pick, ScalarValue};

use super::Extent;
use super::held::{Held, Tally};
use super::stacks::{Stacks, States};
use crate::state::{RowId, RowStore};

/// Up to this many rows, summing a window up anew beats keeping a tally for each key.
const FEW_ROWS: u64 = 16;

/// Bounds the memory of the rows that are summed up in one go.
const MAX_GATHERED: usize = 8 * BATCH_ROWS;

pub(super) struct Summary {
    pub call: Call,
    /// Its place among a key's tallies.
    index: usize,
    extent: Extent,
    method: Method,
}

/// Each way, with what it has noted of the windows that have fired.
enum Method {
    /// Every row goes into a tally, and need not be kept.
    Growing(Vec<ScalarValue>),
    /// Rows go into a tally, and out again.
    Retracting(Vec<ScalarValue>),
    /// Each window is merged from two partial results.
    Stacking(States),
    /// The result is in one row.
    Picking(Pick, Vec<Option<RowId>>),
    /// The rows of many windows are gathered, with the number of each one's window.
    Gathering { ids: Vec<RowId>, windows: Vec<usize>, done: Vec<ArrayRef> },
}

impl Summary {
    pub fn new(index: usize, call: Call, extent: Extent) -> Self {
        let is_long = !matches!(extent, Extent::Rows(..=FEW_ROWS));
        let method = match (extent, call.pick) {
            (Extent::All, _) => Method::Growing(Vec::new()),
            (_, Some(pick)) => Method::Picking(pick, Vec::new()),
            _ if is_long && call.retracting().is_some() => Method::Retracting(Vec::new()),
            _ if is_long && call.is_small_and_unordered() => Method::Stacking(States::new(&call)),
            _ => Method::Gathering { ids: Vec::new(), windows: Vec::new(), done: Vec::new() },
        };
        Self { call, index, extent, method }
    }

    /// Whether its tally is all that is left of a window's rows, and so has to be saved.
    pub fn is_growing(&self) -> bool {
        self.extent == Extent::All
    }

    pub fn growing_tally<'a>(&self, held: &'a mut Held) -> Result<&'a mut dyn Accumulator> {
        let tally = match slot(held, self.index) {
            Some(tally) => tally,
            none => none.insert(Tally::Growing(self.call.growing()?)),
        };
        let Tally::Growing(accumulator) = tally else { unreachable!("a call keeps to its method") };
        Ok(&mut **accumulator)
    }

    /// The state of a growing tally, which leaves the key without one.
    pub fn take_state(&self, held: &mut Held) -> Result<Vec<ScalarValue>> {
        let state = self.growing_tally(held)?.state()?;
        *slot(held, self.index) = None;
        Ok(state)
    }

    /// Takes rows that have entered a key's window.
    pub fn add(&self, held: &mut Held, batch: &RecordBatch, rows: Range<usize>) -> Result<()> {
        if self.is_growing() && !rows.is_empty() {
            let arguments = arguments(&self.call, batch, rows)?;
            self.growing_tally(held)?.update_batch(&arguments)?;
        }
        Ok(())
    }

    /// Notes the result of a key's window as it is now.
    pub fn fire(&mut self, held: &mut Held, store: &RowStore) -> Result<()> {
        let value = match self.method {
            Method::Growing(_) => Some(self.growing_tally(held)?.evaluate()?),
            Method::Retracting(_) => Some(self.retract(held, store)?),
            _ => None,
        };
        match &mut self.method {
            Method::Growing(values) | Method::Retracting(values) => values.extend(value),
            Method::Stacking(states) => {
                let stacks = match slot(held, self.index).take() {
                    Some(Tally::Stacked(stacks)) => Some(*stacks),
                    _ => None,
                };
                let arguments_of = |row| kept_arguments(&self.call, store, held.row(row));
                let stacks = Stacks::slide(
                    stacks,
                    &self.call,
                    held.numbers(self.extent),
                    arguments_of,
                    states,
                )?;
                *slot(held, self.index) = Some(Tally::Stacked(stacks.into()));
            }
            Method::Picking(Pick::First, ids) => ids.push(held.within(self.extent).next()),
            Method::Picking(Pick::Back(rows), ids) => {
                let index = held.kept.len().checked_sub(*rows as usize + 1);
                ids.push(index.map(|index| held.kept[index].id));
            }
            Method::Gathering { ids, windows, done } => {
                let window = windows.last().map_or(0, |last| last + 1);
                ids.extend(held.within(self.extent));
                windows.resize(ids.len(), window);
                if ids.len() >= MAX_GATHERED {
                    done.push(sum_up(&self.call, ids, windows, store)?);
                }
            }
        }
        Ok(())
    }

    /// The results that it has noted, of which there is at least one.
    pub fn take(&mut self, store: &RowStore) -> Result<ArrayRef> {
        let argument = self.call.arguments.start;
        Ok(match &mut self.method {
            Method::Growing(values) | Method::Retracting(values) => {
                ScalarValue::iter_to_array(values.drain(..))?
            }
            Method::Stacking(states) => states.take_pairs(&self.call)?,
            Method::Picking(_, ids) => {
                store.gather_columns(ids.drain(..), argument..argument + 1)?.rows.column(0).clone()
            }
            Method::Gathering { ids, windows, done } => {
                if !ids.is_empty() {
                    done.push(sum_up(&self.call, ids, windows, store)?);
                }
                concat(&Vec::from_iter(std::mem::take(done).iter().map(AsRef::as_ref)))?
            }
        })
    }

    /// Brings a key's tally up to its window, and gives its value.
    fn retract(&self, held: &mut Held, store: &RowStore) -> Result<ScalarValue> {
        let window = held.numbers(self.extent);
        let (mut accumulator, rows) = match slot(held, self.index).take() {
            Some(Tally::Retracting(accumulator, rows))
                if rows.start >= held.evicted() && rows.end > window.start =>
            {
                (accumulator, rows)
            }
            _ => (self.call.retracting().expect("that is its method"), window.start..window.start),
        };
        for row in rows.end..window.end {
            accumulator.update_batch(&kept_arguments(&self.call, store, held.row(row))?)?;
        }
        for row in rows.start..window.start {
            accumulator.retract_batch(&kept_arguments(&self.call, store, held.row(row))?)?;
        }
        let value = accumulator.evaluate()?;
        *slot(held, self.index) = Some(Tally::Retracting(accumulator, window));
        Ok(value)
    }
}

fn kept_arguments(call: &Call, store: &RowStore, id: RowId) -> Result<Vec<ArrayRef>> {
    let (batch, row, _) = store.locate(id);
    arguments(call, batch, row..row + 1)
}

fn slot(held: &mut Held, index: usize) -> &mut Option<Tally> {
    if held.tallies.len() <= index {
        held.tallies.reserve_exact(index + 1 - held.tallies.len());
        held.tallies.resize_with(index + 1, || None);
    }
    &mut held.tallies[index]
}

/// A call's arguments in those of `rows` that pass its filter.
fn arguments(call: &Call, batch: &RecordBatch, rows: Range<usize>) -> Result<Vec<ArrayRef>> {
    let slice = |column: usize| batch.column(column).slice(rows.start, rows.len());
    let arguments = call.arguments.clone().map(slice);
    let Some(passes) = call.filter.map(slice) else { return Ok(arguments.collect()) };
    Ok(arguments.map(|column| filter(&column, passes.as_boolean())).collect::<Result<_, _>>()?)
}

/// The value of each window, which leaves both lists empty.
fn sum_up(
    call: &Call,
    ids: &mut Vec<RowId>,
    windows: &mut Vec<usize>,
    store: &RowStore,
) -> Result<ArrayRef> {
    let (count, end) = (call.arguments.len(), call.filter.map_or(call.arguments.end, |at| at + 1));
    let rows = store.gather_columns(ids.drain(..), call.arguments.start..end)?.rows;
    let (mut accumulator, windows) = (call.for_groups()?, std::mem::take(windows));
    let passes = rows.columns().get(count).map(AsArray::as_boolean);
    accumulator.update_batch(
        &rows.columns()[..count],
        &windows,
        passes,
        windows[windows.len() - 1] + 1,
    )?;
    Ok(accumulator.evaluate(EmitTo::All)?)
}
