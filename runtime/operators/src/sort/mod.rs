//! Gives each window's rows in order.

mod ranking;
mod time_sort;

pub use ranking::Ranking;
pub use time_sort::TimeSort;
