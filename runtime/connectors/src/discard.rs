//! The sink `discard`.

use bytes::Bytes;
use millrace_dataflow::{Batch, Committer, Context, Guarantee, Rejection, Result, Sink};
use millrace_dataflow::{Remake, Staging, Writer};

/// Drops every row.
pub struct DiscardSink;

impl Sink for DiscardSink {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn is_staged(&self) -> bool {
        false
    }

    fn committer(&self, _: &Context, _: usize) -> Result<Box<dyn Committer>> {
        Ok(Box::new(Self))
    }

    fn writer(&self, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Self))
    }
}

impl Writer for DiscardSink {
    fn write(&mut self, _: &Batch, _: &mut Vec<Rejection>) -> Result<()> {
        Ok(())
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        Ok(None)
    }
}

/// Drops what was staged before an edit too, which is the way to give such output up.
impl Committer for DiscardSink {
    fn release(&mut self, _: u64, _: Bytes) -> Result<()> {
        Ok(())
    }

    fn release_unstored(&mut self, _: u64, _: Option<Bytes>, _: Remake<'_>) -> Result<()> {
        Ok(())
    }
}
