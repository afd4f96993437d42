//! The segments that a worker has saved, so that its next assignment need not read them back.
//!
//! They are the operators' own memory, and so cost little more while those run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::Segment;
use millrace_state::Blob;
use parking_lot::Mutex;

/// How long a worker that has been stopped expects another assignment.
const KEEP_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Shelf(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// With the last checkpoint that holds each.
    segments: HashMap<Blob, (u64, Segment)>,
    durable: u64,
}

impl Shelf {
    pub fn put(&self, checkpoint: u64, blob: Blob, segment: Segment) {
        self.0.lock().segments.insert(blob, (checkpoint, segment));
    }

    pub fn get(&self, blob: &Blob) -> Option<Segment> {
        self.0.lock().segments.get(blob).map(|(_, segment)| segment.clone())
    }

    /// Drops what no assignment will start from, now that `checkpoint` is durable.
    pub fn keep_from(&self, checkpoint: u64) {
        let mut contents = self.0.lock();
        contents.segments.retain(|_, (last, _)| *last >= checkpoint);
        contents.durable = checkpoint;
    }

    /// Drops everything in a while, unless a checkpoint has been taken by then.
    pub fn clear_unless_used(self: &Arc<Self>) {
        let (shelf, durable) = (Arc::downgrade(self), self.0.lock().durable);
        tokio::spawn(async move {
            tokio::time::sleep(KEEP_FOR).await;
            if let Some(shelf) = shelf.upgrade().filter(|it| it.0.lock().durable == durable) {
                shelf.0.lock().segments.clear();
            }
        });
    }
}
