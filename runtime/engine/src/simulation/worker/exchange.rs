//! The shuffle. A source sends all of a checkpoint's records with its barrier, so they are aligned.

use std::collections::BTreeMap;
use std::sync::Arc;

use millrace_dataflow::Epoch;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::simulation::input::Record;

/// The inbox of each channel of `totals`, in each assignment.
#[derive(Default)]
pub struct Exchange(Mutex<BTreeMap<(Epoch, usize), Arc<Inbox>>>);

#[derive(Default)]
pub struct Inbox {
    parcels: Mutex<Vec<Parcel>>,
    arrival: Notify,
}

pub struct Parcel {
    pub records: Vec<Record>,
    pub checkpoint: u64,
    pub is_exhausted: bool,
}

impl Exchange {
    pub fn inbox(&self, epoch: Epoch, channel: usize) -> Arc<Inbox> {
        self.0.lock().entry((epoch, channel)).or_default().clone()
    }
}

impl Inbox {
    pub fn send(&self, parcel: Parcel) {
        self.parcels.lock().push(parcel);
        self.arrival.notify_one();
    }

    /// Waits for a parcel from each of the senders.
    pub async fn receive(&self, senders: usize) -> Vec<Parcel> {
        while self.parcels.lock().len() < senders {
            self.arrival.notified().await;
        }
        self.parcels.lock().drain(..senders).collect()
    }
}
