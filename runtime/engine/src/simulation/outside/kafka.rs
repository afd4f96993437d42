//! Kafka's transactions. The last to take an id over holds it, whether or not it should.
//!
//! Nobody can see a transaction that is open, so each is one request here: a take-over that gets in
//! before it has aborted it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use millrace_connectors::{Marker, Refusal};
use millrace_dataflow::{Context, Epoch, Result};
use parking_lot::Mutex;

use super::Caller;
use crate::simulation::input::OVERSIZED;
use crate::simulation::oracle::Violation;
use crate::simulation::world::{Sabotage, Sight, Step};

#[derive(Default)]
pub struct Kafka {
    holds: Mutex<BTreeMap<TransactionalId, Hold>>,
    pub committed: Mutex<Vec<Committed>>,
}

pub struct Committed {
    pub incarnation: String,
    pub step: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transaction {
    pub messages: Vec<String>,
    pub marker: Marker,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct TransactionalId {
    incarnation: String,
    step: String,
    writer: usize,
}

#[derive(Default)]
struct Hold {
    take_overs: u64,
    marker: Option<Marker>,
    /// The newest assignment that has taken it over. Kafka knows nothing of this, but no earlier one
    /// may write again: the take-over of a file sink discards the files of those.
    newest: Epoch,
}

/// One writer's client.
pub struct Producer {
    kafka: Arc<Kafka>,
    caller: Caller,
    id: TransactionalId,
    epoch: Epoch,
    /// The number of its take-over, until a transaction fails.
    take_over: Option<u64>,
    /// Whether that take-over fenced a later assignment.
    is_usurper: bool,
}

impl Producer {
    pub fn new(kafka: Arc<Kafka>, caller: Caller, context: &Context, writer: usize) -> Self {
        let (incarnation, step) = (context.identity.incarnation.clone(), context.step.clone());
        let id = TransactionalId { incarnation, step, writer };
        Self { kafka, caller, id, epoch: context.epoch, take_over: None, is_usurper: false }
    }

    pub async fn take_over(&mut self) -> Result<()> {
        let (TransactionalId { step, writer, .. }, epoch) = (self.id.clone(), self.epoch);
        let take_over = self.request(move |_, hold, caller| {
            caller.trace(format_args!("takes {step}[{writer}] over in {epoch}"));
            (hold.take_overs, hold.newest) = (hold.take_overs + 1, hold.newest.max(epoch));
            (Some(hold.take_overs), epoch < hold.newest)
        });
        (self.take_over, self.is_usurper) = take_over.await?;
        Ok(())
    }

    /// A writer that has been replaced cannot help fencing its successor, but has to stop there.
    pub fn require_rightful(&self) {
        if self.is_usurper {
            let offence =
                format!("{} goes on with a hold that it took from a successor", self.epoch);
            self.caller.world.object(Violation::Fencing(offence));
        }
    }

    pub async fn last_marker(&self) -> Result<Option<Marker>> {
        self.require_rightful();
        let marker = self.request(|_, hold, _| hold.marker.clone()).await?;
        Ok(marker.filter(|_| !self.caller.world.suffers(Sabotage::LogForgetsMarkers)))
    }

    pub async fn commit(&mut self, transaction: Transaction) -> Result<Option<Refusal>> {
        let take_over = self.take_over.take().context("the log has not been taken over")?;
        let (TransactionalId { incarnation, step, writer }, epoch) = (self.id.clone(), self.epoch);
        let commit = move |kafka: &Kafka, hold: &mut Hold, caller: &Caller| {
            let (world, is_zombie) = (&caller.world, epoch < hold.newest);
            if hold.take_overs != take_over && !world.suffers(Sabotage::LogDoesNotFence) {
                caller.trace(format_args!("is fenced from {step}[{writer}]"));
                if is_zombie {
                    world.sight(Sight::FencedZombieWriter);
                }
                return Err(anyhow!("the producer is fenced"));
            }
            if transaction.messages.iter().any(|message| message.ends_with(OVERSIZED)) {
                return Ok(Some(Refusal::Size));
            }
            caller.trace(format_args!("commits to {step}[{writer}] {transaction:?}"));
            if is_zombie {
                let newest = hold.newest;
                world.object(Violation::Fencing(format!("{epoch} has committed after {newest}")));
            }
            hold.marker = Some(transaction.marker);
            kafka.committed.lock().extend(transaction.messages.into_iter().map(|message| {
                Committed { incarnation: incarnation.clone(), step: step.clone(), message }
            }));
            Ok(None)
        };
        let refusal = self.request(commit).await??;
        self.take_over = refusal.is_none().then_some(take_over);
        Ok(refusal)
    }

    async fn request<T: 'static>(
        &self,
        effect: impl FnOnce(&Kafka, &mut Hold, &Caller) -> T + Send + 'static,
    ) -> std::io::Result<T> {
        let (kafka, id) = (self.kafka.clone(), self.id.clone());
        let effect =
            move |by: &Caller, _| effect(&kafka, kafka.holds.lock().entry(id).or_default(), by);
        self.caller.request(Step::Kafka, effect).await
    }
}
