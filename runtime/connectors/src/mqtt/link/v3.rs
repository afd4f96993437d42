//! MQTT 3.1.1.

use async_trait::async_trait;
use millrace_dataflow::Result;
use rumqttc::{AsyncClient, ConnectReturnCode, ConnectionError, EventLoop, MqttOptions, Packet};
use rumqttc::{Publish, QoS, SubscribeReasonCode};

use super::{Delivery, Dial, Event, Events, Link, Offer, Receipt, Requests, Role, Trouble};
use super::{KEEP_ALIVE, WINDOW, network_options};
use crate::mqtt::MAX_PACKET_BYTES;

pub(super) fn open(dial: Dial<'_>) -> Link {
    let (capacity, subscribes) = (dial.capacity(), dial.role == Role::Subscriber);
    let mut options = MqttOptions::new(dial.client_id, dial.host, dial.port);
    options
        .set_transport(dial.transport)
        .set_keep_alive(KEEP_ALIVE)
        .set_max_packet_size(MAX_PACKET_BYTES as usize, MAX_PACKET_BYTES as usize)
        .set_inflight(WINDOW)
        .set_clean_session(!subscribes)
        .set_manual_acks(subscribes);
    if let Some((username, password)) = dial.login {
        options.set_credentials(username, password);
    }
    let (client, mut events) = AsyncClient::new(options, capacity);
    events.set_network_options(network_options());
    (Box::new(client), Box::new(events))
}

impl Requests for AsyncClient {
    fn subscribe(&self, filter: &str, qos: QoS, _: Option<usize>) -> Result<()> {
        Ok(self.try_subscribe(filter, qos)?)
    }

    fn acknowledge(&self, Receipt { qos, packet_id }: Receipt) -> Result<()> {
        Ok(self.try_ack(&Publish { pkid: packet_id, ..Publish::new("", qos, []) })?)
    }

    fn publish(&self, topic: &str, qos: QoS, retain: bool, payload: &[u8]) -> Result<()> {
        Ok(self.try_publish(topic, qos, retain, payload)?)
    }

    fn disconnect(&self) -> Result<()> {
        Ok(self.try_disconnect()?)
    }
}

#[async_trait]
impl Events for EventLoop {
    async fn next(&mut self) -> Result<Event, Trouble> {
        Ok(match self.poll().await.map_err(trouble)? {
            rumqttc::Event::Incoming(packet) => event(packet),
            rumqttc::Event::Outgoing(packet) => Event::of_outgoing(&packet),
        })
    }
}

fn event(packet: Packet) -> Event {
    match packet {
        Packet::ConnAck(answer) => {
            // The broker cannot state its limit, and Mosquitto acknowledges and drops what is over it.
            let (has_session, max_in_flight) = (answer.session_present, Some(1));
            Event::Connected(Offer { has_session, max_in_flight, ..Offer::default() })
        }
        Packet::SubAck(answer) => Event::Subscribed(match answer.return_codes[..] {
            [SubscribeReasonCode::Success(qos)] => Ok(qos),
            _ => Err("Failure".to_owned()),
        }),
        Packet::Publish(Publish { topic, payload, qos, pkid, retain, dup }) => Event::Received(
            Delivery { topic, payload, ids: Vec::new(), is_retained: retain, is_resent: dup },
            Receipt { qos, packet_id: pkid },
        ),
        Packet::PubAck(_) | Packet::PubRec(_) => Event::Taken,
        Packet::PubComp(_) => Event::Completed,
        _ => Event::Other,
    }
}

fn trouble(error: ConnectionError) -> Trouble {
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    match error {
        ConnectionError::Io(cause) => Trouble::Unreachable(cause),
        ConnectionError::NetworkTimeout | ConnectionError::FlushTimeout => Trouble::Silent,
        ConnectionError::Tls(cause) => Trouble::Tls(cause),
        ConnectionError::ConnectionRefused(code) => Trouble::Refused {
            reason: format!("{code:?}"),
            is_login: matches!(code, BadUserNamePassword | NotAuthorized),
        },
        ConnectionError::MqttState(cause) => Trouble::Broken(cause.to_string()),
        other => Trouble::Broken(other.to_string()),
    }
}
