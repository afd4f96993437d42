//! Notices partitions that come or go while a source is being read.

use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::{Context, Fetched, Position, Progress, Reader, Remark, Result};
use parking_lot::Mutex;

use super::client::Client;
use super::routine::Routine;
use super::topics::{Sizes, Topics};

const LOOK_UP_EVERY: Duration = Duration::from_secs(1);
/// Patterns need the list of all topics, which may be long.
const LIST_EVERY: Duration = Duration::from_secs(5);

/// The one partition of a source whose patterns match nothing yet. Without it the source would
/// count as finished, and with a position for it the first topic counts as a new one.
pub(super) const VACANCY: &str = "(no topic)";

/// What the engine has been told of a source's partitions.
#[derive(Clone, Default)]
pub(super) struct Discovery(Arc<Mutex<Option<Sizes>>>);

impl Discovery {
    /// Keeps the oldest list, as channels ask one after another and any answer may be dealt out.
    pub fn note(&self, sizes: &Sizes) {
        self.0.lock().get_or_insert_with(|| sizes.clone());
    }

    /// Asks for a new deal whenever the topics differ from that list.
    pub fn start(&self, topics: Topics, client: Client, context: Context) -> Result<Routine> {
        let (listed, dealt) = (self.0.clone(), self.0.lock().clone());
        let period = if topics.has_patterns() { LIST_EVERY } else { LOOK_UP_EVERY };
        Routine::start("kafka-topics", period, move || {
            if let (Ok(now), Some(dealt)) = (topics.sizes(&client), &dealt)
                && now != *dealt
            {
                *listed.lock() = Some(now);
                context.remark(Remark::Repartitioned);
            }
        })
    }
}

/// Reads the [`VACANCY`].
pub(super) struct Vacancy {
    pub context: Context,
    pub _discovery: Option<Routine>,
}

impl Reader for Vacancy {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        self.context.host.pause(patience).map(|()| None)
    }

    fn progress(&self, _: usize) -> Progress {
        Progress::Behind
    }

    fn position(&self, _: usize) -> Position {
        Position::Null
    }
}
