//! The records that the job reads.

use super::world::World;

/// The partitions of `orders`. The records of `sensor` follow them, as one more.
pub const ORDER_PARTITIONS: usize = 3;
pub const SENSOR_PARTITION: usize = ORDER_PARTITIONS;

/// No key is in two partitions, so the input alone fixes the order of a key's results.
const KEYS_PER_PARTITION: usize = 2;
pub const KEYS: usize = (ORDER_PARTITIONS + 1) * KEYS_PER_PARTITION;

/// Ends a message that Kafka refuses.
pub const OVERSIZED: &str = " oversized";

#[derive(Clone, Copy)]
pub struct Record {
    pub key: usize,
    pub offset: usize,
    pub amount: usize,
    pub quality: Quality,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quality {
    Good,
    /// Its source rejects it.
    Malformed,
    /// It counts, but Kafka refuses what is made of it.
    Oversized,
}

impl Record {
    /// The text of a result or a dead letter that it gives rise to.
    pub fn line(&self, value: usize) -> String {
        let padding = if self.quality == Quality::Oversized { OVERSIZED } else { "" };
        format!("{}@{}={value}{padding}", self.key, self.offset)
    }
}

/// The records of each partition.
pub fn generate(world: &World) -> Vec<Vec<Record>> {
    let record = |partition: usize, offset| Record {
        key: partition * KEYS_PER_PARTITION + world.roll(0..=KEYS_PER_PARTITION - 1),
        offset,
        amount: world.roll(1..=99),
        quality: match world.roll(0..=23) {
            0 | 1 => Quality::Malformed,
            2 => Quality::Oversized,
            _ => Quality::Good,
        },
    };
    let records = |partition| (0..world.roll(4..=8)).map(|at| record(partition, at)).collect();
    (0..=SENSOR_PARTITION).map(records).collect()
}
