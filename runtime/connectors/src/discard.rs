//! The sink `discard`.

use bytes::Bytes;
use millrace_dataflow::{Batch, Committer, Context, Guarantee, Rejection, Result, Sink};
use millrace_dataflow::{Staging, Writer, foreign_output};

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
        Ok(Box::new(NothingStaged))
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

/// The committer of a sink whose writers stage nothing.
pub(crate) struct NothingStaged;

impl Committer for NothingStaged {
    fn release(&mut self, _: u64, _: Bytes) -> Result<()> {
        Err(foreign_output())
    }
}
