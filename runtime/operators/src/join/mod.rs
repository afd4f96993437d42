//! Joins.
//!
//! Every join keeps rows by key and time in a [`kept::Kept`], and finds a row's partners as a range
//! there. A [`sweep::Sweep`] turns those ranges into pairs, a batch at a time. The joins differ in
//! when a row looks for partners, how far it reaches, and when it is dropped.

mod as_of;
mod kept;
mod keys;
mod lookup;
mod pairing;
mod recent;
mod sweep;
#[cfg(test)]
mod tests;
mod timeline;
mod unmatched;
mod window;
mod within;

use arrow::datatypes::SchemaRef;
use millrace_dataflow::Inlet;
use millrace_sql::Program;

pub use self::as_of::AsOfJoin;
pub use self::lookup::{Deletes, LookupJoin};
pub use self::recent::Recency;
pub use self::window::WindowJoin;
pub use self::within::WithinJoin;
use crate::Order;

/// The inlet of a join's left side.
pub const LEFT: Inlet = 0;
/// The inlet of a join's right side.
pub const RIGHT: Inlet = 1;

fn opposite(side: Inlet) -> Inlet {
    if side == LEFT { RIGHT } else { LEFT }
}

/// What all joins have in common.
#[derive(Clone)]
pub struct Join {
    /// The left side and the right one.
    pub sides: [JoinSide; 2],
    /// How many columns the key has. One that holds a null matches nothing.
    pub key_columns: usize,
    /// The columns that the left side gives, and then those that the right side does.
    pub pairs: SchemaRef,
    /// What a pair of one key must meet besides. It gives one boolean column.
    pub residual: Option<Program>,
}

/// One input of a join.
#[derive(Clone)]
pub struct JoinSide {
    /// The key, and then other columns.
    pub input: SchemaRef,
    /// Those of them that it gives to a pair.
    pub given_columns: Vec<usize>,
    /// Whether its rows are given even if they match nothing.
    pub is_outer: bool,
    /// Which of its rows are late.
    pub order: Order,
}
