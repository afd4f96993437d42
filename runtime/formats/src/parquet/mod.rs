//! The format Parquet, which only files can have.

mod read;
mod write;

pub(crate) use self::read::Reader;
pub(crate) use self::write::{Writer, is_writable};
