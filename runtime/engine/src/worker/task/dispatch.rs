//! The way from a sink's writer to its courier, for output that does not wait for a checkpoint.
//!
//! The courier has a thread of its own, so neither a large checkpoint nor an absent coordinator
//! holds output up.

use std::iter;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use millrace_dataflow::{Courier, NodeId, Result, Sink};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::dead_letters::DeadLetterLines;
use super::in_step;
use crate::worker::execution::Shared;

/// How much may be waiting or under way before the task waits for the courier.
const MAX_BYTES: usize = 8 << 20;

/// Comes once all that was posted before it has arrived, with the rows that were refused.
pub type Receipt = oneshot::Receiver<DeadLetterLines>;

enum Errand {
    Send(Bytes, OwnedSemaphorePermit),
    Confirm(oneshot::Sender<DeadLetterLines>),
}

pub struct Dispatch {
    errands: mpsc::Sender<Errand>,
    /// A permit for each byte.
    room: Arc<Semaphore>,
    refused_bytes: Arc<AtomicUsize>,
}

impl Dispatch {
    /// Starts the thread, which connects while the task restores its state and opens its source.
    pub fn spawn(shared: &Arc<Shared>, id: NodeId, sink: Arc<dyn Sink>, channel: usize) -> Self {
        let (errands, queue) = mpsc::channel();
        let refused_bytes = Arc::<AtomicUsize>::default();
        let gauge = refused_bytes.clone();
        shared.spawn("courier".to_owned(), move |shared| {
            let node = &shared.plan.nodes[id];
            let courier = sink.courier(&shared.context(node, channel)).map_err(in_step(node))?;
            serve(shared, id, courier, &queue, &gauge)
        });
        Self { errands, room: Arc::new(Semaphore::new(MAX_BYTES)), refused_bytes }
    }

    /// Has `parcel` sent, as soon as there is room for it.
    pub fn post(&self, shared: &Shared, parcel: Bytes) -> Result<()> {
        let bytes = parcel.len().min(MAX_BYTES) as u32;
        let permit = shared.wait(self.room.clone().acquire_many_owned(bytes))??;
        self.errands.send(Errand::Send(parcel, permit)).map_err(|_| shared.abandon())
    }

    pub fn ask_for_receipt(&self, shared: &Shared) -> Result<Receipt> {
        let (sender, receipt) = oneshot::channel();
        self.errands.send(Errand::Confirm(sender)).map_err(|_| shared.abandon())?;
        Ok(receipt)
    }

    /// The size of the dead letters that wait for the next receipt.
    pub fn refused_bytes(&self) -> usize {
        self.refused_bytes.load(Ordering::Relaxed)
    }
}

/// Sends all that has queued up in one go, so that batches grow with the load.
fn serve(
    shared: &Shared,
    id: NodeId,
    mut courier: Option<Box<dyn Courier>>,
    queue: &mpsc::Receiver<Errand>,
    refused_bytes: &AtomicUsize,
) -> Result<()> {
    let (node, mut dead_letters) = (&shared.plan.nodes[id], DeadLetterLines::default());
    while let Ok(first) = queue.recv() {
        shared.check_running()?;
        let (mut parcels, mut permits, mut asker) = (Vec::new(), Vec::new(), None);
        for errand in iter::once(first).chain(queue.try_iter()) {
            match errand {
                Errand::Send(parcel, permit) => {
                    parcels.push(parcel);
                    permits.push(permit);
                }
                Errand::Confirm(sender) => {
                    asker = Some(sender);
                    break;
                }
            }
        }
        if let Some(courier) = courier.as_mut().filter(|_| !parcels.is_empty()) {
            let mut refused = Vec::new();
            courier.send(&parcels, &mut refused).map_err(in_step(node))?;
            dead_letters.add(node, &refused)?;
        }
        if let Some(asker) = asker {
            // The saver is gone only if the assignment has ended.
            let _ = asker.send(std::mem::take(&mut dead_letters));
        }
        refused_bytes.store(dead_letters.bytes(), Ordering::Relaxed);
    }
    Ok(())
}
