//! Rows between workers. The reader pulls, so HTTP/2's flow control is the backpressure.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow_flight::{FlightData, Ticket};
use futures::{StreamExt, TryStreamExt, stream};
use millrace_dataflow::{Epoch, Result};
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::Token;
use super::frames::{Decoder, Encoder};
use super::server::{Calls, Items};
use super::transport::{
    FlightClient, PEER_PATIENCE, dial, from_binary, to_binary, to_fault, to_status,
};
use crate::exchange::{Message, QueueId, Switchboard};

/// One connection to each worker that the current assignment reads from.
pub struct Peers {
    token: Token,
    connections: Mutex<HashMap<(Epoch, String), FlightClient>>,
}

impl Peers {
    pub fn new(token: Token) -> Self {
        Self { token, connections: Mutex::default() }
    }

    /// Copies a queue of the worker at `address` into `local`, until either end goes.
    pub async fn pull(&self, address: &str, queue: QueueId, local: Sender<Message>) -> Result<()> {
        let mut client = self.client(queue.epoch, address)?;
        let frames = client.do_get(Ticket::new(to_binary(&queue))).await;
        let (mut frames, mut decoder) =
            (frames.map_err(to_fault)?.into_inner(), Decoder::default());
        while let Some(frame) = frames.message().await.map_err(to_fault)? {
            if let Some(message) = decoder.decode(&frame)?
                && local.send(message).await.is_err()
            {
                break;
            }
        }
        Ok(())
    }

    fn client(&self, epoch: Epoch, address: &str) -> Result<FlightClient> {
        let mut connections = self.connections.lock();
        connections.retain(|(of, _), _| *of == epoch);
        Ok(match connections.entry((epoch, address.to_owned())) {
            Entry::Occupied(connection) => connection.get().clone(),
            Entry::Vacant(vacancy) => {
                vacancy.insert(dial(address, &self.token, PEER_PATIENCE)?).clone()
            }
        })
    }
}

impl Calls for Arc<Switchboard> {
    fn get(&self, ticket: Ticket) -> Result<Items<FlightData>, Status> {
        let messages = self.receiver(from_binary(&ticket.ticket)?).map_err(to_status)?;
        let mut encoder = Encoder::default();
        let encode = move |message| encoder.encode(message).map_err(to_status);
        let frames = ReceiverStream::new(messages).map(encode);
        Ok(frames.map_ok(|frames| stream::iter(frames).map(Ok)).try_flatten().boxed())
    }
}
