//! The checkpoint store: the one authority on who runs a job and where it resumes.
//!
//! ```text
//! terms/TERM                            one per coordinator; the highest is in charge
//! manifests/TERM-SEQUENCE.json          the highest is the job's state
//! data/EPOCH-...                        state segments and staged output, named by manifests
//! journal/INCARNATION/STEP/POSITION     groups of entries from sources that cannot replay
//! dead-letters/CHECKPOINT-PART-ROWS.jsonl
//! ```
//!
//! Every object is written once, whole and synced.

mod blob;
mod dead_letters;
mod error;
mod journal;
mod manifest;
mod segment;
mod store;
#[cfg(test)]
mod tests;

pub use blob::{Blob, Bundle};
pub use dead_letters::{DeadLetterFile, DeadLetters};
pub use error::StoreError;
pub use journal::JournalLog;
pub use manifest::{Counts, Definition, Manifest, PartitionState, Snapshot, StepState};
pub use manifest::{StagedDeadLetters, StoredSegments};
pub use segment::{decode_segment, encode_segment};
pub use store::{Store, Tenure};
