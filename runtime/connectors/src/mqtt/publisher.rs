//! One connection that publishes, and waits for the broker to acknowledge.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread;

use millrace_dataflow::{Fault, Rejection, Result};
use rumqttc::QoS;

use super::TIMEOUT;
use super::broker::Broker;
use super::link::{Event, Events, Offer, Requests, Role, Trouble, WINDOW};
use crate::message::Message;
use crate::stall::{NOTABLE_SILENCE, Stall};

/// How far a connection came with some messages.
pub(super) struct Published {
    /// How many of the first the broker has finished with.
    pub count: usize,
    /// Why the connection ended, if it did.
    pub loss: Option<Fault>,
}

pub(super) struct Publisher {
    broker: Broker,
    requests: Box<dyn Requests>,
    events: Receiver<Result<Event, Trouble>>,
    /// Absent until the broker has accepted the connection.
    offer: Option<Offer>,
    /// Whether the connection has ended, or a message was refused at QoS 2. The client never frees
    /// such a message's place in the window.
    is_spent: bool,
}

impl Publisher {
    /// Connects, which ends any other connection with this id.
    pub fn connect(broker: &Broker, client_id: String) -> Result<Self> {
        let (requests, connection) = broker.open(client_id, Role::Publisher)?;
        let (sender, events) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let thread = thread::Builder::new().name("mqtt-publisher".to_owned());
        thread.spawn(move || runtime.block_on(drive(connection, sender)))?;

        let broker = broker.clone();
        let mut publisher = Self { broker, requests, events, offer: None, is_spent: false };
        let event = publisher.events.recv_timeout(TIMEOUT).unwrap_or(Err(Trouble::Silent));
        if let Event::Connected(offer) = event.map_err(|trouble| publisher.fault(&trouble))? {
            publisher.offer = Some(offer);
        }
        Ok(publisher)
    }

    /// Fails unless the broker lets a client in. It disturbs no other connection.
    pub fn probe(broker: &Broker) -> Result<()> {
        Self::connect(broker, format!("millrace-probe-{:016x}", fastrand::u64(..))).map(drop)
    }

    /// The broker's limit, if it has stated one.
    pub fn max_packet_bytes(&self) -> Option<u32> {
        self.offer.as_ref()?.max_packet_bytes
    }

    /// Between two calls of `publish`, the only news can be that the connection is lost.
    pub fn is_usable(&self) -> bool {
        !self.is_spent && matches!(self.events.try_recv(), Err(TryRecvError::Empty))
    }

    /// Publishes messages until the broker has finished with all, or the connection is of no use.
    ///
    /// With `refused`, a message that the broker will never take goes there instead of failing all.
    pub fn publish(
        &mut self,
        messages: &[Message<'_>],
        retain: bool,
        mut refused: Option<&mut Vec<Rejection>>,
        stall: &mut Stall<'_>,
    ) -> Result<Published> {
        let (qos, window) = (self.broker.qos, self.window());
        let (mut sent, mut answered, mut finished) = (0, 0, 0);
        loop {
            while !self.is_spent && sent < messages.len().min(finished + window) {
                // The queue holds a window, so this fails only if the connection has ended, and
                // then an event says why.
                let Message { topic, value, .. } = messages[sent];
                let _ = self.requests.publish(topic, qos, retain, value);
                sent += 1;
            }
            if finished == sent {
                return Ok(Published { count: sent, loss: None });
            }
            let event = match self.next_event(stall)? {
                Ok(event) => event,
                Err(trouble) => {
                    self.is_spent = true;
                    return Ok(Published { count: finished, loss: Some(self.fault(&trouble)) });
                }
            };
            match event {
                Event::Taken if qos == QoS::ExactlyOnce => answered += 1,
                Event::Taken => (answered, finished) = (answered + 1, finished + 1),
                Event::Completed => finished += 1,
                Event::Refused { reason, is_lasting } => {
                    // A broker answers in the order of sending.
                    let Message { topic, value, .. } = messages[answered];
                    let problem = format!("a message for `{topic}` was refused ({reason})");
                    match refused.as_mut().filter(|_| is_lasting) {
                        Some(refused) => refused.push(Rejection::of_message(value, problem)),
                        None => return Err(self.broker.fault(problem)),
                    }
                    (answered, finished) = (answered + 1, finished + 1);
                    self.is_spent = qos == QoS::ExactlyOnce;
                }
                _ => {}
            }
        }
    }

    /// At QoS 2 nothing may wait in the client's queue, where refusals would leave it for ever.
    fn window(&self) -> usize {
        let allowed = self.offer.as_ref().and_then(|offer| offer.max_in_flight);
        let allowed = allowed.filter(|_| self.broker.qos == QoS::ExactlyOnce);
        allowed.unwrap_or(WINDOW).clamp(1, WINDOW).into()
    }

    /// Waits for as long as the connection lasts, since a new one would repeat messages.
    fn next_event(&self, stall: &mut Stall<'_>) -> Result<Result<Event, Trouble>> {
        loop {
            match self.events.recv_timeout(NOTABLE_SILENCE) {
                Ok(event) => return Ok(event),
                Err(RecvTimeoutError::Disconnected) => return Ok(Err(Trouble::Silent)),
                Err(RecvTimeoutError::Timeout) => stall.endure(&self.fault(&Trouble::Silent))?,
            }
        }
    }

    fn fault(&self, trouble: &Trouble) -> Fault {
        self.broker.connection_fault(trouble, self.offer.is_some())
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        // Failing this, the thread ends at its next event.
        let _ = self.requests.disconnect();
    }
}

/// Keeps the connection alive, between releases too, until it ends or nobody listens.
async fn drive(mut connection: Box<dyn Events>, events: Sender<Result<Event, Trouble>>) {
    loop {
        let event = connection.next().await;
        let is_last = matches!(event, Err(_) | Ok(Event::Disconnected));
        let is_heard = matches!(event, Ok(Event::Other)) || events.send(event).is_ok();
        if is_last || !is_heard {
            return;
        }
    }
}
