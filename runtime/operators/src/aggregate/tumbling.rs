//! The second half of an aggregate: keeps partial results until their window closes.

use std::sync::Arc;

use anyhow::anyhow;
use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::{cast, filter_record_batch, sort_to_indices};
use arrow::datatypes::{Int64Type, TimestampNanosecondType};
use millrace_dataflow::{Batch, Channel, Fault, Inlet, Operator, OperatorFactory, Output};
use millrace_dataflow::{Rejection, Result, Segment, Time};
use millrace_sql::{Program, SqlError};

use super::groups::Groups;
use super::merge::merge;
use super::partials::window_starts;
use super::segments::Segments;
use super::{WindowedAggregation, late};
use crate::select::{Select, Selecting};

/// Turns partial results into one row for each key and window.
pub struct Tumbling {
    aggregation: Arc<WindowedAggregation>,
    results: Select,
}

impl Tumbling {
    /// The second half of `aggregation`.
    pub fn new(aggregation: Arc<WindowedAggregation>) -> Result<Self, SqlError> {
        let sql = &aggregation.sql;
        Ok(Self {
            results: Select(Program::new(sql.results.clone(), sql.group.clone())?),
            aggregation,
        })
    }
}

impl OperatorFactory for Tumbling {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Windows {
            aggregation: self.aggregation.clone(),
            results: self.results.in_channel(channel)?,
            segments: Segments::new(self.aggregation.clone()),
            watermark: Time::MIN,
        }))
    }
}

struct Windows {
    aggregation: Arc<WindowedAggregation>,
    results: Selecting,
    segments: Segments,
    watermark: Time,
}

impl Windows {
    fn reject_late(&self, partials: &RecordBatch, row: usize) -> Result<Rejection> {
        let [origin, Some(record)] = self.aggregation.layout.row(partials, row) else {
            return Err(Fault::fatal(anyhow!("combined rows arrived after their window closed")));
        };
        Ok(Rejection {
            reason: late(window_starts(partials)[row]),
            origin: origin.map(str::to_owned),
            record: record.to_owned(),
        })
    }

    /// The finished groups of closed windows, in the order of those windows.
    fn finish(&self, groups: Groups) -> Result<Batch> {
        let mut columns = groups.into_values()?;
        let starts = columns.remove(0).as_primitive::<Int64Type>().clone();
        let ends: Int64Array = starts.unary(|start| self.aggregation.window_end(start));
        let instants = |times: &Int64Array| times.reinterpret_cast::<TimestampNanosecondType>();
        columns.extend([&starts, &ends].map(|times| Arc::new(instants(times)) as ArrayRef));

        let schema = self.aggregation.sql.group.clone();
        let columns = columns.iter().zip(schema.fields()).map(|(c, f)| cast(c, f.data_type()));
        let rows = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?;
        // A result has the time of its window's last instant, so that windows can feed windows.
        let batch =
            Batch { rows, times: Some(ends.unary(|end| end - 1)), ranks: None, origins: None };
        if starts.values().is_sorted() {
            return Ok(batch);
        }
        Ok(batch.take(&sort_to_indices(&starts, None, None)?)?)
    }
}

impl Operator for Windows {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let starts = window_starts(&batch.rows).iter();
        let is_open = starts.map(|&start| !self.aggregation.is_closed(start, self.watermark));
        let is_open = BooleanArray::new(is_open.collect(), None);
        for row in (!is_open.values()).set_indices() {
            output.rejected.push(self.reject_late(&batch.rows, row)?);
        }
        let partials = self.aggregation.layout.store(&batch.rows)?;
        self.segments.add(filter_record_batch(&partials, &is_open)?)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        let closed = self.segments.take_closed(watermark);
        for groups in merge(&self.aggregation, &closed) {
            self.results.process(0, self.finish(groups?)?, output)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        Ok(self.segments.snapshot())
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        for partials in segments {
            self.segments.add(partials)?;
        }
        // These were emitted before the checkpoint.
        self.segments.take_closed(watermark);
        Ok(())
    }
}
