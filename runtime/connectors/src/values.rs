//! The source `values`: rows that are written in the job itself.

use std::time::Duration;

use millrace_dataflow::{BATCH_ROWS, Context, Fetch, Fetched, Guarantee, Lane, Partition};
use millrace_dataflow::{Position, Progress, Reader, Result, Source};
use millrace_formats::Records;

use crate::{RowShape, format_fault, position};

const PARTITION: &str = "values";

/// Reads a fixed list of records.
#[derive(Clone)]
pub struct ValuesSource {
    records: Records,
    shape: RowShape,
}

impl ValuesSource {
    /// A source of the given JSON records. It offers no metadata.
    pub fn new(records: Records, shape: RowShape) -> Self {
        Self { records, shape }
    }
}

impl Source for ValuesSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn partitions(&self) -> Result<Vec<String>> {
        Ok(vec![PARTITION.to_owned()])
    }

    fn open(&self, _: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let done = position::saved(&partitions[0])?.unwrap_or(0);
        Ok(Box::new(ValuesReader { source: self.clone(), done }))
    }
}

struct ValuesReader {
    source: ValuesSource,
    done: usize,
}

impl Reader for ValuesReader {
    fn read(&mut self, _: Duration) -> Result<Option<Fetched>> {
        let ValuesSource { records, shape } = &self.source;
        let range = self.done..records.len().min(self.done + BATCH_ROWS);
        if range.is_empty() {
            return Ok(None);
        }
        self.done = range.end;

        let records: Records = range.clone().map(|index| records.get(index)).collect();
        let decoded = shape.decoding.messages().decode(&records).map_err(format_fault)?;
        let rows = shape.rows(&decoded, |other| unreachable!("values have no {other:?}"))?;
        let lane = Lane { name: PARTITION.to_owned(), partition: 0, spread: 0 };
        let positions = range.map(|index| index as u64 + 1).collect();
        let fetch = Fetch::from_lane(lane, positions, Some(records));
        Ok(Some(Fetched { fetch, rows, failures: decoded.failures, arrivals: None, skipped: 0 }))
    }

    fn progress(&self, _: usize) -> Progress {
        if self.done < self.source.records.len() { Progress::Behind } else { Progress::Finished }
    }

    fn position(&self, _: usize) -> Position {
        self.done.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{PATIENCE, as_json, context, fatal, partitions, row_shape};

    fn source() -> ValuesSource {
        ValuesSource::new(Records::from_iter([r#"{"n":1}"#, "[", r#"{"n":3}"#]), row_shape(&[]))
    }

    #[test]
    fn resumes_after_its_position_and_counts_from_one() {
        let mut reader = source().open(&context(), &partitions(&source(), &[json!(1)])).unwrap();
        let fetched = reader.read(PATIENCE).unwrap().unwrap();
        assert_eq!(as_json(&fetched.rows), [json!({"n": 3})]);
        assert_eq!(fetched.fetch.origin(fetched.failures[0].index), "values:2");
        assert_eq!((reader.progress(0), reader.position(0)), (Progress::Finished, json!(3)));
    }

    #[test]
    fn refuses_the_position_of_another_connector() {
        let outcome = source().open(&context(), &partitions(&source(), &[json!({"next": 1})]));
        assert!(fatal(outcome).contains("another kind of source"));
    }
}
