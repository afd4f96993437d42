//! From rows to messages.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, MapArray, RecordBatch};
use arrow::array::{StringArray, TimestampNanosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use millrace_dataflow::Result;
use millrace_formats::{Encoded, Encoding, Format, FormatError};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::format_fault;

/// How rows become messages. Columns go by their index.
#[derive(Clone)]
pub struct MessageShape {
    /// Gives each message's value.
    pub encoding: Encoding,
    /// How many of a batch's first columns go to `encoding`.
    pub value_columns: usize,
    /// Gives each message's topic.
    pub topic: Topic,
    /// Gives each message's key.
    pub key: Option<Part>,
    /// Gives each message's headers.
    pub headers: Headers,
    /// The timestamp column that gives each message's time.
    pub timestamp: Option<usize>,
    /// The Boolean column that says which messages have no value.
    pub tombstone: Option<usize>,
}

impl MessageShape {
    /// Messages that have just a topic and a value.
    pub fn new(encoding: Encoding, value_columns: usize, topic: Topic) -> Self {
        let headers = Headers::Named(Vec::new());
        Self {
            encoding,
            value_columns,
            topic,
            key: None,
            headers,
            timestamp: None,
            tombstone: None,
        }
    }
}

/// Where messages go.
#[derive(Clone)]
pub enum Topic {
    /// To this topic.
    Fixed(String),
    /// To the topic in this text column. A null or illegal one rejects its row.
    Column(usize),
}

impl Topic {
    /// The topic of all messages, if they have the same.
    pub(crate) fn fixed(&self) -> Option<&str> {
        match self {
            Self::Fixed(topic) => Some(topic),
            Self::Column(_) => None,
        }
    }
}

/// Where a message's headers come from.
#[derive(Clone)]
pub enum Headers {
    /// From a column each.
    Named(Vec<(String, Part)>),
    /// From the entries of a map column. The part has the type of the map's values.
    Map(Part),
}

/// A column that gives keys or headers: bytes as they are, nested values as JSON, the rest as text.
#[derive(Clone)]
pub struct Part {
    column: usize,
    encoding: Box<Encoding>,
}

impl Part {
    /// Checks that values of this type can be written.
    pub fn new(column: usize, data_type: &DataType) -> Result<Self, FormatError> {
        let format = match data_type {
            DataType::Binary => Format::Raw,
            nested if nested.is_nested() => Format::Json,
            _ => Format::Text,
        };
        let schema = Schema::new(vec![Field::new("value", data_type.clone(), true)]);
        Ok(Self { column, encoding: Encoding::value(format, schema.into())?.into() })
    }

    fn of_column<'a>(&self, rows: &'a RecordBatch) -> Result<Cells<'a>> {
        self.of(rows.column(self.column))
    }

    fn of<'a>(&self, values: &'a ArrayRef) -> Result<Cells<'a>> {
        let rows = RecordBatch::try_from_iter([("value", values.clone())])?;
        Ok(Cells { values, encoded: self.encoding.messages(&rows).map_err(format_fault)? })
    }
}

/// A name, and a value unless that is null.
pub type Header<'a> = (&'a str, Option<&'a [u8]>);

/// One row on its way out of the job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message<'a> {
    /// Where it goes.
    pub topic: &'a str,
    /// Picks its partition.
    pub key: Option<&'a [u8]>,
    /// Empty in a tombstone.
    pub value: &'a [u8],
    /// Whether it has no value.
    pub is_tombstone: bool,
    /// In order. A name may come twice.
    pub headers: Vec<Header<'a>>,
    /// Since the Unix epoch.
    pub millis: Option<i64>,
}

impl<'a> Message<'a> {
    /// Its value, unless it is a tombstone.
    pub fn payload(&self) -> Option<&'a [u8]> {
        (!self.is_tombstone).then_some(self.value)
    }

    /// The bytes of its key, value and headers.
    pub fn size(&self) -> usize {
        let len = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers = self.headers.iter().map(|(name, value)| name.len() + len(*value));
        len(self.key) + self.value.len() + headers.sum::<usize>()
    }

    /// A hash of all that it holds. Checkpoints store sums of these, so it must never change.
    pub(crate) fn checksum(&self) -> u64 {
        let headers = self.headers.iter().flat_map(|(name, value)| [Some(name.as_bytes()), *value]);
        let parts = [Some(self.topic.as_bytes()), self.key, self.payload()].into_iter();
        parts.chain(headers).fold(self.millis.unwrap_or(0).cast_unsigned(), |hash, part| {
            part.map_or(!hash, |bytes| xxh3_64_with_seed(bytes, hash))
        })
    }
}

/// As many of the first messages as stay within both bounds, and at least one.
pub(crate) fn leading<'a, 'b>(
    messages: &'a [Message<'b>],
    max_count: usize,
    max_bytes: usize,
) -> &'a [Message<'b>] {
    let mut bytes = 0;
    let fitting = messages.iter().take(max_count).take_while(|message| {
        bytes += message.size();
        bytes <= max_bytes
    });
    &messages[..fitting.count().max(1)]
}

/// The messages of one batch.
pub(crate) struct Messages<'a> {
    rows: &'a RecordBatch,
    topic: &'a Topic,
    values: Encoded,
    keys: Option<Cells<'a>>,
    headers: HeaderCells<'a>,
    times: Option<&'a TimestampNanosecondArray>,
    tombstones: Option<&'a BooleanArray>,
}

impl<'a> Messages<'a> {
    pub fn new(shape: &'a MessageShape, rows: &'a RecordBatch) -> Result<Self> {
        let values = rows.project(&Vec::from_iter(0..shape.value_columns))?;
        Ok(Self {
            rows,
            topic: &shape.topic,
            values: shape.encoding.messages(&values).map_err(format_fault)?,
            keys: shape.key.as_ref().map(|key| key.of_column(rows)).transpose()?,
            headers: HeaderCells::new(&shape.headers, rows)?,
            times: shape.timestamp.map(|column| rows.column(column).as_primitive()),
            tombstones: shape.tombstone.map(|column| rows.column(column).as_boolean()),
        })
    }

    /// The message of a row, or why it has none.
    pub fn get(&self, row: usize) -> Result<Message<'_>, &str> {
        let topic = match self.topic {
            Topic::Fixed(topic) => topic,
            Topic::Column(column) => {
                let topics = self.rows.column(*column).as_string::<i32>();
                topics.is_valid(row).then(|| topics.value(row)).ok_or("`topicFrom` gave null")?
            }
        };
        let is_tombstone = self.tombstones.is_some_and(|is| is.is_valid(row) && is.value(row));
        let time = self.times.filter(|times| times.is_valid(row)).map(|times| times.value(row));
        Ok(Message {
            topic,
            key: self.keys.as_ref().map_or(Ok(None), |keys| keys.get(row))?,
            value: if is_tombstone { &[] } else { self.values.get(row)? },
            is_tombstone,
            headers: self.headers.get(row)?,
            millis: time.map(|nanos| nanos.div_euclid(1_000_000)),
        })
    }
}

/// The values of a [`Part`].
struct Cells<'a> {
    values: &'a ArrayRef,
    encoded: Encoded,
}

impl Cells<'_> {
    fn get(&self, index: usize) -> Result<Option<&[u8]>, &str> {
        self.values.is_valid(index).then(|| self.encoded.get(index)).transpose()
    }
}

enum HeaderCells<'a> {
    Named(Vec<(&'a str, Cells<'a>)>),
    Map { maps: &'a MapArray, names: StringArray, values: Cells<'a> },
}

impl<'a> HeaderCells<'a> {
    fn new(headers: &'a Headers, rows: &'a RecordBatch) -> Result<Self> {
        Ok(match headers {
            Headers::Named(parts) => {
                let cells = parts.iter().map(|(name, part)| Ok((&**name, part.of_column(rows)?)));
                Self::Named(cells.collect::<Result<_>>()?)
            }
            Headers::Map(part) => {
                let maps = rows.column(part.column).as_map();
                let names = cast(maps.keys(), &DataType::Utf8)?.as_string().clone();
                Self::Map { maps, names, values: part.of(maps.values())? }
            }
        })
    }

    fn get(&self, row: usize) -> Result<Vec<Header<'_>>, &str> {
        match self {
            Self::Named(all) => {
                all.iter().map(|(name, cells)| Ok((*name, cells.get(row)?))).collect()
            }
            Self::Map { maps, .. } if maps.is_null(row) => Ok(Vec::new()),
            Self::Map { maps, names, values } => {
                let entries = maps.offsets()[row] as usize..maps.offsets()[row + 1] as usize;
                entries.map(|entry| Ok((names.value(entry), values.get(entry)?))).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leading_messages_are_bounded_but_never_none() {
        let taken = |count, size| {
            let message = Message { value: &[0; 101][..size], ..Message::default() };
            leading(&vec![message; count], 10, 100).len()
        };
        assert_eq!([taken(3, 1), taken(11, 1), taken(5, 25), taken(2, 101)], [3, 10, 4, 1]);
    }
}
