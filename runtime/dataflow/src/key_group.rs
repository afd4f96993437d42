//! Files keys under a fixed number of groups, so that a rescale moves whole groups.
//!
//! Checkpoints depend on this hash: it must never change. It sees values, not Arrow layouts, so a
//! key keeps its group when a library upgrade picks another string or integer type for it.

use arrow::array::{Array, ArrayRef, AsArray, UInt16Array};
use arrow::compute::cast;
use arrow::datatypes::{ArrowPrimitiveType, TimestampNanosecondType};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, UInt64Type};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The number of key groups, and so the greatest width.
pub const KEY_GROUPS: usize = 1024;

/// A number below [`KEY_GROUPS`]. Higher ones file state that has no key.
pub type KeyGroup = u16;

/// Files state of which every channel holds the same copy.
pub const EVERY_CHANNEL: KeyGroup = KeyGroup::MAX;

/// Files state that stays with a channel, or after a scale-down with the one that it is dealt to.
pub fn channel_group(channel: usize) -> KeyGroup {
    (KEY_GROUPS + channel) as KeyGroup
}

/// The key group of each of `len` rows, whose key is the given columns.
pub fn key_groups(key: &[ArrayRef], len: usize) -> Result<UInt16Array, ArrowError> {
    let hashes = row_hashes(key, len)?.into_iter();
    Ok(UInt16Array::from_iter_values(hashes.map(|hash| (hash % KEY_GROUPS as u64) as KeyGroup)))
}

/// The hash of each of `len` rows of the given columns.
pub fn row_hashes(columns: &[ArrayRef], len: usize) -> Result<Vec<u64>, ArrowError> {
    let mut hashes = vec![0; len];
    columns.iter().try_for_each(|column| mix_column(column, &mut hashes))?;
    Ok(hashes)
}

/// Hashes each value with its row's hash so far as the seed. A null hashes as no bytes.
fn mix_column(column: &ArrayRef, hashes: &mut [u64]) -> Result<(), ArrowError> {
    use DataType::*;
    match column.data_type() {
        UInt64 => mix_numbers::<UInt64Type>(column, hashes, u64::to_le_bytes),
        number if number.is_integer() => mix_numbers::<Int64Type>(column, hashes, i64::to_le_bytes),
        number if number.is_floating() => {
            // Adding zero turns -0.0 into 0.0.
            mix_numbers::<Float64Type>(column, hashes, |value| (value + 0.0).to_le_bytes())
        }
        Timestamp(TimeUnit::Nanosecond, None) => {
            mix_numbers::<TimestampNanosecondType>(column, hashes, i64::to_le_bytes)
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            mix(cast(column, &Binary)?.as_binary::<i32>().iter(), hashes);
            Ok(())
        }
        _ => {
            let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
            let text = |row| column.is_valid(row).then(|| formatter.value(row).to_string());
            mix((0..column.len()).map(text), hashes);
            Ok(())
        }
    }
}

fn mix_numbers<T: ArrowPrimitiveType>(
    column: &ArrayRef,
    hashes: &mut [u64],
    bytes: impl Fn(T::Native) -> [u8; 8],
) -> Result<(), ArrowError> {
    let numbers = cast(column, &T::DATA_TYPE)?;
    mix(numbers.as_primitive::<T>().iter().map(|number| number.map(&bytes)), hashes);
    Ok(())
}

fn mix(values: impl Iterator<Item = Option<impl AsRef<[u8]>>>, hashes: &mut [u64]) {
    for (hash, value) in hashes.iter_mut().zip(values) {
        *hash = xxh3_64_with_seed(value.as_ref().map_or(&[], AsRef::as_ref), *hash);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{BooleanArray, Float64Array, Int32Array, Int64Array};
    use arrow::array::{StringArray, StringViewArray, TimestampNanosecondArray};

    use super::*;

    fn group(key: &[ArrayRef]) -> KeyGroup {
        key_groups(key, 1).unwrap().value(0)
    }

    fn column(array: impl Array + 'static) -> ArrayRef {
        Arc::new(array)
    }

    /// The groups are from the reference xxHash library. If one changes, checkpoints are misread.
    #[test]
    fn the_hash_is_pinned() {
        let (text, number) = (StringArray::from(vec!["EWR"]), Int64Array::from(vec![-42]));
        let cases = [
            (vec![], 0),
            (vec![column(text.clone())], 962),
            (vec![column(StringViewArray::from(vec!["EWR"]))], 962),
            (vec![column(number.clone())], 619),
            (vec![column(Int32Array::from(vec![-42]))], 619),
            (vec![column(TimestampNanosecondArray::from(vec![-42]))], 619),
            (vec![column(Int64Array::new_null(1))], 194),
            (vec![column(Float64Array::from(vec![0.0]))], 217),
            (vec![column(Float64Array::from(vec![-0.0]))], 217),
            (vec![column(BooleanArray::from(vec![true]))], 553),
            (vec![column(text), column(number)], 325),
        ];
        for (key, expected) in cases {
            assert_eq!(group(&key), expected, "{key:?}");
        }
    }
}
