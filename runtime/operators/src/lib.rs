//! The streaming operators. Each is a factory, made once by the planner, and the operator that it
//! opens for every channel.

mod aggregate;
mod builtin;
#[cfg(test)]
mod checkpoint_tests;
mod dedupe;
mod event_time;
mod filter;
mod grid;
mod hold;
mod join;
mod operands;
mod punctuate;
mod row_window;
mod sample;
mod select;
mod sort;
mod state;
#[cfg(test)]
mod testing;
mod unnest;

pub use aggregate::{Combine, TimeWindows, WindowedAggregation};
pub use builtin::*;
pub use dedupe::Dedupe;
pub use event_time::StampEventTime;
pub use filter::Filter;
pub use grid::Grid;
pub use hold::{Bound, Hold, Release, WhenFull};
pub use join::*;
pub use operands::Operands;
pub use punctuate::Punctuate;
pub use row_window::*;
pub use sample::Sample;
pub use select::Select;
pub use sort::{Ranking, TimeSort};
pub use state::Order;
pub use unnest::Unnest;
