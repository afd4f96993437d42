//! Rejected rows on their way to the store.

use anyhow::anyhow;
use millrace_dataflow::{Fault, Node, OnError, Rejection, Result};
use millrace_formats::{Encoding, Format};
use millrace_state::{Bundle, StagedDeadLetters};

use super::in_step;

#[derive(Default)]
pub struct DeadLetterLines {
    json: Vec<u8>,
    rows: u64,
}

impl DeadLetterLines {
    pub fn add(&mut self, node: &Node, rejected: &[Rejection]) -> Result<()> {
        if rejected.is_empty() {
            return Ok(());
        }
        require_tolerated(node, rejected)?;
        let rows = Rejection::into_rows(&node.step, rejected);
        Encoding::rows(Format::Json, rows.schema())?.append_to_file(&rows, &mut self.json);
        self.rows += rejected.len() as u64;
        Ok(())
    }

    pub fn append(&mut self, more: Self) {
        self.json.extend(more.json);
        self.rows += more.rows;
    }

    pub fn bytes(&self) -> usize {
        self.json.len()
    }

    /// Puts them into a bundle, if there are any.
    pub fn stage(self, bundle: &mut Bundle) -> Option<StagedDeadLetters> {
        (self.rows > 0)
            .then(|| StagedDeadLetters { blob: bundle.add(self.json.into()), rows: self.rows })
    }
}

/// Fails if there is a rejected row and its step has `onError: fail`.
pub fn require_tolerated(node: &Node, rejected: &[Rejection]) -> Result<()> {
    match rejected.first().filter(|_| node.on_error == OnError::Fail) {
        Some(Rejection { reason, origin, .. }) => {
            let row = origin.as_deref().unwrap_or("a row");
            let cause = anyhow!("{row} was rejected, and `onError` is `fail`: {reason}");
            Err(in_step(node)(Fault::fatal(cause)))
        }
        None => Ok(()),
    }
}
