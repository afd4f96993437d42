//! The blocks of container files: their compression, and writing them.

use std::io::{self, Read, Write};

use flate2::read::{DeflateDecoder, DeflateEncoder};

use super::{AvroSchema, write};
use crate::{Compression, FormatError, MAX_RECORD_BYTES};

pub(super) const MAGIC: &[u8; 4] = b"Obj\x01";

/// What ends the header and each block.
pub(super) type SyncMarker = [u8; 16];

/// A block is written once it has this much.
const BLOCK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
}

impl Codec {
    pub fn named(name: &[u8]) -> Result<Self, FormatError> {
        match name {
            b"null" => Ok(Self::Null),
            b"deflate" => Ok(Self::Deflate),
            b"snappy" => Ok(Self::Snappy),
            b"zstandard" => Ok(Self::Zstandard),
            other => Err(FormatError::Unreadable(format!(
                "its Avro codec `{}` is not supported; use deflate, snappy or zstandard",
                other.escape_ascii()
            ))),
        }
    }

    pub fn decompress(self, block: Vec<u8>) -> Result<Vec<u8>, FormatError> {
        match self {
            Self::Null => Ok(block),
            Self::Deflate => bounded(DeflateDecoder::new(&block[..])),
            Self::Zstandard => bounded(zstd::Decoder::new(&block[..])?),
            Self::Snappy => {
                let (packed, checksum) =
                    block.split_last_chunk().ok_or_else(|| damaged("it is empty"))?;
                within_limit(snap::raw::decompress_len(packed).map_err(damaged)?)?;
                let plain = snap::raw::Decoder::new().decompress_vec(packed).map_err(damaged)?;
                let is_intact = crc32fast::hash(&plain) == u32::from_be_bytes(*checksum);
                is_intact.then_some(plain).ok_or_else(|| damaged("its checksum is wrong"))
            }
        }
    }
}

fn bounded(decoder: impl Read) -> Result<Vec<u8>, FormatError> {
    let mut plain = Vec::new();
    within_limit(
        decoder.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut plain).map_err(damaged)?,
    )?;
    Ok(plain)
}

pub(super) fn within_limit(bytes: usize) -> Result<usize, FormatError> {
    (bytes <= MAX_RECORD_BYTES).then_some(bytes).ok_or_else(|| {
        let limit = MAX_RECORD_BYTES >> 20;
        FormatError::Unreadable(format!("an Avro block is larger than the limit of {limit} MiB"))
    })
}

pub(super) fn damaged(how: impl std::fmt::Display) -> FormatError {
    FormatError::Unreadable(format!("an Avro block is damaged: {how}"))
}

/// Writes a container file.
pub(crate) struct ContainerWriter<W> {
    out: W,
    compression: Option<Compression>,
    marker: SyncMarker,
    block: Vec<u8>,
    count: i64,
}

impl<W: Write> ContainerWriter<W> {
    pub fn start(
        mut out: W,
        schema: &AvroSchema,
        compression: Option<Compression>,
    ) -> io::Result<Self> {
        let codec = match compression {
            None => "null",
            Some(Compression::Gzip) => "deflate",
            Some(Compression::Zstd) => "zstandard",
        };
        let marker = uuid::Uuid::new_v4().into_bytes();
        let mut header = MAGIC.to_vec();
        write::long(2, &mut header);
        for text in ["avro.schema", &schema.text, "avro.codec", codec] {
            write::bytes(text.as_bytes(), &mut header);
        }
        write::long(0, &mut header);
        header.extend(marker);
        out.write_all(&header)?;
        Ok(Self { out, compression, marker, block: Vec::new(), count: 0 })
    }

    pub fn append(&mut self, datum: &[u8]) -> io::Result<()> {
        self.block.extend_from_slice(datum);
        self.count += 1;
        if self.block.len() < BLOCK_BYTES { Ok(()) } else { self.end_block() }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.count > 0 {
            self.end_block()?;
        }
        Ok(self.out)
    }

    fn end_block(&mut self) -> io::Result<()> {
        let (mut plain, mut packed) = (&self.block[..], Vec::new());
        match self.compression {
            None => plain.read_to_end(&mut packed),
            Some(Compression::Gzip) => {
                DeflateEncoder::new(plain, flate2::Compression::default()).read_to_end(&mut packed)
            }
            Some(Compression::Zstd) => {
                zstd::stream::read::Encoder::new(plain, 0)?.read_to_end(&mut packed)
            }
        }?;
        let mut framed = Vec::new();
        write::long(self.count, &mut framed);
        write::bytes(&packed, &mut framed);
        framed.extend(self.marker);
        self.block.clear();
        self.count = 0;
        self.out.write_all(&framed)
    }
}
