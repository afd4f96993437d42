//! On shared storage, state and output go to the store without passing the coordinator.

use async_trait::async_trait;
use millrace_dataflow::{Epoch, Result};
use millrace_state::{Store, StoreError};

use super::Client;
use crate::protocol::{Reply, Request, Services};

/// What a replaced worker writes needs no fencing: no manifest will name it, so it is collected.
pub struct Direct {
    pub store: Store,
    pub coordinator: Client,
}

#[async_trait]
impl Services for Direct {
    async fn call(&self, epoch: Epoch, request: Request) -> Result<Reply> {
        let reply = match request {
            Request::Write(bundle) => self.store.write(bundle).await.map(|()| Reply::Done),
            Request::Read(blob) => self.store.read(&blob).await.map(Reply::Bytes),
            other => return self.coordinator.call(epoch, other).await,
        };
        reply.map_err(StoreError::into_fault)
    }
}
