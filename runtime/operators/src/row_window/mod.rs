//! Windows.

mod policy;

pub use policy::{Extent, MEASURE, Policy, RowWindow, Trigger, measure_of};
