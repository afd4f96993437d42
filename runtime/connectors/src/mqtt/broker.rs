//! The settings that source and sink share.

use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::anyhow;
use millrace_dataflow::{Fault, Guarantee};
use percent_encoding::percent_decode_str;
use rumqttc::NetworkOptions;
use rumqttc::v5::mqttbytes::{self, QoS};
use rumqttc::v5::{ConnectionError, MqttOptions};
use url::Url;

use super::TIMEOUT;
use crate::SettingError;

const DEFAULT_PORT: u16 = 1883;
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The checked way to a broker. It is shown without its credentials.
#[derive(Clone, Hash)]
pub(super) struct Broker {
    host: String,
    port: u16,
    credentials: Option<(String, String)>,
}

impl Broker {
    pub fn parse(url: &str) -> Result<Self, SettingError> {
        let wrong = |problem: &dyn Display| {
            let form = "`mqtt://host:port` or `mqtt://user:password@host:port`";
            SettingError::new("url", format!("{problem}; write {form}"))
        };
        let url = Url::parse(url).map_err(|error| wrong(&error))?;
        match url.scheme() {
            "mqtt" => {}
            "mqtts" | "ssl" | "ws" | "wss" => return Err(wrong(&"only plain TCP is supported")),
            _ => return Err(wrong(&"the scheme is not `mqtt`")),
        }
        if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(wrong(&"nothing may follow the port, and a password is percent-encoded"));
        }
        let host = url.host_str().ok_or_else(|| wrong(&"there is no host"))?.to_owned();
        let decode = |text| match percent_decode_str(text).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(wrong(&"the user and password must be UTF-8")),
        };
        let credentials = match (url.username(), url.password()) {
            ("", None) => None,
            (user, password) => Some((decode(user)?, decode(password.unwrap_or_default())?)),
        };
        Ok(Self { host, port: url.port().unwrap_or(DEFAULT_PORT), credentials })
    }

    pub fn options(&self, client_id: String) -> MqttOptions {
        let mut network = NetworkOptions::new();
        network.set_tcp_nodelay(true);
        let mut options = MqttOptions::new(client_id, &self.host, self.port);
        options
            .set_network_options(network)
            .set_keep_alive(KEEP_ALIVE)
            .set_connection_timeout(TIMEOUT.as_secs());
        if let Some((user, password)) = &self.credentials {
            options.set_credentials(user, password);
        }
        options
    }

    /// A transient fault that names the broker.
    pub fn fault(&self, problem: impl Display) -> Fault {
        anyhow!("{self}: {problem}").into()
    }

    pub fn connection_fault(&self, error: &ConnectionError) -> Fault {
        match error {
            ConnectionError::Io(cause) => self.fault(format_args!("cannot connect: {cause}")),
            ConnectionError::Timeout(_) => self.fault("cannot connect: no answer"),
            ConnectionError::ConnectionRefused(code) => self.fault(format_args!(
                "the connection was refused ({code:?}); \
                 check the user and password in `url`, and that the broker speaks MQTT 5"
            )),
            ConnectionError::MqttState(cause) => {
                self.fault(format_args!("the connection was lost: {cause}"))
            }
            other => self.fault(other),
        }
    }
}

impl Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the MQTT broker at {}:{}", self.host, self.port)
    }
}

pub(super) fn parse_qos(qos: i64) -> Result<QoS, SettingError> {
    (u8::try_from(qos).ok().and_then(mqttbytes::qos))
        .ok_or_else(|| SettingError::new("qos", format!("{qos} is not 0, 1 or 2")))
}

/// QoS 2 removes repeats within a session, but not those that follow a crash of the job.
pub(super) fn guarantee(qos: QoS) -> Guarantee {
    match qos {
        QoS::AtMostOnce => Guarantee::AtMostOnce,
        QoS::AtLeastOnce | QoS::ExactlyOnce => Guarantee::AtLeastOnce,
    }
}
