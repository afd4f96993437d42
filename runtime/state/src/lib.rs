//! The checkpoint store: the one authority on who runs a job and where it resumes.
//!
//! `docs/checkpoints.md` gives the format. Every object is written whole and synced.

mod blob;
mod dead_letters;
mod error;
mod journal;
mod layout;
mod leftovers;
mod location;
mod manifest;
mod restore;
mod savepoint;
mod segment;
mod staged;
mod store;
mod tenure;
mod terms;
#[cfg(test)]
mod tests;

pub use blob::{Blob, Bundle};
pub use dead_letters::{DeadLetterFile, DeadLetters};
pub use error::StoreError;
pub use journal::JournalLog;
pub use location::Location;
pub use manifest::{Counts, Definition, Manifest, PartitionState, Snapshot, StepState};
pub use manifest::{StagedDeadLetters, StoredSegments};
pub use restore::Savepoint;
pub use segment::{decode_segment, encode_segment, in_key_groups};
pub use staged::{Replay, Span, Staged};
pub use store::Store;
pub use tenure::Tenure;
pub use terms::Holder;
