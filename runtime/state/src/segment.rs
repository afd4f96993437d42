//! State segments as Arrow IPC streams.

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::Buffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::UInt16Type;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use millrace_dataflow::{KeyGroup, Segment};

/// A segment as it is stored.
pub fn encode_segment(segment: &Segment) -> Result<Bytes, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), segment.rows().schema_ref())?;
    writer.write(segment.rows())?;
    Ok(writer.into_inner()?.into())
}

/// The rows of a stored segment. They share the memory of `bytes`, if that is aligned.
pub fn decode_segment(bytes: Bytes) -> Result<RecordBatch, ArrowError> {
    let mut bytes = Buffer::from(bytes);
    let rows = StreamDecoder::new().decode(&mut bytes)?;
    rows.ok_or_else(|| ArrowError::IpcError("the segment has no rows".to_owned()))
}

/// The rows of a segment in the key groups for which `owns` is true. If that is all of them,
/// nothing is copied.
pub fn in_key_groups(
    rows: &RecordBatch,
    owns: impl Fn(KeyGroup) -> bool,
) -> Result<RecordBatch, ArrowError> {
    let groups = rows.column(Segment::KEY_GROUP_COLUMN).as_primitive::<UInt16Type>();
    filter_record_batch(rows, &BooleanArray::from_unary(groups, owns))
}
