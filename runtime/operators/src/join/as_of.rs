//! Joins each left row with the right side's last rows as of its own time.

use arrow::array::RecordBatch;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rank, Result};
use millrace_dataflow::{Segment, Time};

use super::recent::{Recency, Recent};
use super::{Join, LEFT};
use crate::state::{Filing, Paged, Sequencer};

/// The operation `join` with `last`, for rows that are taken in the order of their times.
pub struct AsOfJoin {
    /// The sides, and which of their rows match.
    pub join: Join,
    /// Which right rows a left row meets.
    pub recency: Recency,
    /// Whether ranks say which right rows of its own time a left row sees. Else it sees them all.
    pub shares_source: bool,
}

impl OperatorFactory for AsOfJoin {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        let (left, filing) = (&self.join.sides[LEFT], Filing::ByKey(self.join.key_columns));
        Ok(Box::new(Joining {
            shares_source: self.shares_source,
            waiting: Sequencer::new("waiting", left.input.clone(), filing),
            recent: Recent::new(&self.join, self.recency, true, channel)?,
            passed: Paged::default(),
            watermark: Time::MIN,
        }))
    }
}

struct Joining {
    shares_source: bool,
    /// Left rows, until no earlier right row can come.
    waiting: Sequencer,
    recent: Recent,
    /// By slot, how many of a key's rows precede every left row that is still to be joined.
    passed: Paged<usize>,
    watermark: Time,
}

impl Joining {
    fn keep(&mut self, rights: &Batch) -> Result<()> {
        let slots = self.recent.keys.hold(rights)?;
        self.recent.kept.insert(rights, &slots).map(drop)
    }

    /// Drops the rows that enough others have followed before `earliest`.
    fn drop_superseded(&mut self, earliest: Time) {
        let Recent { recency: Recency::Rows(count), kept, keys, .. } = &mut self.recent else {
            return;
        };
        while let Some(slot) = kept.next_aged(earliest) {
            match self.passed.reach(slot as usize) {
                passed if passed < count => *passed += 1,
                _ => kept.drop_first(slot, keys),
            }
        }
    }
}

impl Operator for Joining {
    fn process(&mut self, side: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let settings = &self.recent.pairing.join.sides[side];
        let mut batch = settings.order.on_time(batch, self.watermark, output)?;
        if !settings.is_outer {
            batch = batch.filter(&self.recent.keys.are_whole(&batch))?;
        }
        if side == LEFT { self.waiting.push(&batch) } else { self.keep(&batch) }
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        while !self.recent.give_pairs(output)? {
            let Some(lefts) = self.waiting.pop(watermark)? else {
                self.recent.drop_expired(watermark);
                self.drop_superseded(watermark);
                break;
            };
            let sight = |(time, rank)| (time, if self.shares_source { rank } else { Rank::MAX });
            self.recent.look_up(lefts, sight, None)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        Ok([self.waiting.snapshot()?, self.recent.kept.store.snapshot()?].concat())
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        self.recent.kept.restore(&segments, &mut self.recent.keys)?;
        self.waiting.restore(&segments)
    }
}
