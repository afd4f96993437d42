//! Hears librdkafka's reports, and words its failures.

use std::fmt::Display;

use anyhow::anyhow;
use millrace_dataflow::Fault;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

use super::security;

const GROUP_REMEDY: &str = "the job may not commit to its consumer group; grant it Read on the \
    group, or name another in `consumerGroup`";

/// What a client has reported.
#[derive(Clone)]
struct Complaint {
    words: String,
    /// Present if the brokers and the job do not accept each other's credentials.
    remedy: Option<&'static str>,
}

/// Hears what a client reports while it is polled. A call that fails mostly says just that it
/// timed out, and the cause comes this way.
pub(super) struct Listener {
    brokers: String,
    complaint: Mutex<Option<Complaint>>,
    undelivered: Mutex<Option<(String, RDKafkaErrorCode)>>,
}

impl Listener {
    pub fn new(brokers: String) -> Self {
        Self { brokers, complaint: Mutex::default(), undelivered: Mutex::default() }
    }

    /// A transient fault that names the brokers.
    pub fn fault(&self, problem: impl Display) -> Fault {
        anyhow!("Kafka at {}: {problem}", self.brokers).into()
    }

    /// The fault for a call that failed, with the last complaint as its likely cause.
    pub fn cannot(&self, action: impl Display, error: impl Display) -> Fault {
        let (error, complaint) = (error.to_string(), self.complaint.lock().clone());
        match complaint {
            Some(Complaint { words, remedy: Some(remedy) }) => {
                self.fault(format_args!("{remedy} ({words})"))
            }
            Some(Complaint { words, .. }) if !error.contains(&words) => {
                self.fault(format_args!("cannot {action}: {error}; last heard: {words}"))
            }
            _ => self.fault(format_args!("cannot {action}: {error}")),
        }
    }

    /// Whether the last complaint is about credentials, so that it is of no use to wait.
    pub fn is_locked_out(&self) -> bool {
        self.complaint.lock().as_ref().is_some_and(|complaint| complaint.remedy.is_some())
    }

    /// Drops a complaint that has proved harmless.
    pub fn forget_complaint(&self) {
        *self.complaint.lock() = None;
    }

    /// The topic and error of the first message that could not be delivered since the last call.
    pub fn take_undelivered(&self) -> Option<(String, RDKafkaErrorCode)> {
        self.undelivered.lock().take()
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("{reason}");
        // That all brokers are down only sums up the complaints that say why.
        let code = error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail);
        if code != RDKafkaErrorCode::AllBrokersDown {
            let remedy = match code {
                RDKafkaErrorCode::GroupAuthorizationFailed => Some(GROUP_REMEDY),
                _ => security::remedy(code, reason),
            };
            *self.complaint.lock() = Some(Complaint { words: reason.to_owned(), remedy });
        }
    }
}

impl ConsumerContext for Listener {}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        // Messages are purged after some other failure, which is the one to report.
        if let Err((KafkaError::MessageProduction(code), message)) = result
            && !matches!(code, RDKafkaErrorCode::PurgeQueue | RDKafkaErrorCode::PurgeInflight)
        {
            self.undelivered.lock().get_or_insert_with(|| (message.topic().to_owned(), *code));
        }
    }
}
