//! Windows that each key's rows lay out one after the other: by count, delta, punctuation or
//! session, sliding with each row, or none at all. `aggregate`, `sort` and `over` all use them.
//!
//! | Module | Decides |
//! |---|---|
//! | `operator` | In which order rows, markers and the passing of time are taken |
//! | `policy` | When a key's window gives a result, and when it starts anew |
//! | `keys` | Applies that to each key |
//! | `held` | What one key holds |
//! | `holdings` | Which keys are at hand, and which only a saved row |
//! | `summary`, `stacks` | How the calls of a window are computed |
//! | `results` | How results become rows |
//! | `saving` | How a key becomes that row, and comes back |

mod held;
mod holdings;
mod keys;
mod operator;
mod policy;
mod results;
mod saving;
mod stacks;
mod summary;
#[cfg(test)]
mod tests;

use std::ops::Range;

use arrow::datatypes::SchemaRef;
use millrace_dataflow::Inlet;
use millrace_sql::Call;

pub use policy::{Extent, MEASURE, Policy, RowWindow, Trigger, measure_of};

use crate::{Operands, Order, Ranking};

/// A step over windows that rows lay out.
#[derive(Clone)]
pub struct RowWindows {
    /// The windows.
    pub window: RowWindow,
    /// The order of the rows.
    pub order: Order,
    /// Gives the columns that all else here refers to. Like the input, they start with the key.
    pub operands: Operands,
    /// How many columns the key has.
    pub key_columns: usize,
    /// The column that a `delta` watches.
    pub measure: Option<usize>,
    /// What each window gives.
    pub product: Product,
}

impl RowWindows {
    /// The inlet by which window markers come.
    pub const MARKERS: Inlet = 1;
}

/// What a window gives.
#[derive(Clone)]
pub enum Product {
    /// One row of the values of calls, each over the rows within its extent.
    Values {
        /// The calls.
        calls: Vec<(Call, Extent)>,
        /// The last columns, which go before the values as they are in the newest row. Without
        /// them the key does, and the window's bounds follow if it has any.
        passed: Option<Range<usize>>,
        /// All of these.
        output: SchemaRef,
    },
    /// Its rows, in order.
    Sorted(Ranking),
}

impl Product {
    fn calls(&self) -> &[(Call, Extent)] {
        match self {
            Self::Values { calls, .. } => calls,
            Self::Sorted(_) => &[],
        }
    }
}
