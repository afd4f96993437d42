//! Slides a call that cannot take rows out again, at a cost that does not grow with the window.
//!
//! The window is cut in two. The newer part only grows, so one accumulator holds it. For the older
//! part, the state of every suffix is worked out once. A result merges the two, and when the older
//! part is used up, the newer takes its place.

use std::ops::Range;

use arrow::array::ArrayRef;
use millrace_dataflow::Result;
use millrace_sql::{Accumulator, Call, EmitTo, ScalarValue};

/// Rows go by the numbers that their key's cursor has counted.
pub(super) struct Stacks {
    /// For each row of the older part, newest first, the state from it to that part's end.
    suffixes: Vec<ArrayRef>,
    newer: Range<u64>,
    accumulator: Box<dyn Accumulator>,
}

/// Partial results, as columns of single values.
pub(super) struct States(Vec<Vec<ScalarValue>>);

impl Stacks {
    /// Moves `stacks` on to `window`, and adds the window's two parts to `states`.
    pub fn slide(
        stacks: Option<Self>,
        call: &Call,
        window: Range<u64>,
        arguments_of: impl Fn(u64) -> Result<Vec<ArrayRef>>,
        states: &mut States,
    ) -> Result<Self> {
        let mut stacks = match stacks.filter(|stacks| window.start < stacks.newer.start) {
            Some(stacks) => stacks,
            None => {
                let (mut accumulator, mut suffixes) = (call.growing()?, States::new(call));
                for row in window.clone().rev() {
                    accumulator.update_batch(&arguments_of(row)?)?;
                    suffixes.push(accumulator.state()?);
                }
                let (newer, accumulator) = (window.end..window.end, call.growing()?);
                Self { suffixes: suffixes.take()?, newer, accumulator }
            }
        };
        for row in stacks.newer.end..window.end {
            stacks.accumulator.update_batch(&arguments_of(row)?)?;
        }
        stacks.newer.end = window.end;
        let index = (stacks.newer.start - 1 - window.start) as usize;
        let older = stacks.suffixes.iter().map(|column| ScalarValue::try_from_array(column, index));
        states.push(older.collect::<Result<_, _>>()?);
        states.push(stacks.accumulator.state()?);
        Ok(stacks)
    }
}

impl States {
    pub fn new(call: &Call) -> Self {
        Self(vec![Vec::new(); call.state.len()])
    }

    pub fn push(&mut self, state: Vec<ScalarValue>) {
        self.0.iter_mut().zip(state).for_each(|(column, value)| column.push(value));
    }

    /// All that were pushed, of which there is at least one.
    pub fn take(&mut self) -> Result<Vec<ArrayRef>> {
        let columns = self.0.iter_mut().map(|values| ScalarValue::iter_to_array(values.drain(..)));
        Ok(columns.collect::<Result<_, _>>()?)
    }

    /// The value of each two that were pushed.
    pub fn take_pairs(&mut self, call: &Call) -> Result<ArrayRef> {
        let (states, mut accumulator) = (self.take()?, call.for_groups()?);
        let windows = Vec::from_iter((0..states[0].len()).map(|part| part / 2));
        accumulator.merge_batch(&states, &windows, windows.len() / 2)?;
        Ok(accumulator.evaluate(EmitTo::All)?)
    }
}
