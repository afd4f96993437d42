//! Stages messages in checkpoints, for a committer to write in transactions.

use millrace_dataflow::{Committer, Context, Guarantee, Result, Sink, Writer};

use super::client::Client;
use super::cluster::{Cluster, KafkaAccess};
use super::committer::KafkaCommitter;
use super::gate::KafkaGate;
use super::progress;
use super::settings::topic_objection;
use crate::outbox::Outbox;
use crate::{MessageShape, SettingError, Topic};

/// Writes to Kafka exactly once, as seen by readers of committed messages.
pub struct KafkaSink {
    cluster: Cluster,
    shape: MessageShape,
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
        Ok(Self { cluster, shape })
    }
}

impl Sink for KafkaSink {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>> {
        progress::ensure_topic(&self.cluster)?;
        Ok(Box::new(KafkaCommitter::take_over(&self.cluster, context, writer)?))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        const AUTO_CREATE: &str = "allow.auto.create.topics";
        let is_chosen = self.cluster.sets(AUTO_CREATE);
        let may_create = self.cluster.property(AUTO_CREATE)? == "true";
        let directory = match &self.shape.topic {
            Topic::Fixed(topic) => {
                // As with any producer, asking creates the topic where the brokers allow that.
                let creates = (may_create || !is_chosen).to_string();
                Client::with(&self.cluster, &[(AUTO_CREATE, &creates)])?.partition_count(topic)?;
                None
            }
            // Rows create topics only if the user has said so.
            Topic::Column(_) if is_chosen && may_create => None,
            Topic::Column(_) => Some(Client::new(&self.cluster)?),
        };
        let gate = KafkaGate::new(&self.cluster, directory)?;
        Ok(Box::new(Outbox::new(context, self.shape.clone(), gate)))
    }
}
