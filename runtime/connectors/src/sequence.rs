//! The counter behind the source `generate`.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use millrace_dataflow::{BATCH_ROWS, Context, Fetch, Fetched, Guarantee, Lane, Partition};
use millrace_dataflow::{Position, Progress, Reader, Result, Source};

use crate::position;

const PARTITION: &str = "generate";

/// Counts from zero in the column `seq`.
pub struct SequenceSource {
    count: u64,
    every: Option<Duration>,
}

impl SequenceSource {
    /// A source of `count` rows, or of no end, with `every` between one row and the next.
    pub fn new(count: Option<u64>, every: Option<Duration>) -> Self {
        Self { count: count.unwrap_or(u64::MAX), every: every.filter(|every| !every.is_zero()) }
    }

    /// The schema of its rows.
    pub fn schema() -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("seq", DataType::Int64, true)]))
    }
}

impl Source for SequenceSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn partitions(&self) -> Result<Vec<String>> {
        Ok(vec![PARTITION.to_owned()])
    }

    fn open(&self, _: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let next = position::saved(&partitions[0])?.unwrap_or(0);
        Ok(Box::new(SequenceReader {
            schema: Self::schema(),
            next,
            count: self.count,
            pace: self.every.map(|every| Pace { first: next, every }),
            opened: Instant::now(),
        }))
    }
}

/// When each row is due, measured from the reader's start. So delays do not add up, and the time
/// for which a job was down is not made up for.
#[derive(Clone, Copy)]
struct Pace {
    first: u64,
    every: Duration,
}

impl Pace {
    /// The first row that is not due yet.
    fn due_end(self, elapsed: Duration) -> u64 {
        self.first + (elapsed.as_nanos() / self.every.as_nanos()) as u64 + 1
    }

    fn until_due(self, row: u64, elapsed: Duration) -> Duration {
        let due = self.every.as_nanos() * u128::from(row - self.first);
        Duration::from_nanos_u128(due).saturating_sub(elapsed)
    }
}

struct SequenceReader {
    schema: SchemaRef,
    next: u64,
    count: u64,
    pace: Option<Pace>,
    opened: Instant,
}

impl SequenceReader {
    fn due_end(&self) -> u64 {
        self.pace.map_or(self.count, |pace| pace.due_end(self.opened.elapsed()).min(self.count))
    }
}

impl Reader for SequenceReader {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        if let Some(pace) = self.pace {
            thread::sleep(pace.until_due(self.next, self.opened.elapsed()).min(patience));
        }
        let range = self.next..self.due_end().min(self.next + BATCH_ROWS as u64);
        if range.is_empty() {
            return Ok(None);
        }
        self.next = range.end;

        let seq = Int64Array::from_iter_values(range.start as i64..range.end as i64);
        let rows = RecordBatch::try_new(self.schema.clone(), vec![Arc::new(seq)])?;
        let lane = Lane { name: PARTITION.to_owned(), partition: 0, spread: 0 };
        let fetch = Fetch::from_lane(lane, range.collect(), None);
        Ok(Some(Fetched { fetch, rows, failures: Vec::new(), arrivals: None, skipped: 0 }))
    }

    fn progress(&self, _: usize) -> Progress {
        if self.next >= self.count {
            Progress::Finished
        } else if self.next < self.due_end() {
            Progress::Behind
        } else {
            Progress::CaughtUp
        }
    }

    fn position(&self, _: usize) -> Position {
        self.next.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{PATIENCE, as_json, context, partitions};

    #[test]
    fn counts_from_its_position_to_its_end() {
        let source = SequenceSource::new(Some(7), None);
        let mut reader = source.open(&context(), &partitions(&source, &[json!(5)])).unwrap();
        let rows = reader.read(PATIENCE).unwrap().unwrap().rows;
        assert_eq!(as_json(&rows), [json!({"seq": 5}), json!({"seq": 6})]);
        assert_eq!((reader.progress(0), reader.position(0)), (Progress::Finished, json!(7)));
    }

    #[test]
    fn a_restore_brings_no_burst() {
        let source = SequenceSource::new(None, Some(Duration::from_secs(3600)));
        let mut reader = source.open(&context(), &partitions(&source, &[json!(100)])).unwrap();
        assert_eq!(as_json(&reader.read(PATIENCE).unwrap().unwrap().rows), [json!({"seq": 100})]);
        assert!(reader.read(Duration::ZERO).unwrap().is_none());
        assert_eq!(reader.progress(0), Progress::CaughtUp);
    }

    #[test]
    fn a_late_row_does_not_delay_the_next() {
        let pace = Pace { first: 100, every: Duration::from_millis(10) };
        let elapsed = Duration::from_millis(37);
        assert_eq!(pace.due_end(elapsed), 104);
        assert_eq!(pace.until_due(103, elapsed), Duration::ZERO);
        assert_eq!(pace.until_due(104, elapsed), Duration::from_millis(3));
    }
}
