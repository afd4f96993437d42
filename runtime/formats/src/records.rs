//! Many records in one buffer, so that no record costs an allocation.

use std::ops::Range;

use bytes::Bytes;

/// Undecoded records: the lines of a file, or the payloads of messages.
#[derive(Clone, Debug, Default)]
pub struct Records {
    data: Bytes,
    ranges: Vec<Range<usize>>,
}

impl Records {
    /// Records that lie at `ranges` of `data`.
    pub fn new(data: Bytes, ranges: Vec<Range<usize>>) -> Self {
        Self { data, ranges }
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The bytes of one record.
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.ranges[index].clone()]
    }

    /// Every record, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.ranges.iter().map(|range| &self.data[range.clone()])
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Records {
    fn from_iter<I: IntoIterator<Item = T>>(records: I) -> Self {
        let mut builder = RecordsBuilder::default();
        records.into_iter().for_each(|record| builder.push(record.as_ref()));
        builder.finish()
    }
}

/// Collects [`Records`].
#[derive(Debug, Default)]
pub struct RecordsBuilder {
    data: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl RecordsBuilder {
    /// A builder with room for `records` records of `bytes` bytes in all.
    pub fn with_capacity(records: usize, bytes: usize) -> Self {
        Self { data: Vec::with_capacity(bytes), ranges: Vec::with_capacity(records) }
    }

    /// Appends a copy of `record`.
    pub fn push(&mut self, record: &[u8]) {
        self.push_with(|data| data.extend_from_slice(record));
    }

    /// Appends the record that `write` adds to the end of the buffer.
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.data.len();
        write(&mut self.data);
        self.ranges.push(start..self.data.len());
    }

    /// The records so far.
    pub fn finish(self) -> Records {
        Records { data: self.data.into(), ranges: self.ranges }
    }
}
