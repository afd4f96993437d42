//! State segments as Arrow IPC streams.

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::UInt16Type;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use millrace_dataflow::{KeyGroup, Segment};

/// A segment as it is stored.
pub fn encode_segment(segment: &Segment) -> Result<Bytes, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), segment.rows().schema_ref())?;
    writer.write(segment.rows())?;
    Ok(writer.into_inner()?.into())
}

/// The rows of a stored segment that lie in the key groups for which `owns` is true.
pub fn decode_segment(
    bytes: &[u8],
    owns: impl Fn(KeyGroup) -> bool,
) -> Result<RecordBatch, ArrowError> {
    let rows = StreamReader::try_new(bytes, None)?.next();
    let rows = rows.ok_or_else(|| ArrowError::IpcError("the segment has no rows".to_owned()))??;
    let groups = rows.column(Segment::KEY_GROUP_COLUMN).as_primitive::<UInt16Type>();
    filter_record_batch(&rows, &BooleanArray::from_unary(groups, owns))
}
