//! Receives messages into the journal, and acknowledges them once they are there.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::anyhow;
use async_trait::async_trait;
use bytes::Bytes;
use millrace_dataflow::{Fault, Identity, Intake, Journal, Result, now};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{ConnAck, Filter, Packet, Publish, RetainForwardRule, SubAck};
use rumqttc::v5::mqttbytes::v5::{SubscribeProperties, SubscribeReasonCode};
use rumqttc::v5::{AsyncClient, Event, EventLoop, MqttOptions};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::MAX_PACKET_BYTES;
use super::broker::Broker;
use super::entry::Envelope;
use super::subscriptions::{Delivery, Subscriptions};

/// For how long the broker keeps messages for a job that is down.
const SESSION_SECONDS: u32 = 7 * 24 * 60 * 60;
/// How many messages may await their acknowledgement, and so share one sync of the journal.
const RECEIVE_MAXIMUM: u16 = 16_384;
/// Room for an acknowledgement of every packet id and for all subscriptions, so none has to wait.
const REQUESTS: usize = 1 << 17;
/// The bound on messages that wait for the journal. Each counts as its entry and an overhead.
const WAITING_BYTES: usize = 32 << 20;
const OVERHEAD_BYTES: usize = 256;

pub(super) struct MqttIntake {
    broker: Broker,
    subscriptions: Subscriptions,
    qos: QoS,
    has_had_session: AtomicBool,
}

/// A message on its way to the journal.
struct Received<'a> {
    /// Absent for a copy that is only acknowledged.
    entry: Option<Bytes>,
    /// The packet without its content.
    receipt: Publish,
    _room: SemaphorePermit<'a>,
}

impl MqttIntake {
    pub fn new(broker: Broker, subscriptions: Subscriptions, qos: QoS) -> Self {
        // A crash between the journal and the acknowledgement repeats a message at QoS 2 as well.
        let qos = if qos == QoS::ExactlyOnce { QoS::AtLeastOnce } else { qos };
        Self { broker, subscriptions, qos, has_had_session: AtomicBool::new(false) }
    }

    fn options(&self, job: &Identity, step: &str) -> MqttOptions {
        let mut options = self.broker.options(format!("millrace-{}-in-{step}", job.incarnation));
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(SESSION_SECONDS))
            .set_receive_maximum(Some(RECEIVE_MAXIMUM))
            // A broker would drop whatever is over a lower limit without a word.
            .set_max_packet_size(Some(MAX_PACKET_BYTES))
            .set_manual_acks(true);
        options
    }

    /// Polls the connection, which also sends acknowledgements and pings, until it fails.
    async fn receive<'a>(
        &self,
        client: &AsyncClient,
        connection: &mut EventLoop,
        journal: &dyn Journal,
        room: &'a Semaphore,
        waiting: UnboundedSender<Received<'a>>,
    ) -> Result<Infallible> {
        let mut subscriptions = self.subscriptions.clone();
        let mut unanswered: VecDeque<_> = self.subscriptions.iter().collect();
        loop {
            match connection.poll().await.map_err(|error| self.broker.connection_fault(&error))? {
                Event::Incoming(Packet::ConnAck(answer)) => self.subscribe(client, &answer)?,
                Event::Incoming(Packet::SubAck(answer)) => {
                    if let Some((filter, _)) = unanswered.pop_front() {
                        self.check_granted(filter, &answer)?;
                    }
                    if unanswered.is_empty() {
                        journal.connected();
                    }
                }
                Event::Incoming(Packet::Publish(message)) => {
                    let Publish { topic, payload, properties, qos, pkid, retain, .. } = message;
                    let copy = Delivery {
                        topic: String::from_utf8_lossy(&topic).into_owned(),
                        payload,
                        ids: properties.map(|p| p.subscription_identifiers).unwrap_or_default(),
                        is_retained: retain,
                    };
                    let seal =
                        |taken: &Delivery| Envelope::seal(&taken.topic, now(), &taken.payload);
                    let entry = subscriptions.admit(copy).map(seal).transpose()?;
                    let size = entry.as_ref().map_or(0, Bytes::len) + OVERHEAD_BYTES;
                    let _room = room.acquire_many(size as u32).await?;
                    let receipt = Publish { qos, pkid, ..Publish::default() };
                    (waiting.send(Received { entry, receipt, _room }))
                        .map_err(|_| anyhow!("the journal has stopped"))?;
                }
                _ => {}
            }
        }
    }

    /// Subscribes even in a session that is present, since the job's filters may have changed.
    fn subscribe(&self, client: &AsyncClient, answer: &ConnAck) -> Result<()> {
        if self.has_had_session.swap(true, Ordering::Relaxed) && !answer.session_present {
            tracing::warn!(
                "{} has lost the job's session, and with it any messages that were waiting; \
                 turn on its persistence",
                self.broker
            );
        }
        let offer = answer.properties.as_ref();
        let has_ids = offer.and_then(|offer| offer.subscription_identifiers_available) != Some(0);
        for (path, id) in self.subscriptions.iter() {
            let retain_forward_rule = RetainForwardRule::OnNewSubscribe;
            let filter = Filter { retain_forward_rule, ..Filter::new(path, self.qos) };
            let id = has_ids.then_some(id);
            let properties = SubscribeProperties { id, user_properties: Vec::new() };
            client.try_subscribe_many_with_properties([filter], properties)?;
        }
        Ok(())
    }

    fn check_granted(&self, filter: &str, answer: &SubAck) -> Result<()> {
        answer.return_codes.iter().try_for_each(|code| match code {
            SubscribeReasonCode::Success(granted) if *granted >= self.qos => Ok(()),
            SubscribeReasonCode::Success(_) => Err(Fault::fatal(anyhow!(
                "{} grants only QoS 0 for `{filter}`; set `qos: 0` if messages may be lost",
                self.broker
            ))),
            reason => Err(self
                .broker
                .fault(format_args!("the subscription to `{filter}` was refused ({reason:?})"))),
        })
    }
}

#[async_trait]
impl Intake for MqttIntake {
    fn fingerprint(&self) -> u64 {
        let settings = (&self.broker, &self.subscriptions, self.qos as u8);
        BuildHasherDefault::<DefaultHasher>::default().hash_one(settings)
    }

    async fn run(&self, job: &Identity, step: &str, journal: &dyn Journal) -> Result<Infallible> {
        let (client, mut connection) = AsyncClient::new(self.options(job, step), REQUESTS);
        let room = Semaphore::new(WAITING_BYTES);
        let (sender, waiting) = mpsc::unbounded_channel();
        // What has arrived is stored even if the connection fails, as the broker may have died.
        let receive = self.receive(&client, &mut connection, journal, &room, sender);
        let (ending, ()) =
            tokio::try_join!(async { Ok(receive.await) }, store(&client, journal, waiting))?;
        ending
    }
}

/// Appends as one group all that has arrived during the last append, then acknowledges it in order.
async fn store(
    client: &AsyncClient,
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
            client.try_ack(&message.receipt)?;
        }
    }
    Ok(())
}
