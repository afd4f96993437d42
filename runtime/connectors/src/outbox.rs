//! Stages messages: the writer of every sink that sends to a broker or a server.

use std::mem;

use bytes::Bytes;
use millrace_dataflow::{
    Batch, Context, Epoch, Rejection, Result, Staging, Writer, foreign_output,
};
use serde::{Deserialize, Serialize, Serializer};

use crate::message::{Message, MessageShape, Messages};

/// Knows what a broker would refuse. A checkpoint that held such a message could not be released.
pub trait Gate: Send {
    /// Why `message` cannot be sent, if it cannot.
    fn objection(&mut self, message: &Message<'_>) -> Result<Option<String>>;
}

/// Lets every message pass.
pub struct OpenGate;

impl Gate for OpenGate {
    fn objection(&mut self, _: &Message<'_>) -> Result<Option<String>> {
        Ok(None)
    }
}

/// Staged bytes are the writer's [`Epoch`] and then one of these for each message, in postcard.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// Absent where it is that of the message before.
    topic: Option<&'a str>,
    #[serde(borrow)]
    key: Option<Blob<'a>>,
    /// Absent in a tombstone.
    value: Option<Blob<'a>>,
    headers: Vec<(&'a str, Option<Blob<'a>>)>,
    millis: Option<i64>,
}

impl<'a> Stored<'a> {
    fn new(message: Message<'a>, last_topic: Option<&str>) -> Self {
        let Message { topic, key, value, is_tombstone, headers, millis } = message;
        Self {
            topic: (last_topic != Some(topic)).then_some(topic),
            key: key.map(Blob),
            value: (!is_tombstone).then_some(Blob(value)),
            headers: headers.into_iter().map(|(name, value)| (name, value.map(Blob))).collect(),
            millis,
        }
    }

    fn into_message(self, last_topic: &'a str) -> Message<'a> {
        let Self { topic, key, value, headers, millis } = self;
        let bytes = |blob: Option<Blob<'a>>| blob.map(|blob| blob.0);
        Message {
            topic: topic.unwrap_or(last_topic),
            key: bytes(key),
            is_tombstone: value.is_none(),
            value: bytes(value).unwrap_or_default(),
            headers: headers.into_iter().map(|(name, value)| (name, bytes(value))).collect(),
            millis,
        }
    }
}

#[derive(Deserialize)]
struct Blob<'a>(&'a [u8]);

/// In one piece, where a plain slice would go byte by byte.
impl Serialize for Blob<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// Keeps messages in memory until they are handed over.
pub struct Outbox<G> {
    shape: MessageShape,
    gate: G,
    epoch: Epoch,
    staged: Vec<u8>,
}

impl<G: Gate> Outbox<G> {
    /// Makes messages of this shape, and rejects the rows of those to which `gate` objects.
    pub fn new(context: &Context, shape: MessageShape, gate: G) -> Self {
        Self { shape, gate, epoch: context.epoch, staged: Vec::new() }
    }
}

impl<G: Gate> Writer for Outbox<G> {
    fn write(&mut self, batch: &Batch, rejected: &mut Vec<Rejection>) -> Result<()> {
        let messages = Messages::new(&self.shape, &batch.rows)?;
        let mut last_topic = None;
        for row in 0..batch.len() {
            let message = match messages.get(row) {
                Ok(message) => self.gate.objection(&message)?.map_or(Ok(message), Err),
                Err(reason) => Err(reason.to_owned()),
            };
            match message {
                Ok(message) => {
                    if self.staged.is_empty() {
                        postcard::to_io(&self.epoch, &mut self.staged)?;
                    }
                    let before = last_topic.replace(message.topic);
                    postcard::to_io(&Stored::new(message, before), &mut self.staged)?;
                }
                Err(reason) => rejected.push(Rejection::of_row(batch, row, reason)),
            }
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
        Self::parse(bytes).map_err(|_| foreign_output())
    }

    fn parse(bytes: &'a [u8]) -> postcard::Result<Self> {
        let (epoch, mut rest) = postcard::take_from_bytes(bytes)?;
        let (mut messages, mut topic) = (Vec::new(), "");
        while !rest.is_empty() {
            let stored: Stored<'_>;
            (stored, rest) = postcard::take_from_bytes(rest)?;
            let message = stored.into_message(topic);
            topic = message.topic;
            messages.push(message);
        }
        Ok(Self { epoch, messages })
    }
}

/// The messages that an [`Outbox`] staged at several times.
pub(crate) fn messages_in(parcels: &[Bytes]) -> Result<Vec<Message<'_>>> {
    let mut messages = Vec::new();
    for parcel in parcels {
        messages.append(&mut Staged::read(parcel)?.messages);
    }
    Ok(messages)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};
    use arrow::datatypes::DataType;

    use super::*;
    use crate::testing::{context, fatal, message_shape, numbers, staged};
    use crate::{Part, Topic};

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
        let key = Part::new(2, &DataType::Binary).ok();
        let shape = MessageShape { key, ..message_shape(Topic::Column(1)) };
        let (mut outbox, mut rejected) = (Outbox::new(&context(), shape, Forbids("no")), vec![]);
        outbox.write(&batch, &mut rejected).unwrap();

        let bytes = staged(&mut outbox);
        let Staged { epoch, messages } = Staged::read(&bytes).unwrap();
        assert_eq!(epoch, context().epoch);
        assert_eq!(
            messages,
            [
                Message { topic: "a", key: Some(b"\xff"), value: b"0", ..Message::default() },
                Message { topic: "a", key: None, value: b"2", ..Message::default() },
                Message { topic: "b", key: Some(b""), value: b"4", ..Message::default() },
            ]
        );
        let reasons = Vec::from_iter(rejected.iter().map(|rejection| &rejection.reason));
        assert_eq!(reasons, ["forbidden", "`topicFrom` gave null"]);
        assert!(outbox.stage().unwrap().is_none());
    }

    #[test]
    fn stages_nothing_if_nothing_passes() {
        let shape = message_shape(Topic::Fixed("no".into()));
        let mut outbox = Outbox::new(&context(), shape, Forbids("no"));
        outbox.write(&numbers(&[1]), &mut vec![]).unwrap();
        assert!(outbox.stage().unwrap().is_none());
    }

    #[test]
    fn refuses_what_another_sink_staged() {
        assert!(fatal(Staged::read(b"part-1.jsonl")).contains("another kind of sink"));
    }
}
