//! The type `json` in SQL.
//!
//! DataFusion knows it only as a struct, so its operators and casts become calls of functions.

mod access;
mod convert;
mod functions;
mod members;
mod order;

pub(crate) use self::access::JsonPlanner;
pub(crate) use self::convert::{adapt_operand, lower_cast};
pub(crate) use self::functions::all as functions;
pub(crate) use self::members::Members;
pub(crate) use self::order::refuse_order;
