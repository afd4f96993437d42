//! The order of rows that have the same time. It follows from the input alone, never from the
//! width or from where batches end.
//!
//! A rank is a string of bits, ended by a one and padded with zeros. Rows that are made of one row
//! add to its string, so they stay between the same neighbours, however often that happens.

use crate::Time;

/// Orders rows of one time. From the highest bits on: source, partition, position and elements.
pub type Rank = i128;

/// A place in the order of all rows: a time, and a rank within it.
pub type Turn = (Time, Rank);

/// After every row of its time.
pub const LAST_RANK: Rank = (1 << 126) - 1;

const ELEMENT_BITS: u32 = 46;
const POSITION_BITS: u32 = 48;
const PARTITION_BITS: u32 = 20;

fn lowest(bits: u32, number: u64) -> Rank {
    Rank::from(number) & ((1 << bits) - 1)
}

fn ended(bits: Rank) -> Rank {
    (bits << 1 | 1) << (ELEMENT_BITS - 1)
}

/// The rank of the record at `position` in a partition of the job's source number `source`.
pub fn rank_of_record(source: usize, partition: usize, position: u64) -> Rank {
    let partition = (source as Rank) << PARTITION_BITS | lowest(PARTITION_BITS, partition as u64);
    ended(partition << POSITION_BITS | lowest(POSITION_BITS, position))
}

/// The rank of a row that no single record gave, from a hash of its content.
pub fn rank_of_hash(hash: u64) -> Rank {
    ended(hash.into())
}

/// The rank of one of several rows that were made of one. The first takes one bit and the millionth
/// 39. Past the last bit, neighbours share a rank.
pub fn rank_of_element(whole: Rank, index: u32) -> Rank {
    if whole == 0 {
        return 0;
    }
    // So many ones, a zero, and so many digits: longer codes sort after shorter ones.
    let (number, free) = (Rank::from(index) + 1, whole.trailing_zeros());
    let digits = number.ilog2();
    let (code, length) =
        (((1 << digits) - 1) << (digits + 1) | (number - (1 << digits)), 2 * digits + 1);
    let kept = length.min(free);
    rank_before(whole) | ((code >> (length - kept)) << 1 | 1) << (free - kept)
}

/// Just before a row, and all that are made of it.
pub fn rank_before(rank: Rank) -> Rank {
    rank & rank.wrapping_sub(1)
}

/// Just after them.
pub fn rank_after(rank: Rank) -> Rank {
    rank | rank.wrapping_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_of_elements_stay_in_order_and_between_their_neighbours() {
        let mut ranks = Vec::new();
        for record in (0..3).map(|position| rank_of_record(999, 7, position)) {
            ranks.push(rank_before(record));
            for outer in [0, 1, 2, 3, 30].map(|index| rank_of_element(record, index)) {
                let inner = [0, 1, 2, 6, 7, 65_536, 200_000];
                ranks.extend(inner.map(|index| rank_of_element(outer, index)));
                ranks.push(rank_after(outer));
            }
            ranks.push(rank_after(record));
        }
        assert!(ranks.is_sorted());
        ranks.dedup();
        assert_eq!(ranks.len(), 3 * (5 * 8 + 2));
    }

    #[test]
    fn without_bits_to_spare_the_order_is_still_never_reversed() {
        let crowded = rank_of_element(rank_of_hash(u64::MAX), 1 << 21);
        assert!(Vec::from_iter((0..99).map(|index| rank_of_element(crowded, index))).is_sorted());
    }
}
