//! Reading Avro's container files.

use std::collections::HashMap;

use bytes::{Buf, Bytes};

use super::block::{Codec, MAGIC, SyncMarker, damaged, within_limit};
use super::read::{Cursor, unzigzag};
use super::schema::Schema;
use super::{AvroSchema, Resolver};
use crate::decode::{ByteStream, ChunkReader, MAX_CHUNK_RECORDS};
use crate::value::{Misfit, Table};
use crate::{Chunk, Contents, Decoding, FilePosition, FormatError, Records};

/// Gives a file's records block by block.
pub(crate) struct ContainerReader {
    decoding: Decoding,
    resolver: Resolver,
    stream: ByteStream,
    header: Header,
    block: Block,
    /// How many of the file's records have been read.
    done: u64,
}

struct Header {
    schema: Schema,
    codec: Codec,
    marker: SyncMarker,
}

/// What is left of a block.
#[derive(Default)]
struct Block {
    bytes: Bytes,
    count: u64,
}

impl ContainerReader {
    /// Blocks say how many records they hold, so those before `from` are passed over still packed.
    pub fn open(
        decoding: &Decoding,
        schema: Option<&AvroSchema>,
        contents: &Contents,
        from: FilePosition,
    ) -> Result<Self, FormatError> {
        let mut stream = contents.stream(0)?;
        let header = Header::read(&mut stream)?;
        let resolver = Resolver::new(schema, decoding.schema.fields());
        let (decoding, block) = (decoding.clone(), Block::default());
        let mut this = Self { decoding, resolver, stream, header, block, done: 0 };
        while this.done < from.line {
            let (count, packed) = this.next_block()?.ok_or(FormatError::Shrunk)?;
            let skipped = count.min(from.line - this.done);
            this.done += skipped;
            if skipped < count {
                let mut bytes = Bytes::from(this.header.codec.decompress(packed)?);
                let mut cursor = Cursor::new(&this.header.schema, &bytes);
                (0..skipped).try_for_each(|_| cursor.datum().map(drop)).map_err(damaged)?;
                bytes.advance(bytes.len() - cursor.remaining());
                this.block = Block { bytes, count: count - skipped };
            }
        }
        Ok(this)
    }

    /// The number of records in the next block, and its bytes as they are stored.
    fn next_block(&mut self) -> Result<Option<(u64, Vec<u8>)>, FormatError> {
        if self.stream.is_at_end()? {
            return Ok(None);
        }
        let count = within_limit(size(&mut self.stream)?)?;
        let packed = bytes(&mut self.stream)?;
        if self.stream.array()? != self.header.marker {
            return Err(damaged("it does not end with the file's marker"));
        }
        Ok(Some((count as u64, packed)))
    }
}

impl ChunkReader for ContainerReader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, FormatError> {
        while self.block.count == 0 {
            let Some((count, packed)) = self.next_block()? else { return Ok(None) };
            self.block = Block { bytes: self.header.codec.decompress(packed)?.into(), count };
        }

        let (schema, Block { bytes, count }) = (&self.header.schema, &mut self.block);
        let (mut cursor, mut table) = (Cursor::new(schema, bytes), Table::new(&self.decoding));
        let (mut ranges, mut lines, mut end) = (Vec::new(), Vec::new(), 0);
        while *count > 0 && lines.len() < MAX_CHUNK_RECORDS {
            let start = end;
            let (record, taken) = match cursor.datum() {
                Ok(datum) => {
                    end = bytes.len() - cursor.remaining();
                    (self.resolver.record(datum, schema), 1)
                }
                Err(misfit) => {
                    end = bytes.len();
                    let reason = format!("{misfit}; this spoils the block's last {count} records");
                    (Err(Misfit::new(reason)), *count)
                }
            };
            table.push(record);
            ranges.push(start..end);
            lines.push(self.done + 1);
            self.done += taken;
            *count -= taken;
        }
        if *count == 0 && end < bytes.len() {
            return Err(damaged("it holds more than the records that it counts"));
        }
        let decoded = table.finish()?;
        let records = Some(Records::new(bytes.split_to(end), ranges));
        Ok(Some(Chunk { records, lines, decoded }))
    }

    fn position(&self) -> FilePosition {
        FilePosition { offset: 0, line: self.done }
    }
}

impl Header {
    fn read(stream: &mut ByteStream) -> Result<Self, FormatError> {
        if stream.array()? != *MAGIC {
            return Err(FormatError::Unreadable("it is not an Avro container file".to_owned()));
        }
        let mut settings = HashMap::new();
        loop {
            let count = unzigzag(stream.varint()?);
            match count {
                0 => break,
                ..0 => drop(stream.varint()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                settings.insert(bytes(stream)?, bytes(stream)?);
                within_limit(stream.offset() as usize)?;
            }
        }
        let setting = |key: &str| settings.get(key.as_bytes()).map(Vec::as_slice);
        let text = String::from_utf8_lossy(setting("avro.schema").unwrap_or_default());
        let schema = Schema::parse(&text, []).map_err(|reason| {
            FormatError::Unreadable(format!("its Avro schema is invalid: {reason}"))
        })?;
        let codec = Codec::named(setting("avro.codec").unwrap_or(b"null"))?;
        Ok(Self { schema, codec, marker: stream.array()? })
    }
}

fn size(stream: &mut ByteStream) -> Result<usize, FormatError> {
    unzigzag(stream.varint()?).try_into().map_err(|_| damaged("a size is negative"))
}

fn bytes(stream: &mut ByteStream) -> Result<Vec<u8>, FormatError> {
    let (size, mut bytes) = (within_limit(size(stream)?)?, Vec::new());
    stream.append_to(&mut bytes, size)?;
    Ok(bytes)
}
