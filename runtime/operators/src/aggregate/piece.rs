//! One segment of partial results. Its metadata is a format.
//!
//! A large merge takes many checkpoints, in which its inputs stand beside its first outputs. So each
//! segment has a name, and an output names the inputs that it absorbs: their rows up to its own last
//! pane and key group are void.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use arrow::array::RecordBatch;
use millrace_dataflow::{Result, Segment};

use super::merge::{Position, positions, take_through};
use crate::state::STORE;

const NAME: &str = "name";
const ABSORBS: &str = "absorbs";

pub(super) struct Piece {
    pub whole: Segment,
    /// The suffix that is neither closed nor absorbed.
    pub open: RecordBatch,
    /// Random, as the segments of all channels meet in a restore.
    pub name: String,
}

impl Piece {
    /// Seals partial results that are sorted.
    pub fn new(store: &str, partials: RecordBatch, absorbs: &[String]) -> Result<Self> {
        let name = format!("{:x}", RandomState::new().hash_one(()));
        let metadata =
            [(STORE, store.to_owned()), (NAME, name.clone()), (ABSORBS, absorbs.join(" "))];
        let metadata = HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value)));
        let (schema, columns, _) = partials.into_parts();
        let open = RecordBatch::try_new((*schema).clone().with_metadata(metadata).into(), columns)?;
        Ok(Self { whole: Segment::new(open.clone()), open, name })
    }
}

/// The rows that `segments` hold for a store, but for those that are void.
pub(super) fn unabsorbed(store: &str, segments: &[RecordBatch]) -> Vec<RecordBatch> {
    let ours = || segments.iter().filter(|rows| rows.num_rows() > 0 && entry(rows, STORE) == store);
    let mut absorbed = HashMap::<&str, Position>::new();
    for rows in ours() {
        let last = positions(rows)(rows.num_rows() - 1);
        for name in entry(rows, ABSORBS).split_whitespace() {
            absorbed
                .entry(name)
                .and_modify(|through| *through = last.max(*through))
                .or_insert(last);
        }
    }
    let rest = |rows: &RecordBatch| {
        let mut rest = rows.clone();
        if let Some(&through) = absorbed.get(entry(rows, NAME)) {
            take_through(&mut rest, through);
        }
        rest
    };
    ours().map(rest).collect()
}

fn entry<'a>(segment: &'a RecordBatch, key: &str) -> &'a str {
    segment.schema_ref().metadata().get(key).map_or("", String::as_str)
}
