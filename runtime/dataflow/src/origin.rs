//! Where each row came from, so that it can be kept with its own and named if it is rejected.

use std::sync::Arc;

use millrace_formats::Records;
use serde::{Deserialize, Serialize};

use crate::Time;

/// Rows that stay together and in order: a file, a Kafka partition or an MQTT topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// What a user would call it, such as `readings.csv` or `bids/3`.
    pub name: String,
    /// The reader's index for the partition that holds it.
    pub partition: usize,
    /// Picks its channel in another region, modulo the width. It never changes for a lane.
    pub spread: usize,
}

/// The records of one read.
#[derive(Clone, Debug, Default)]
pub struct Fetch {
    /// The lanes that these records belong to.
    pub lanes: Vec<Lane>,
    /// Each record's index in `lanes`.
    pub lane_of: Vec<u32>,
    /// Each record's line, offset or sequence number.
    pub positions: Vec<u64>,
    /// Each record's bytes, if it came as bytes and is still on the thread that read it.
    pub records: Option<Records>,
}

impl Fetch {
    /// Records that all come from one lane.
    pub fn from_lane(lane: Lane, positions: Vec<u64>, records: Option<Records>) -> Self {
        Self { lanes: vec![lane], lane_of: vec![0; positions.len()], positions, records }
    }

    /// The lane of a record.
    pub fn lane(&self, record: usize) -> &Lane {
        &self.lanes[self.lane_of[record] as usize]
    }

    /// Names a record, as in `readings.csv:12`.
    pub fn origin(&self, record: usize) -> String {
        format!("{}:{}", self.lane(record).name, self.positions[record])
    }
}

/// Points each row of a batch at the record that it was made from.
#[derive(Clone, Debug)]
pub struct Origins {
    /// The records.
    pub fetch: Arc<Fetch>,
    /// Each row's index in `fetch`.
    pub record_of: Arc<[u32]>,
    /// The watermark of the whole source when it read these rows, if one channel reads all of it
    /// and so knows; else `Time::MIN`.
    pub source_watermark: Time,
}

impl Origins {
    /// The origins of rows that stand one for one with the records of `fetch`.
    pub fn one_to_one(fetch: Fetch, source_watermark: Time) -> Self {
        let record_of = (0..fetch.positions.len() as u32).collect();
        Self { fetch: Arc::new(fetch), record_of, source_watermark }
    }

    /// The lane of each row.
    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.record_of.iter().map(|&record| self.fetch.lane(record as usize))
    }

    /// The origins of the given rows.
    pub fn take(&self, rows: impl Iterator<Item = usize>) -> Self {
        let record_of = rows.map(|row| self.record_of[row]).collect();
        Self { record_of, ..self.clone() }
    }

    /// These rows' lanes and positions alone, which is all that travels between tasks.
    pub fn detach(&self) -> Fetch {
        let records = || self.record_of.iter().map(|&record| record as usize);
        Fetch {
            lanes: self.fetch.lanes.clone(),
            lane_of: records().map(|record| self.fetch.lane_of[record]).collect(),
            positions: records().map(|record| self.fetch.positions[record]).collect(),
            records: None,
        }
    }
}
