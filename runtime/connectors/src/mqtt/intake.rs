//! Receives messages into the journal, and acknowledges them once they are there.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::anyhow;
use async_trait::async_trait;
use bytes::Bytes;
use millrace_dataflow::{Fault, Identity, Intake, Journal, Result, now};
use parking_lot::Mutex;
use rumqttc::QoS;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::broker::Broker;
use super::entry::Envelope;
use super::gap::Contact;
use super::link::{Delivery, Event, Events, Offer, Receipt, Requests, Role};
use super::subscriptions::Subscriptions;

/// The bound on messages that wait for the journal. Each counts as its entry and an overhead.
const WAITING_BYTES: usize = 32 << 20;
const OVERHEAD_BYTES: usize = 256;

pub(super) struct MqttIntake {
    pub broker: Broker,
    subscriptions: Subscriptions,
    contact: Mutex<Contact>,
}

/// A message on its way to the journal.
struct Received<'a> {
    /// Absent for a copy that is only acknowledged.
    entry: Option<Bytes>,
    receipt: Receipt,
    _room: SemaphorePermit<'a>,
}

impl MqttIntake {
    pub fn new(mut broker: Broker, subscriptions: Subscriptions) -> Self {
        // A crash between the journal and the acknowledgement repeats a message at QoS 2 as well.
        if broker.qos == QoS::ExactlyOnce {
            broker.qos = QoS::AtLeastOnce;
        }
        Self { broker, subscriptions, contact: Mutex::default() }
    }

    /// Polls the connection, which also sends acknowledgements and pings, until it fails.
    async fn receive<'a>(
        &self,
        step: &str,
        client: &dyn Requests,
        connection: &mut dyn Events,
        journal: &dyn Journal,
        room: &'a Semaphore,
        waiting: UnboundedSender<Received<'a>>,
    ) -> Result<Infallible> {
        let mut subscriptions = self.subscriptions.clone();
        let mut unanswered: VecDeque<_> = self.subscriptions.iter().collect();
        let mut is_accepted = false;
        loop {
            let event = connection.next().await;
            let event =
                event.map_err(|trouble| self.broker.connection_fault(&trouble, is_accepted))?;
            let time = now();
            match event {
                Event::Connected(offer) => {
                    is_accepted = true;
                    self.contact.lock().begin(offer.has_session);
                    subscriptions.begin(offer.has_session);
                    self.subscribe(client, &offer)?;
                }
                Event::Subscribed(granted) => {
                    subscriptions.note_answer();
                    if let Some((filter, _)) = unanswered.pop_front() {
                        self.check_granted(filter, granted)?;
                    }
                    if unanswered.is_empty() {
                        self.announce_connection(step, journal).await?;
                    }
                }
                Event::Received(copy, receipt) => {
                    let seal =
                        |taken: &Delivery| Envelope::seal(&taken.topic, time, &taken.payload);
                    let entry = subscriptions.admit(copy).map(seal).transpose()?;
                    let size = entry.as_ref().map_or(0, Bytes::len) + OVERHEAD_BYTES;
                    let _room = room.acquire_many(size as u32).await?;
                    (waiting.send(Received { entry, receipt, _room }))
                        .map_err(|_| anyhow!("the journal has stopped"))?;
                }
                _ => {}
            }
            if unanswered.is_empty() {
                self.contact.lock().hear(time);
            }
        }
    }

    /// Subscribes even in a session that is present, since the job's filters may have changed.
    fn subscribe(&self, client: &dyn Requests, offer: &Offer) -> Result<()> {
        self.subscriptions.iter().try_for_each(|(filter, id)| {
            client.subscribe(filter, self.broker.qos, offer.has_subscription_ids.then_some(id))
        })
    }

    /// Reports the gap, if there was one, and records that there is a session to lose.
    async fn announce_connection(&self, step: &str, journal: &dyn Journal) -> Result<()> {
        let time = now();
        if let Some(gap) = self.contact.lock().close_gap(time) {
            journal.notice(format!(
                "step `{step}`: {} has lost the job's session, and with it any messages {gap}; \
                 turn on its persistence",
                self.broker
            ));
        }
        journal.append(vec![Envelope::of_connection(time)?]).await?;
        journal.connected();
        Ok(())
    }

    fn check_granted(&self, filter: &str, granted: Result<QoS, String>) -> Result<()> {
        let broker = &self.broker;
        match granted {
            Ok(granted) if granted >= broker.qos => Ok(()),
            Ok(_) => Err(Fault::fatal(anyhow!(
                "{broker} grants only QoS 0 for `{filter}`; set `qos: 0` if messages may be lost"
            ))),
            Err(reason) => {
                Err(broker
                    .fault(format_args!("the subscription to `{filter}` was refused ({reason})")))
            }
        }
    }
}

#[async_trait]
impl Intake for MqttIntake {
    fn fingerprint(&self) -> u64 {
        let settings = (&self.broker, &self.subscriptions);
        BuildHasherDefault::<DefaultHasher>::default().hash_one(settings)
    }

    async fn run(&self, job: &Identity, step: &str, journal: &dyn Journal) -> Result<Infallible> {
        if let Some(entry) = journal.last().await? {
            self.contact.lock().hear(Envelope::open(&entry)?.0.arrival);
        }
        let client_id = format!("millrace-{}-in-{step}", job.incarnation);
        let (client, mut connection) = self.broker.open(client_id, Role::Subscriber)?;
        let room = Semaphore::new(WAITING_BYTES);
        let (sender, waiting) = mpsc::unbounded_channel();
        // What has arrived is stored even if the connection fails, as the broker may have died.
        let receive = self.receive(step, &*client, &mut *connection, journal, &room, sender);
        let (ending, ()) =
            tokio::try_join!(async { Ok(receive.await) }, store(&*client, journal, waiting))?;
        ending
    }
}

/// Appends as one group all that has arrived during the last append, then acknowledges it in order.
async fn store(
    client: &dyn Requests,
    journal: &dyn Journal,
    mut waiting: UnboundedReceiver<Received<'_>>,
) -> Result<()> {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, usize::MAX).await > 0 {
        let entries: Vec<_> = group.iter_mut().filter_map(|message| message.entry.take()).collect();
        if !entries.is_empty() {
            journal.append(entries).await?;
        }
        for message in group.drain(..) {
            client.acknowledge(message.receipt)?;
        }
    }
    Ok(())
}
