//! The streaming operators. Each is a factory, made once by the planner, and the operator that it
//! opens for every channel.

mod aggregate;
mod event_time;
mod filter;
mod sample;
mod select;
mod unnest;

pub use aggregate::{Combine, Tumbling, WindowedAggregation};
pub use event_time::StampEventTime;
pub use filter::Filter;
pub use sample::Sample;
pub use select::Select;
pub use unnest::Unnest;
