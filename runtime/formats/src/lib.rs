//! Bytes to Arrow batches and back.
//!
//! A [`Decoding`] turns messages or files into batches, and a record that does not decode fails
//! alone. An [`Encoding`] turns batches into messages or files. Both are checked once, when a job
//! is planned. `docs/formats.md` and `docs/binary-formats.md` list what each format accepts and
//! writes.

mod avro;
mod compression;
mod decode;
mod encode;
mod error;
mod format;
mod json_type;
mod parquet;
mod protobuf;
mod records;
mod registry;
mod rules;
mod secret;
#[cfg(test)]
mod testing;
mod value;
mod web;

pub use avro::AvroSchema;
pub use compression::Compression;
pub use decode::{
    Chunk, Contents, Decoded, Decoding, Failure, FileDecoder, FilePosition, MAX_RECORD_BYTES,
    MessageDecoder, parse_timestamp,
};
pub use encode::{Encoded, Encoding, FileEncoder};
pub use error::FormatError;
pub use format::{CsvOptions, Format, extension};
pub use json_type::*;
pub use protobuf::ProtoSchema;
pub use records::{Records, RecordsBuilder};
pub use registry::Registry;
pub use rules::Rules;
pub use secret::{Credentials, Secret};
pub use web::{http_client, tls_config};
pub use {decode::TimeFormat, decode::documents::*, encode::to_json};
