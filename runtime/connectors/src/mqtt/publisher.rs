//! One connection that publishes, and waits for the broker to acknowledge.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use millrace_dataflow::{Rejection, Result};
use rumqttc::Outgoing;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason, PubRecReason};
use rumqttc::v5::{Client, Connection, ConnectionError, Event};

use super::TIMEOUT;
use super::broker::Broker;
use crate::outbox::Message;

/// How many messages may await their acknowledgement, unless the broker allows fewer.
const WINDOW: u16 = 1024;

/// What the connection's thread has to tell.
enum Report {
    Connected {
        max_packet_bytes: Option<u32>,
    },
    Delivered,
    /// The broker's reason, and whether it lies in the message and so would be given again.
    Refused(String, bool),
    Lost(ConnectionError),
}

pub(super) struct Publisher {
    broker: Broker,
    qos: QoS,
    client: Client,
    reports: Receiver<Report>,
    /// The broker's limit, if it has one.
    pub max_packet_bytes: Option<u32>,
}

impl Publisher {
    /// Connects, which ends any other connection with this id.
    pub fn connect(broker: &Broker, client_id: String, qos: QoS) -> Result<Self> {
        let mut options = broker.options(client_id);
        options.set_outgoing_inflight_upper_limit(WINDOW);
        let (client, connection) = Client::new(options, WINDOW.into());
        let (sender, reports) = mpsc::channel();
        let thread = thread::Builder::new().name("mqtt-publisher".to_owned());
        thread.spawn(move || drive(connection, qos, &sender))?;

        let broker = broker.clone();
        let mut publisher = Self { broker, qos, client, reports, max_packet_bytes: None };
        if let Report::Connected { max_packet_bytes } = publisher.next_report()? {
            publisher.max_packet_bytes = max_packet_bytes;
        }
        Ok(publisher)
    }

    /// Between two calls of `publish`, the only news can be that the connection is lost.
    pub fn is_connected(&self) -> bool {
        matches!(self.reports.try_recv(), Err(TryRecvError::Empty))
    }

    /// Returns once the broker has acknowledged every message, or at QoS 0 once all are sent.
    ///
    /// With `refused`, a message that the broker will never take goes there instead of failing all.
    pub fn publish(
        &self,
        messages: &[Message<'_>],
        retain: bool,
        mut refused: Option<&mut Vec<Rejection>>,
    ) -> Result<()> {
        let mut unsent = messages.iter();
        let mut send = |count| {
            for Message { topic, value, .. } in unsent.by_ref().take(count) {
                // The queue holds a window, so this fails only if the connection has ended, and
                // then a report says why.
                let _ = self.client.try_publish(*topic, self.qos, retain, value.to_vec());
            }
        };
        send(WINDOW.into());
        // A broker acknowledges in the order of sending.
        for Message { topic, value, .. } in messages {
            if let Report::Refused(reason, is_lasting) = self.next_report()? {
                let problem = format!("a message for `{topic}` was refused ({reason})");
                match refused.as_mut().filter(|_| is_lasting) {
                    Some(refused) => refused.push(Rejection::of_message(value, problem)),
                    None => return Err(self.broker.fault(problem)),
                }
            }
            send(1);
        }
        Ok(())
    }

    fn next_report(&self) -> Result<Report> {
        match self.reports.recv_timeout(TIMEOUT) {
            Ok(Report::Lost(error)) => Err(self.broker.connection_fault(&error)),
            Ok(report) => Ok(report),
            Err(_) => Err(self.broker.fault(format_args!("no answer within {TIMEOUT:?}"))),
        }
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        // Failing this, the thread ends at its next report.
        let _ = self.client.try_disconnect();
    }
}

/// Keeps the connection alive, between releases too, until it fails or nobody listens.
fn drive(mut connection: Connection, qos: QoS, reports: &Sender<Report>) {
    for event in connection.iter() {
        let report = match event {
            Ok(Event::Outgoing(Outgoing::Disconnect)) => return,
            Ok(Event::Outgoing(Outgoing::Publish(_))) if qos == QoS::AtMostOnce => {
                Report::Delivered
            }
            Ok(Event::Outgoing(_)) => continue,
            Ok(Event::Incoming(packet)) => match report_of(packet) {
                Some(report) => report,
                None => continue,
            },
            Err(error) => Report::Lost(error),
        };
        let is_last = matches!(report, Report::Lost(_) | Report::Refused(_, false));
        if reports.send(report).is_err() || is_last {
            return;
        }
    }
}

fn report_of(packet: Packet) -> Option<Report> {
    Some(match packet {
        Packet::ConnAck(answer) => Report::Connected {
            max_packet_bytes: answer.properties.and_then(|offer| offer.max_packet_size),
        },
        Packet::PubAck(answer) => match answer.reason {
            PubAckReason::Success | PubAckReason::NoMatchingSubscribers => Report::Delivered,
            reason @ (PubAckReason::NotAuthorized
            | PubAckReason::TopicNameInvalid
            | PubAckReason::PayloadFormatInvalid) => Report::Refused(format!("{reason:?}"), true),
            reason => Report::Refused(format!("{reason:?}"), false),
        },
        Packet::PubRec(answer) => match answer.reason {
            PubRecReason::Success | PubRecReason::NoMatchingSubscribers => return None,
            // The client never frees this message's place in its window, so it cannot go on.
            reason => Report::Refused(format!("{reason:?}"), false),
        },
        Packet::PubComp(_) => Report::Delivered,
        _ => return None,
    })
}
