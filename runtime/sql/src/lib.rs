//! SQL expressions over Arrow batches.
//!
//! DataFusion parses, types and evaluates. This crate adds what a stream needs: a failing row
//! fails alone, arithmetic never wraps, the clock moves, and names keep their case.
//!
//! A [`Scope`] turns text into typed [`Expression`]s. A [`Program`] binds them to the columns that
//! a step really gets, and gives each channel an [`Evaluator`].

mod aggregation;
mod ambient;
mod call;
mod catalog;
mod checked;
mod contain;
mod dialect;
mod error;
mod expression;
mod functions;
mod join;
mod json;
mod lifting;
mod names;
mod operands;
mod ordering;
mod over;
mod precise_sum;
mod program;
mod resolve;
mod schema;
mod scope;
mod spl;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

pub use aggregation::{Aggregation, Framing, WINDOW_END, WINDOW_START, describe_all, reads_turns};
pub use call::{Call, Pick};
pub use datafusion_common::ScalarValue;
pub use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};
pub use error::SqlError;
pub use expression::{Expression, schema_of};
pub use join::*;
pub use lifting::turn_fields;
pub use names::suggestion;
pub use over::{Over, Preceding};
pub use program::{Evaluator, Program};
pub use schema::parse_schema;
pub use scope::{Parameters, Scope};
pub use types::{TIMESTAMP, parse_type, type_name};
