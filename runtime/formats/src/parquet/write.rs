//! Writing Parquet files.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression as Codec;
use parquet::file::properties::WriterProperties;

use super::map_leaves;
use crate::value::{Slot, convert_column};
use crate::{Compression, FormatError, is_json};

/// A row group is held in memory until it has this much.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(crate) struct Writer<W: Write + Send> {
    schema: SchemaRef,
    inner: ArrowWriter<W>,
}

impl<W: Write + Send> Writer<W> {
    pub fn start(out: W, columns: &Fields, compression: Option<Compression>) -> io::Result<Self> {
        let codec = match compression {
            None => Codec::SNAPPY,
            Some(Compression::Gzip) => Codec::GZIP(Default::default()),
            Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
        };
        let schema = Arc::new(Schema::new(Fields::from_iter(columns.iter().map(stored))));
        let properties = WriterProperties::builder().set_compression(codec).build();
        Ok(Self { inner: ArrowWriter::try_new(out, schema.clone(), Some(properties))?, schema })
    }

    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<(), FormatError> {
        let columns = columns.iter().zip(self.schema.fields());
        // Only `json` changes its type, and any of its values is text.
        let columns = columns
            .map(|(column, field)| convert_column(column, &Slot::of(field), &mut Vec::new()));
        let rows = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?;
        self.inner.write(&rows).map_err(io::Error::from)?;
        if self.inner.memory_size() >= ROW_GROUP_BYTES {
            self.inner.flush().map_err(io::Error::from)?;
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<W> {
        Ok(self.inner.into_inner()?)
    }
}

/// Whether Parquet has a type for this.
pub(crate) fn is_writable(data_type: &DataType) -> bool {
    match data_type {
        DataType::Interval(_) | DataType::Union(..) => false,
        DataType::List(part) | DataType::LargeList(part) | DataType::Map(part, _) => {
            is_writable(part.data_type())
        }
        DataType::Struct(fields) => {
            !fields.is_empty() && fields.iter().all(|field| is_writable(field.data_type()))
        }
        _ => true,
    }
}

/// A column as the file has it, with text in the place of `json`.
fn stored(column: &FieldRef) -> Field {
    let text = &mut |leaf: &DataType| if is_json(leaf) { DataType::Utf8 } else { leaf.clone() };
    Field::new(column.name(), map_leaves(column.data_type(), text), true)
}
