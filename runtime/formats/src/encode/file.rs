//! Writing a whole file, in any format.

use std::io::{self, Write};

use arrow::array::RecordBatch;

use super::Encoding;
use super::typed::Target;
use crate::avro::ContainerWriter;
use crate::compression::Compressor;
use crate::{Compression, Failure, Format, FormatError, parquet};

/// Writes one file, which is whole only once it is finished.
pub struct FileEncoder<W: Write + Send> {
    encoding: Encoding,
    body: Body<W>,
    buffer: Vec<u8>,
}

enum Body<W: Write + Send> {
    Lines(Compressor<W>),
    /// Each record follows its length.
    Delimited(Compressor<W>),
    Avro(ContainerWriter<W>),
    Parquet(Box<parquet::Writer<W>>),
}

impl Encoding {
    /// Starts a file. Avro and Parquet compress their blocks, and the others the file as a whole.
    pub fn file<W: Write + Send>(
        &self,
        out: W,
        compression: Option<Compression>,
    ) -> io::Result<FileEncoder<W>> {
        let body = match self.typed.as_ref().map(|typed| &typed.target) {
            Some(Target::Avro(schema)) => {
                Body::Avro(ContainerWriter::start(out, schema, compression)?)
            }
            Some(Target::Protobuf(_)) => Body::Delimited(Compressor::new(out, compression)?),
            None if self.format == Format::Parquet => {
                Body::Parquet(parquet::Writer::start(out, &self.fields, compression)?.into())
            }
            None => {
                let mut out = Compressor::new(out, compression)?;
                out.write_all(&self.file_header())?;
                Body::Lines(out)
            }
        };
        Ok(FileEncoder { encoding: self.clone(), body, buffer: Vec::new() })
    }

    /// The extension of such files, as in `csv.gz`.
    pub fn file_extension(&self, compression: Option<Compression>) -> String {
        let own = self.format.extension();
        match (&self.format, compression) {
            (Format::Avro { .. } | Format::Parquet, _) | (_, None) => own.to_owned(),
            (_, Some(compression)) => format!("{own}.{}", compression.extension()),
        }
    }
}

impl<W: Write + Send> FileEncoder<W> {
    /// Appends `rows`, apart from those that it gives back as failures.
    pub fn write(&mut self, rows: &RecordBatch) -> Result<Vec<Failure>, FormatError> {
        let Self { encoding, body, buffer } = self;
        buffer.clear();
        match body {
            Body::Lines(out) => {
                encoding.append_to_file(rows, buffer);
                out.write_all(buffer)?;
                Ok(Vec::new())
            }
            Body::Delimited(out) => {
                let encoded = encoding.messages(rows)?;
                for record in encoded.successes() {
                    prost::encoding::encode_varint(record.len() as u64, buffer);
                    buffer.extend_from_slice(record);
                }
                out.write_all(buffer)?;
                Ok(encoded.failures)
            }
            Body::Avro(container) => {
                let encoded = encoding.messages(rows)?;
                encoded.successes().try_for_each(|datum| container.append(datum))?;
                Ok(encoded.failures)
            }
            Body::Parquet(writer) => writer.write(&encoding.columns(rows)).map(|()| Vec::new()),
        }
    }

    /// Ends the file.
    pub fn finish(self) -> io::Result<W> {
        match self.body {
            Body::Lines(out) | Body::Delimited(out) => out.finish(),
            Body::Avro(container) => container.finish(),
            Body::Parquet(writer) => writer.finish(),
        }
    }
}
