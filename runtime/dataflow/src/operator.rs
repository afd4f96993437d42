//! Steps between a source and a sink.

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;

use crate::{Batch, Channel, Rejection, Result, Time, Turn};

/// Makes the operator of each channel of a step.
pub trait OperatorFactory: Send + Sync {
    /// Starts one channel.
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>>;
}

/// Numbers the inputs that an operator tells apart, such as the sides of a join. Most have only 0.
pub type Inlet = usize;

/// One channel of a step. It does no I/O and never blocks.
pub trait Operator: Send {
    /// Takes a batch that is not empty.
    fn process(&mut self, inlet: Inlet, batch: Batch, output: &mut Output) -> Result<()>;

    /// Learns that the watermark has risen. What it emits precedes that watermark downstream.
    fn advance(&mut self, _watermark: Time, _output: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Learns that one of its several inlets has ended. It hears that again after a restore.
    fn end_inlet(&mut self, _inlet: Inlet, _output: &mut Output) -> Result<()> {
        Ok(())
    }

    /// The watermark that it passes on, which must stay behind any row that it may still emit.
    fn output_watermark(&self, input: Time) -> Time {
        input
    }

    /// The moment on the wall clock from which it wants to be woken.
    fn alarm(&self) -> Option<Time> {
        None
    }

    /// Learns that its alarm is due.
    fn wake(&mut self, _now: Time, _output: &mut Output) -> Result<()> {
        Ok(())
    }

    /// The inlets from which it holds more rows than it wants. What feeds them is paused, after a
    /// moment: blocking the inlet itself would trap barriers.
    fn congested_inlets(&self) -> Vec<Inlet> {
        Vec::new()
    }

    /// Meets a barrier. All that it holds must be emitted, or be in the segments it returns.
    fn checkpoint(&mut self, _output: &mut Output) -> Result<Vec<Segment>> {
        Ok(Vec::new())
    }

    /// Resumes, before any batch, from its key groups' rows of the last checkpoint's segments.
    fn restore(&mut self, _watermark: Time, _segments: Vec<RecordBatch>) -> Result<()> {
        Ok(())
    }
}

/// What one call to an operator gives.
#[derive(Debug, Default)]
pub struct Output {
    /// Rows for the next steps.
    pub batches: Vec<Batch>,
    /// Rows that could not be processed.
    pub rejected: Vec<Rejection>,
    /// Window markers, each of which stands after the rows up to its turn.
    pub markers: Vec<Turn>,
    /// How many rows were dropped on purpose.
    pub dropped: u64,
    /// Set by `process`, `end_inlet` or `advance` to have [`Operator::advance`] called next with the
    /// same watermark, so that a burst of results is never in memory all at once.
    pub has_more: bool,
    /// Tells a [queue](crate::Flow::Queues) that the next step cannot take rows now.
    pub is_blocked: bool,
}

/// Tells segments apart within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SegmentId(u64);

/// An immutable piece of keyed state. It is stored once, however many checkpoints hold it.
#[derive(Clone, Debug)]
pub struct Segment {
    id: SegmentId,
    rows: RecordBatch,
}

impl Segment {
    /// The column of a segment that holds each row's [`KeyGroup`](crate::KeyGroup).
    pub const KEY_GROUP_COLUMN: usize = 0;

    /// Seals rows as a segment.
    pub fn new(rows: RecordBatch) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: SegmentId(NEXT.fetch_add(1, Ordering::Relaxed)), rows }
    }

    /// Equal ids mean equal rows.
    pub fn id(&self) -> SegmentId {
        self.id
    }

    /// The state.
    pub fn rows(&self) -> &RecordBatch {
        &self.rows
    }
}
