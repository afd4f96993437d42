//! Stages messages, for a committer to write in transactions or a courier to send at once.

use millrace_dataflow::{Committer, Context, Courier, Digest, Guarantee, Result, Rewriter};
use millrace_dataflow::{Sink, Writer};

use super::client::Client;
use super::cluster::{Cluster, KafkaAccess};
use super::committer::LogCommitter;
use super::courier::KafkaCourier;
use super::gate::KafkaGate;
use super::producer::Producers;
use super::progress;
use super::settings::topic_objection;
use super::transactions::Transactions;
use crate::outbox::{OpenGate, Outbox, Staged};
use crate::{Message, MessageShape, SettingError, Topic};

const AUTO_CREATE: &str = "allow.auto.create.topics";

/// Writes to Kafka. With staging, readers of committed messages see each exactly once.
pub struct KafkaSink {
    cluster: Cluster,
    shape: MessageShape,
    is_staged: bool,
}

impl KafkaSink {
    /// Checks the settings.
    pub fn new(access: KafkaAccess, shape: MessageShape) -> Result<Self, SettingError> {
        let cluster = Cluster::new(access)?;
        if let Topic::Fixed(topic) = &shape.topic
            && let Some(objection) = topic_objection(topic).or_else(|| progress::objection(topic))
        {
            return Err(SettingError::new("topic", objection));
        }
        Ok(Self { cluster, shape, is_staged: true })
    }

    /// Says whether output waits for its checkpoint, as it does by default.
    pub fn with_staging(self, is_staged: bool) -> Self {
        Self { is_staged, ..self }
    }

    /// A client that says which topics exist, if rows have to be checked for that. A sink's only
    /// topic is checked here instead.
    fn directory(&self) -> Result<Option<Client>> {
        let is_chosen = self.cluster.sets(AUTO_CREATE);
        let may_create = self.cluster.property(AUTO_CREATE)? == "true";
        Ok(match &self.shape.topic {
            Topic::Fixed(topic) => {
                // As with any producer, asking creates the topic where the brokers allow that.
                let creates = (may_create || !is_chosen).to_string();
                Client::with(&self.cluster, &[(AUTO_CREATE, &creates)])?.partition_count(topic)?;
                None
            }
            // Rows create topics only if the user has said so.
            Topic::Column(_) if is_chosen && may_create => None,
            Topic::Column(_) => Some(Client::new(&self.cluster)?),
        })
    }
}

impl Sink for KafkaSink {
    fn guarantee(&self) -> Guarantee {
        if self.is_staged { Guarantee::ExactlyOnce } else { Guarantee::AtLeastOnce }
    }

    fn is_staged(&self) -> bool {
        self.is_staged
    }

    fn probe(&self) -> Result<()> {
        let directory = self.directory()?.map_or_else(|| Client::new(&self.cluster), Ok)?;
        directory.look_up(progress::TOPIC).map(drop)
    }

    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>> {
        progress::ensure_topic(&self.cluster)?;
        let log = Transactions::new(&self.cluster, context, writer)?;
        Ok(Box::new(LogCommitter::take_over(log, context)?))
    }

    fn courier(&self, context: &Context) -> Result<Option<Box<dyn Courier>>> {
        let topic = self.shape.topic.fixed().map(str::to_owned);
        Ok(Some(Box::new(KafkaCourier::open(Producers::new(&self.cluster)?, topic, context)?)))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        let gate = KafkaGate::new(&self.cluster, context, self.directory()?)?;
        Ok(Box::new(Outbox::new(context, self.shape.clone(), gate)))
    }

    fn rewriter(&self) -> Option<&dyn Rewriter> {
        Some(self)
    }
}

impl Rewriter for KafkaSink {
    fn rewrite(&self, context: &Context) -> Box<dyn Writer> {
        Box::new(Outbox::new(context, self.shape.clone(), OpenGate))
    }

    fn digest(&self, staged: &[u8]) -> Result<Digest> {
        Ok(Staged::read(staged)?.messages.iter().map(Message::checksum).collect())
    }
}
