//! The order of rows that have the same time. It follows from the input alone, never from the
//! width or from where batches end.

use crate::Time;

/// Orders rows of one time. From the highest bits on: source, partition, position and element.
pub type Rank = i128;

/// A place in the order of all rows: a time, and a rank within it.
pub type Turn = (Time, Rank);

/// After every row of its time.
pub const LAST_RANK: Rank = (1 << 126) - 1;

const ELEMENT_BITS: u32 = 32;
const POSITION_BITS: u32 = 56;
const PARTITION_BITS: u32 = 24;

fn lowest(bits: u32, number: impl Into<Rank>) -> Rank {
    number.into() & ((1 << bits) - 1)
}

/// The rank of the record at `position` in a partition of the job's source number `source`.
pub fn rank_of_record(source: usize, partition: usize, position: u64) -> Rank {
    let partition = (source as Rank) << PARTITION_BITS | lowest(PARTITION_BITS, partition as u64);
    (partition << POSITION_BITS | lowest(POSITION_BITS, position)) << ELEMENT_BITS
}

/// The rank of a row that no single record gave, from a hash of its content.
pub fn rank_of_hash(hash: u64) -> Rank {
    Rank::from(hash) << ELEMENT_BITS
}

/// The rank of one of several rows that were made of one. Elements of elements stay in order too.
pub fn rank_of_element(whole: Rank, index: u32) -> Rank {
    let outer = lowest(ELEMENT_BITS, whole);
    whole - outer + lowest(ELEMENT_BITS, (outer << (ELEMENT_BITS / 2)) + Rank::from(index))
}
