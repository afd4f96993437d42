//! Serves the store to workers, so that only the coordinator has to mount it.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::anyhow;
use async_trait::async_trait;
use millrace_dataflow::{Epoch, JournalPage, NodeId, Result};
use millrace_state::{StoreError, Tenure};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::Input;
use super::control::Event;
use super::intakes::Intakes;
use crate::protocol::{Reply, Request, Services};

pub struct StoreServices {
    pub tenure: Arc<Tenure>,
    pub intakes: Intakes,
    inputs: UnboundedSender<Input>,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    epoch: Epoch,
    partitions: HashMap<NodeId, Vec<String>>,
}

impl StoreServices {
    pub(super) fn new(tenure: Tenure, inputs: UnboundedSender<Input>) -> Self {
        Self {
            tenure: Arc::new(tenure),
            intakes: Intakes::default(),
            inputs,
            current: Mutex::default(),
        }
    }

    /// Refuses every other epoch from now on.
    pub fn begin(&self, epoch: Epoch) {
        *self.current.lock() = Current { epoch, partitions: HashMap::new() };
    }

    fn current(&self, epoch: Epoch) -> Result<parking_lot::MutexGuard<'_, Current>> {
        let current = self.current.lock();
        if current.epoch != epoch {
            return Err(anyhow!("assignment {epoch} has been replaced").into());
        }
        Ok(current)
    }
}

#[async_trait]
impl Services for StoreServices {
    async fn call(&self, epoch: Epoch, request: Request) -> Result<Reply> {
        // A worker that prepares an assignment reads before that has begun.
        if !matches!(request, Request::Read(_)) {
            drop(self.current(epoch)?);
        }
        let reply = match request {
            Request::Confirm => self.tenure.confirm().await.map(|()| Reply::Done),
            Request::Write(bundle) => self.tenure.store().write(bundle).await.map(|()| Reply::Done),
            Request::Read(blob) => self.tenure.store().read(&blob).await.map(Reply::Bytes),
            Request::ReadJournal { step, position, patience } => {
                let JournalPage { entries, caught_up } =
                    self.intakes.read(&step, position, patience).await?;
                Ok(Reply::Journal { entries, caught_up })
            }
            Request::AgreeOnPartitions { source, offer } => {
                let agreed = self.current(epoch)?.partitions.entry(source).or_insert(offer).clone();
                let event = Event::PartitionsAgreed { epoch, source, count: agreed.len() };
                let _ = self.inputs.send(Input::Event(event));
                Ok(Reply::Partitions(agreed))
            }
        };
        reply.map_err(StoreError::into_fault)
    }
}
