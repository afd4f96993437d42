//! What the store of a completed job may hold.
//!
//! An object that a stale process or a late write adds after the last collection is no fault: in a
//! job that runs on, the next would remove it.

use millrace_state::Manifest;
use tokio::time::Instant;

use super::Violation;
use crate::simulation::input::SENSOR_PARTITION;
use crate::simulation::job::{SENSOR, TOTALS};
use crate::simulation::outside::{Object, Storage};

/// `began` is the start of the assignment that completed the job.
pub fn check(storage: &Storage, manifest: &Manifest, began: Instant) -> Result<(), Violation> {
    let named = serde_json::to_string(&manifest.snapshot).unwrap();
    let is_named = |file: &Object| named.contains(&format!("\"{}\"", name(file)));
    let (needed, mut garbage): (Vec<_>, _) = storage.under("data").into_iter().partition(is_named);
    let blobs = manifest.snapshot.steps[TOTALS].segments.iter().flat_map(|it| &it.blobs);
    if needed.len() != blobs.count() {
        return Err(Violation::Output("a file of the last checkpoint is missing".to_owned()));
    }
    let mut manifests = storage.under("manifests");
    manifests.sort_by(|a, b| a.path.cmp(&b.path));
    manifests.pop();
    garbage.extend(manifests);

    let (term, terms) = (storage.term(), storage.under("terms"));
    let claim = terms.iter().find(|object| object.term() == Some(term)).unwrap();
    let is_own = |object: &Object| {
        let is_data = object.path.as_ref().starts_with("data");
        object.term() == Some(term)
            && (!is_data || name(object).starts_with(&manifest.epoch.to_string()))
    };
    garbage.retain(|it| it.landed < began.max(claim.landed) || (is_own(it) && !it.is_late));
    garbage.extend(spent_groups(storage, manifest).into_iter().filter(|it| it.landed < began));
    match garbage.first() {
        Some(object) => Err(Violation::Garbage(object.path.to_string())),
        None => Ok(()),
    }
}

/// The groups of other journals, and those of the job's own before the last that it has read.
fn spent_groups(storage: &Storage, manifest: &Manifest) -> Vec<Object> {
    let read = &manifest.snapshot.steps[SENSOR].partitions[&SENSOR_PARTITION.to_string()].position;
    let is_own = |group: &Object| group.path.as_ref().contains(&manifest.identity.incarnation);
    let first = |group: &Object| name(group).parse::<u64>().ok();
    let mut groups = storage.under("journal");
    let own = groups.iter().filter(|group| is_own(group));
    let last_read = own.map(first).filter(|first| *first < read.as_u64()).max().flatten();
    groups.retain(|group| !is_own(group) || first(group) < last_read);
    groups
}

fn name(object: &Object) -> &str {
    object.path.filename().unwrap_or_default()
}
