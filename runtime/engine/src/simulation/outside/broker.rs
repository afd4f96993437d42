//! A broker like MQTT's: it repeats a message until that is acknowledged, and never after.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use millrace_dataflow::{Identity, Intake, Journal, Result};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::Caller;

/// Each incarnation has a session of its own, and is sent the numbers below `messages`.
pub struct Broker {
    messages: usize,
    acknowledged: Mutex<BTreeMap<String, usize>>,
}

/// The intake of one coordinator. The broker does not disconnect one that has been replaced.
pub struct Subscriber {
    pub broker: Arc<Broker>,
    pub caller: Caller,
}

impl Broker {
    pub fn new(messages: usize) -> Self {
        Self { messages, acknowledged: Mutex::default() }
    }

    /// Takes note that all before `end` are acknowledged, and gives the first that is not.
    fn acknowledge(&self, job: &Identity, end: usize) -> usize {
        let mut sessions = self.acknowledged.lock();
        let next = sessions.entry(job.incarnation.clone()).or_default();
        *next = end.max(*next);
        *next
    }
}

impl Subscriber {
    async fn receive(&self, job: &Identity, journal: &dyn Journal) -> Result<Infallible> {
        let Self { broker, caller } = self;
        journal.connected();
        loop {
            sleep(caller.world.millis(1..=250)).await;
            let first = broker.acknowledge(job, 0);
            let end = broker.messages.min(first + caller.world.roll(1..=3));
            if first == end {
                return pending().await;
            }
            journal.append((first..end).map(|n| Bytes::from(n.to_string())).collect()).await?;
            caller.trace(format_args!("acknowledges {:?}", first..end));
            broker.acknowledge(job, end);
        }
    }
}

#[async_trait]
impl Intake for Subscriber {
    fn fingerprint(&self) -> u64 {
        0
    }

    async fn run(&self, job: &Identity, _: &str, journal: &dyn Journal) -> Result<Infallible> {
        let outcome = self.caller.process.run(self.receive(job, journal)).await;
        outcome.unwrap_or_else(|| Err(anyhow::anyhow!("the process has died").into()))
    }
}
