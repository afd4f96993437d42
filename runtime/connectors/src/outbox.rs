//! From rows to staged messages: the writer of every sink that sends to a broker.

use std::{iter, mem};

use anyhow::anyhow;
use arrow::array::{Array, AsArray};
use bytes::Bytes;
use millrace_dataflow::{Batch, Context, Epoch, Fault, Rejection, Result, Staging, Writer};
use millrace_formats::Encoding;
use serde::{Deserialize, Serialize, Serializer};

/// How rows become messages.
#[derive(Clone)]
pub struct MessageShape {
    /// Gives each message's value.
    pub encoding: Encoding,
    /// How many of a batch's first columns go to `encoding`.
    pub value_columns: usize,
    /// Gives each message's topic.
    pub topic: Topic,
    /// The index of the binary column that gives each message's key.
    pub key: Option<usize>,
}

/// Where messages go.
#[derive(Clone)]
pub enum Topic {
    /// To this topic.
    Fixed(String),
    /// To the topic in the text column with this index. A null or illegal one rejects its row.
    Column(usize),
}

/// One row on its way to a broker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Message<'a> {
    pub topic: &'a str,
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
}

impl Message<'_> {
    /// The bytes of its key and value.
    pub fn size(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.len()
    }
}

/// Knows what a broker would refuse. A checkpoint that held such a message could not be released.
pub(crate) trait Gate: Send {
    /// Why `message` cannot be sent, if it cannot.
    fn objection(&mut self, message: &Message<'_>) -> Result<Option<String>>;
}

/// Staged bytes are the writer's [`Epoch`] and then one of these for each message, in postcard.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// Absent where it is that of the message before.
    topic: Option<&'a str>,
    #[serde(borrow)]
    key: Option<Blob<'a>>,
    value: Blob<'a>,
}

#[derive(Deserialize)]
struct Blob<'a>(&'a [u8]);

/// In one piece, where a plain slice would go byte by byte.
impl Serialize for Blob<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// Keeps messages in memory until a barrier makes them part of a checkpoint.
pub(crate) struct Outbox<G> {
    shape: MessageShape,
    gate: G,
    epoch: Epoch,
    staged: Vec<u8>,
}

impl<G: Gate> Outbox<G> {
    pub fn new(context: &Context, shape: MessageShape, gate: G) -> Self {
        Self { shape, gate, epoch: context.epoch, staged: Vec::new() }
    }
}

impl<G: Gate> Writer for Outbox<G> {
    fn write(&mut self, batch: &Batch, rejected: &mut Vec<Rejection>) -> Result<()> {
        let MessageShape { encoding, value_columns, topic, key } = &self.shape;
        let values = batch.rows.project(&Vec::from_iter(0..*value_columns))?;
        let values = encoding.messages(&values).map_err(crate::format_fault)?;
        let keys = key.map(|column| batch.rows.column(column).as_binary::<i32>());
        let topics: Box<dyn Iterator<Item = Option<&str>>> = match topic {
            Topic::Fixed(topic) => Box::new(iter::repeat(Some(topic.as_str()))),
            Topic::Column(column) => Box::new(batch.rows.column(*column).as_string::<i32>().iter()),
        };

        let mut last_topic = None;
        for (row, topic) in (0..batch.rows.num_rows()).zip(topics) {
            let value = match values.get(row) {
                Ok(value) => value,
                Err(reason) => {
                    rejected.push(Rejection::of_row(batch, row, reason));
                    continue;
                }
            };
            let Some(topic) = topic else {
                rejected.push(Rejection::of_row(batch, row, "`topicFrom` gave null"));
                continue;
            };
            let key = keys.filter(|keys| keys.is_valid(row)).map(|keys| keys.value(row));
            if let Some(reason) = self.gate.objection(&Message { topic, key, value })? {
                rejected.push(Rejection::of_row(batch, row, reason));
                continue;
            }
            if self.staged.is_empty() {
                postcard::to_io(&self.epoch, &mut self.staged)?;
            }
            let topic = (last_topic.replace(topic) != Some(topic)).then_some(topic);
            let stored = Stored { topic, key: key.map(Blob), value: Blob(value) };
            postcard::to_io(&stored, &mut self.staged)?;
        }
        Ok(())
    }

    fn staged_bytes(&self) -> usize {
        self.staged.len()
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        let staged = Bytes::from(mem::take(&mut self.staged));
        Ok((!staged.is_empty()).then(|| Box::new(|| Ok(staged)) as Staging))
    }
}

/// What an [`Outbox`] staged.
pub(crate) struct Staged<'a> {
    /// The epoch of the writer.
    pub epoch: Epoch,
    pub messages: Vec<Message<'a>>,
}

impl<'a> Staged<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes).map_err(|_| {
            Fault::fatal(anyhow!(
                "the checkpoint holds output of another kind of sink; \
                 put that sink back until the output is released, or start the job afresh"
            ))
        })
    }

    fn parse(bytes: &'a [u8]) -> postcard::Result<Self> {
        let (epoch, mut rest) = postcard::take_from_bytes(bytes)?;
        let (mut messages, mut topic) = (Vec::new(), "");
        while !rest.is_empty() {
            let stored: Stored<'_>;
            (stored, rest) = postcard::take_from_bytes(rest)?;
            topic = stored.topic.unwrap_or(topic);
            messages.push(Message {
                topic,
                key: stored.key.map(|key| key.0),
                value: stored.value.0,
            });
        }
        Ok(Self { epoch, messages })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};

    use super::*;
    use crate::testing::{context, fatal, message_shape, numbers, staged};

    struct Forbids(&'static str);

    impl Gate for Forbids {
        fn objection(&mut self, message: &Message<'_>) -> Result<Option<String>> {
            Ok((message.topic == self.0).then(|| "forbidden".to_owned()))
        }
    }

    #[test]
    fn stages_what_passes_and_rejects_the_rest() {
        let topics = [Some("a"), Some("no"), Some("a"), None, Some("b")];
        let keys = [Some(&b"\xff"[..]), None, None, None, Some(b"")];
        let columns: [(_, ArrayRef); 3] = [
            ("n", Arc::new(Int64Array::from_iter_values(0..5))),
            ("topic", Arc::new(StringArray::from_iter(topics))),
            ("key", Arc::new(BinaryArray::from_iter(keys))),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap().into();
        let shape = message_shape(Topic::Column(1), Some(2));
        let (mut outbox, mut rejected) = (Outbox::new(&context(), shape, Forbids("no")), vec![]);
        outbox.write(&batch, &mut rejected).unwrap();

        let bytes = staged(&mut outbox);
        let Staged { epoch, messages } = Staged::read(&bytes).unwrap();
        assert_eq!(epoch, context().epoch);
        assert_eq!(
            messages,
            [
                Message { topic: "a", key: Some(b"\xff"), value: b"0" },
                Message { topic: "a", key: None, value: b"2" },
                Message { topic: "b", key: Some(b""), value: b"4" },
            ]
        );
        let reasons = Vec::from_iter(rejected.iter().map(|rejection| &rejection.reason));
        assert_eq!(reasons, ["forbidden", "`topicFrom` gave null"]);
        assert!(outbox.stage().unwrap().is_none());
    }

    #[test]
    fn stages_nothing_if_nothing_passes() {
        let shape = message_shape(Topic::Fixed("no".into()), None);
        let mut outbox = Outbox::new(&context(), shape, Forbids("no"));
        outbox.write(&numbers(&[1]), &mut vec![]).unwrap();
        assert!(outbox.stage().unwrap().is_none());
    }

    #[test]
    fn refuses_what_another_sink_staged() {
        assert!(fatal(Staged::read(b"part-1.jsonl")).contains("another kind of sink"));
    }
}
