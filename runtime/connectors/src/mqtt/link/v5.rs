//! MQTT 5.

use async_trait::async_trait;
use millrace_dataflow::Result;
use rumqttc::QoS;
use rumqttc::v5::mqttbytes::QoS as QoS5;
use rumqttc::v5::mqttbytes::v5::{ConnAck, ConnectReturnCode, Filter, Packet, PubAckReason};
use rumqttc::v5::mqttbytes::v5::{PubRecReason, Publish, RetainForwardRule};
use rumqttc::v5::mqttbytes::v5::{SubscribeProperties, SubscribeReasonCode};
use rumqttc::v5::{self, AsyncClient, ConnectionError, EventLoop, MqttOptions};

use super::{Delivery, Dial, Event, Events, Link, Offer, Receipt, Requests, Role, Trouble};
use super::{KEEP_ALIVE, WINDOW, network_options};
use crate::mqtt::{MAX_PACKET_BYTES, TIMEOUT};

/// For how long the broker keeps messages for a job that is down.
const SESSION_SECONDS: u32 = 7 * 24 * 60 * 60;
/// How many messages may await their acknowledgement, and so share one sync of the journal.
const RECEIVE_MAXIMUM: u16 = 16_384;

pub(super) fn open(dial: Dial<'_>) -> Link {
    let capacity = dial.capacity();
    let mut options = MqttOptions::new(dial.client_id, dial.host, dial.port);
    options
        .set_transport(dial.transport)
        .set_network_options(network_options())
        .set_keep_alive(KEEP_ALIVE)
        .set_connection_timeout(TIMEOUT.as_secs());
    match dial.role {
        Role::Publisher => options.set_outgoing_inflight_upper_limit(WINDOW),
        Role::Subscriber => options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(SESSION_SECONDS))
            .set_receive_maximum(Some(RECEIVE_MAXIMUM))
            // A broker would drop whatever is over a lower limit without a word.
            .set_max_packet_size(Some(MAX_PACKET_BYTES))
            .set_manual_acks(true),
    };
    if let Some((username, password)) = dial.login {
        options.set_credentials(username, password);
    }
    let (client, events) = AsyncClient::new(options, capacity);
    (Box::new(client), Box::new(events))
}

impl Requests for AsyncClient {
    fn subscribe(&self, filter: &str, qos: QoS, id: Option<usize>) -> Result<()> {
        let retain_forward_rule = RetainForwardRule::OnNewSubscribe;
        let filter = Filter { retain_forward_rule, ..Filter::new(filter, qos_out(qos)) };
        let properties = SubscribeProperties { id, user_properties: Vec::new() };
        Ok(self.try_subscribe_many_with_properties([filter], properties)?)
    }

    fn acknowledge(&self, Receipt { qos, packet_id }: Receipt) -> Result<()> {
        Ok(self.try_ack(&Publish { qos: qos_out(qos), pkid: packet_id, ..Publish::default() })?)
    }

    fn publish(&self, topic: &str, qos: QoS, retain: bool, payload: &[u8]) -> Result<()> {
        Ok(self.try_publish(topic, qos_out(qos), retain, payload.to_vec())?)
    }

    fn disconnect(&self) -> Result<()> {
        Ok(self.try_disconnect()?)
    }
}

#[async_trait]
impl Events for EventLoop {
    async fn next(&mut self) -> Result<Event, Trouble> {
        Ok(match self.poll().await.map_err(trouble)? {
            v5::Event::Incoming(packet) => event(packet),
            v5::Event::Outgoing(packet) => Event::of_outgoing(&packet),
        })
    }
}

/// What an acknowledgement says. At QoS 1 and 2 it gives the same reasons, as different types.
macro_rules! answer {
    ($reason:expr, $Reason:ident) => {
        match $reason {
            $Reason::Success | $Reason::NoMatchingSubscribers => Event::Taken,
            reason => Event::Refused {
                reason: format!("{reason:?}"),
                is_lasting: matches!(
                    reason,
                    $Reason::NotAuthorized
                        | $Reason::TopicNameInvalid
                        | $Reason::PayloadFormatInvalid
                ),
            },
        }
    };
}

fn event(packet: Packet) -> Event {
    match packet {
        Packet::ConnAck(answer) => Event::Connected(offer(&answer)),
        Packet::SubAck(answer) => Event::Subscribed(match &answer.return_codes[..] {
            [SubscribeReasonCode::Success(qos)] => Ok(qos_in(*qos)),
            reasons => Err(reasons.iter().map(|reason| format!("{reason:?}")).collect()),
        }),
        Packet::Publish(Publish { topic, payload, properties, qos, pkid, retain, dup }) => {
            let topic = String::from_utf8_lossy(&topic).into_owned();
            let ids = properties.map(|it| it.subscription_identifiers).unwrap_or_default();
            let delivery = Delivery { topic, payload, ids, is_retained: retain, is_resent: dup };
            Event::Received(delivery, Receipt { qos: qos_in(qos), packet_id: pkid })
        }
        Packet::PubAck(answer) => answer!(answer.reason, PubAckReason),
        Packet::PubRec(answer) => answer!(answer.reason, PubRecReason),
        Packet::PubComp(_) => Event::Completed,
        _ => Event::Other,
    }
}

fn offer(answer: &ConnAck) -> Offer {
    let stated = answer.properties.as_ref();
    Offer {
        has_session: answer.session_present,
        has_subscription_ids: stated.and_then(|it| it.subscription_identifiers_available)
            != Some(0),
        max_packet_bytes: stated.and_then(|it| it.max_packet_size),
        max_in_flight: stated.and_then(|it| it.receive_max),
    }
}

fn trouble(error: ConnectionError) -> Trouble {
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    match error {
        ConnectionError::Io(cause) => Trouble::Unreachable(cause),
        ConnectionError::Timeout(_) => Trouble::Silent,
        ConnectionError::Tls(cause) => Trouble::Tls(cause),
        ConnectionError::ConnectionRefused(code) => Trouble::Refused {
            reason: format!("{code:?}"),
            is_login: matches!(code, BadUserNamePassword | NotAuthorized),
        },
        ConnectionError::MqttState(cause) => Trouble::Broken(cause.to_string()),
        other => Trouble::Broken(other.to_string()),
    }
}

fn qos_out(qos: QoS) -> QoS5 {
    match qos {
        QoS::AtMostOnce => QoS5::AtMostOnce,
        QoS::AtLeastOnce => QoS5::AtLeastOnce,
        QoS::ExactlyOnce => QoS5::ExactlyOnce,
    }
}

fn qos_in(qos: QoS5) -> QoS {
    match qos {
        QoS5::AtMostOnce => QoS::AtMostOnce,
        QoS5::AtLeastOnce => QoS::AtLeastOnce,
        QoS5::ExactlyOnce => QoS::ExactlyOnce,
    }
}
