//! The task of `totals`, whose state is stored piece by piece and moves with its key groups.

use std::collections::BTreeMap;

use anyhow::anyhow;
use millrace_dataflow::{Fault, Result};
use millrace_state::StoredSegments;

use super::execution::{Shared, key_group};
use super::saver::{Cut, Saver};
use crate::protocol::TaskId;
use crate::simulation::input::KEYS;
use crate::simulation::job::{FLAW, Flaw, TOTALS};

/// So many are merged into one.
const MAX_SEGMENTS: usize = 2;

type Totals = BTreeMap<usize, usize>;

pub async fn run(shared: &Shared, task: TaskId) -> Result<()> {
    let keys = Vec::from_iter((0..KEYS).filter(|&key| shared.owner(key) == task.channel));
    let key_groups = Vec::from_iter(keys.iter().copied().map(key_group));
    let mut totals = Totals::new();
    let segments = shared.saved(TOTALS).segments.iter();
    for stored in segments.filter(|it| it.key_groups.iter().any(|g| key_groups.contains(g))) {
        for blob in &stored.blobs {
            totals.extend(postcard::from_bytes::<Totals>(&shared.read(blob).await?)?);
        }
    }
    totals.retain(|key, _| keys.contains(key));

    let mut saver = Saver::recover(shared, task, Some(TOTALS)).await?;
    match shared.spec.flaw.filter(|_| task.channel == 0) {
        Some(Flaw::Evident | Flaw::Hidden) => return Err(anyhow!(FLAW).into()),
        Some(Flaw::Fatal) => return Err(Fault::fatal(anyhow!(FLAW))),
        None => {}
    }

    let inbox = shared.cluster.exchange.inbox(shared.assignment.epoch, task.channel);
    // An assignment's first checkpoint stores all state anew.
    let (mut unstored, mut blobs) = (totals.clone(), Vec::new());
    loop {
        let parcels = shared.wait(inbox.receive(shared.spec.width + 1)).await?;
        let is_exhausted = parcels.iter().all(|parcel| parcel.is_exhausted);
        let mut cut = Cut { checkpoint: parcels[0].checkpoint, is_exhausted, ..Cut::default() };
        for record in parcels.iter().flat_map(|parcel| &parcel.records) {
            let total = totals.entry(record.key).or_default();
            *total += record.amount;
            unstored.insert(record.key, *total);
            cut.output.push(record.line(*total));
        }
        if !unstored.is_empty() {
            if blobs.len() == MAX_SEGMENTS {
                (unstored, blobs) = (totals.clone(), Vec::new());
            }
            let bundle = cut.state.insert(saver.bundle(cut.checkpoint, "state"));
            blobs.push(bundle.add(postcard::to_stdvec(&std::mem::take(&mut unstored))?.into()));
        }
        let stored = StoredSegments { key_groups: key_groups.clone(), blobs: blobs.clone() };
        cut.snapshot.steps.entry(TOTALS.to_owned()).or_default().segments.push(stored);
        saver.checkpoint(cut).await?;
    }
}
