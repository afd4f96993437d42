//! Reports columns that no record has held, as they are most likely misspelt.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

/// The verdict waits for this many records, or this long after the first.
const ENOUGH_RECORDS: usize = 10_000;
const ENOUGH_TIME: Duration = Duration::from_secs(5);

/// What some records show of one column, or of a field within one.
#[derive(Debug)]
pub(crate) struct Sighting {
    pub path: String,
    pub is_held: bool,
    /// Some keys that stood where it would, and that the schema does not name.
    pub strangers: Vec<String>,
}

impl Sighting {
    /// The same, seen from the record that has its column as the field `name`.
    pub fn within(self, name: &str) -> Self {
        Self { path: format!("{name}.{}", self.path), ..self }
    }
}

/// Gathers what all the readers of one source see, and gives one verdict.
#[derive(Clone, Debug, Default)]
pub(crate) struct Absentees(Arc<Mutex<Evidence>>);

#[derive(Debug, Default)]
struct Evidence {
    records: usize,
    by_path: BTreeMap<String, Sighting>,
    is_concluded: bool,
}

impl Absentees {
    /// Takes note of a batch of so many `records`.
    pub fn observe(&self, records: usize, sightings: impl FnOnce() -> Vec<Sighting>) {
        let mut evidence = self.evidence();
        if evidence.is_concluded || records == 0 {
            return;
        }
        if evidence.records == 0 {
            // A quiet topic may never call its decoder again.
            let this = self.clone();
            thread::spawn(move || {
                thread::sleep(ENOUGH_TIME);
                this.conclude();
            });
        }
        evidence.records += records;
        for sighting in sightings() {
            if !evidence.by_path.get(&sighting.path).is_some_and(|earlier| earlier.is_held) {
                evidence.by_path.insert(sighting.path.clone(), sighting);
            }
        }
        if evidence.records >= ENOUGH_RECORDS {
            evidence.conclude();
        }
    }

    /// Gives the verdict now, if there has been any record.
    pub fn conclude(&self) {
        self.evidence().conclude();
    }

    fn evidence(&self) -> MutexGuard<'_, Evidence> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Evidence {
    fn conclude(&mut self) {
        self.is_concluded = self.records > 0;
        let absent = std::mem::take(&mut self.by_path).into_values().filter(|it| !it.is_held);
        for Sighting { path, strangers, .. } in absent {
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
