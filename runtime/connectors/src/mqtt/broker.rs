//! The settings that source and sink share.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use anyhow::anyhow;
use millrace_dataflow::{Fault, Guarantee, Result};
use millrace_formats::{Credentials, Secret, tls_config};
use percent_encoding::percent_decode_str;
use rumqttc::{QoS, Transport};
use url::Url;

use super::link::{Dial, Link, Role, Trouble};
use crate::SettingError;

/// How to reach an MQTT broker.
#[derive(Clone)]
pub struct MqttAccess {
    /// The broker, as `mqtt[s]://[user:password@]host[:port]`.
    pub url: String,
    /// The protocol.
    pub version: MqttVersion,
    /// The quality of service.
    pub qos: i64,
    /// Holds the credentials.
    pub secret: Option<Secret>,
}

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MqttVersion {
    /// 3.1.1.
    V3,
    /// 5.
    V5,
}

/// The checked way to a broker. It is shown without its credentials.
#[derive(Clone)]
pub(super) struct Broker {
    pub version: MqttVersion,
    pub qos: QoS,
    host: String,
    port: u16,
    uses_tls: bool,
    login: Option<(String, String)>,
    secret: Option<Secret>,
}

impl Broker {
    pub fn new(access: MqttAccess) -> Result<Self, SettingError> {
        let MqttAccess { url, version, qos, secret } = access;
        let qos = (u8::try_from(qos).ok().and_then(|qos| rumqttc::qos(qos).ok()))
            .ok_or_else(|| SettingError::new("qos", format!("{qos} is not 0, 1 or 2")))?;
        let url = Url::parse(&url).map_err(wrong_url)?;
        let (uses_tls, usual_port) = match url.scheme() {
            "mqtt" => (false, 1883),
            "mqtts" => (true, 8883),
            "ws" | "wss" => return Err(wrong_url("WebSockets are not supported")),
            _ => return Err(wrong_url("the scheme is not `mqtt` or `mqtts`")),
        };
        if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(wrong_url(
                "nothing may follow the port, and a password is percent-encoded",
            ));
        }
        let host = url.host_str().ok_or_else(|| wrong_url("there is no host"))?.to_owned();
        let (port, login) = (url.port().unwrap_or(usual_port), login_in(&url)?);
        if login.is_some() && secret.is_some() {
            return Err(wrong_url("with `secretRef`, the user and password belong in the Secret"));
        }
        Ok(Self { version, qos, host, port, uses_tls, login, secret })
    }

    /// QoS 2 removes repeats within a session, but not those that follow a crash of the job.
    pub fn guarantee(&self) -> Guarantee {
        match self.qos {
            QoS::AtMostOnce => Guarantee::AtMostOnce,
            QoS::AtLeastOnce | QoS::ExactlyOnce => Guarantee::AtLeastOnce,
        }
    }

    pub fn open(&self, client_id: String, role: Role) -> Result<Link> {
        let credentials = Credentials::read(self.secret.as_ref())?;
        if credentials.token.is_some() {
            return Err(self.fault("MQTT takes no `token`; give it as the Secret's `password`"));
        }
        let transport = match self.uses_tls {
            true => Transport::tls_with_config(tls_config(&credentials)?.into()),
            false => Transport::tcp(),
        };
        let login = credentials.login.or_else(|| self.login.clone());
        let dial = Dial { host: &self.host, port: self.port, transport, login, client_id, role };
        Ok(dial.open(self.version))
    }

    /// A transient fault that names the broker.
    pub fn fault(&self, problem: impl Display) -> Fault {
        anyhow!("{self}: {problem}").into()
    }

    /// The fault for a connection that has ended, maybe before the broker had accepted it.
    pub fn connection_fault(&self, trouble: &Trouble, was_accepted: bool) -> Fault {
        self.fault(match trouble {
            Trouble::Unreachable(cause) => format!("cannot connect: {cause}"),
            Trouble::Silent => "no answer".to_owned(),
            Trouble::Tls(cause) => format!(
                "cannot start TLS ({cause}); check the host and port in `url`, and `ca.crt`, \
                 `tls.crt` and `tls.key` in the Secret"
            ),
            Trouble::Refused { reason, is_login: true } => {
                format!("the connection was refused ({reason}); check `username` and `password`")
            }
            Trouble::Refused { reason, .. } => {
                format!("the connection was refused ({reason}); check `version`")
            }
            Trouble::Broken(cause) if was_accepted => format!("the connection was lost: {cause}"),
            // In TLS 1.3 a client hears only after the handshake that its certificate will not do.
            Trouble::Broken(cause) if self.uses_tls => format!(
                "the connection was not accepted ({cause}); check `tls.crt` and `tls.key` in the \
                 Secret, and `version`"
            ),
            Trouble::Broken(cause) => format!(
                "the connection was not accepted ({cause}); check `version`, and whether the port \
                 needs `mqtts://`"
            ),
        })
    }
}

impl Hash for Broker {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { version, qos, host, port, uses_tls, login, secret } = self;
        (version, *qos as u8, host, port, uses_tls, login, secret).hash(state);
    }
}

impl Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the MQTT broker at {}:{}", self.host, self.port)
    }
}

fn login_in(url: &Url) -> Result<Option<(String, String)>, SettingError> {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(wrong_url("the user and password must be UTF-8")),
    };
    Ok(match (url.username(), url.password()) {
        ("", None) => None,
        (user, password) => Some((decode(user)?, decode(password.unwrap_or_default())?)),
    })
}

fn wrong_url(problem: impl Display) -> SettingError {
    SettingError::new("url", format!("{problem}; write `mqtt://host:port` or `mqtts://host:port`"))
}
