//! What operators keep their state in.
//!
//! Only a [`RowStore`] is ever saved. Whatever points into it, such as a [`Keyed`] index, is built
//! anew from its rows on a restore, so no hash or layout in memory becomes a format.

mod agenda;
mod backlog;
mod chunk;
mod graves;
mod index;
mod keyed;
mod layout;
mod paged;
mod row_store;
mod sequencer;
mod tidying;

pub(crate) use agenda::Agenda;
pub(crate) use backlog::Backlog;
pub(crate) use keyed::{Keyed, Slot, group_by_slot, without_negative_zero};
pub(crate) use layout::STORE;
pub(crate) use paged::Paged;
pub(crate) use row_store::{Filing, Restored, RowId, RowStore};
pub use sequencer::Order;
pub(crate) use sequencer::{Sequencer, has_passed};
