//! Reports columns that no record has held, as they are most likely misspelt.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use foldhash::{HashMap, HashSet};

use super::object::Object;

/// A verdict waits for this many records or this much time, or else for the end of the input.
const ENOUGH_RECORDS: usize = 10_000;
const ENOUGH_TIME: Duration = Duration::from_secs(30);

/// For each schema, the columns that have been held or reported. Every file and channel has a
/// reader of its own, but they share the process's log.
static SETTLED: LazyLock<Mutex<HashMap<Fields, HashSet<String>>>> = LazyLock::new(Mutex::default);

/// What the objects so far show of one column, or of a field within one.
pub(super) struct Sighting {
    pub path: String,
    pub is_held: bool,
    /// Some keys that stood where it would, and that the schema does not name.
    pub strangers: Vec<String>,
}

/// Decides when one reader has seen enough.
pub(in crate::decode) struct Watch {
    /// `None` once the verdict is given.
    schema: Option<Fields>,
    records: usize,
    since: Option<Instant>,
}

impl Watch {
    pub fn new(schema: &Fields) -> Self {
        Self { schema: Some(schema.clone()), records: 0, since: None }
    }

    /// Takes note of a batch, while `object` still holds it.
    pub fn observe(&mut self, object: &Object) {
        if self.schema.is_none() || object.len() == 0 {
            return;
        }
        self.records += object.len();
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if self.records >= ENOUGH_RECORDS || waited >= ENOUGH_TIME {
            self.conclude(object);
        }
    }

    pub fn conclude(&mut self, object: &Object) {
        let Some(schema) = self.schema.take().filter(|_| self.records > 0) else { return };
        let mut settled = SETTLED.lock().unwrap_or_else(PoisonError::into_inner);
        let settled = settled.entry(schema).or_default();
        for Sighting { path, is_held, strangers } in object.sightings() {
            if settled.insert(path.clone()) && !is_held {
                let hint = match &strangers[..] {
                    [] => String::new(),
                    keys => format!(". Keys that it does not name: `{}`", keys.join("`, `")),
                };
                tracing::warn!(
                    "no record so far has held the column `{path}`, which is therefore null; \
                     check its spelling in `schema`{hint}"
                );
            }
        }
    }
}
