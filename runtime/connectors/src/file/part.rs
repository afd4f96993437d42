//! The names of part files: `part-INCARNATION-STEP-EPOCH-SEQUENCE-WRITER.EXTENSION`.

use millrace_dataflow::{Context, Epoch};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// Names the parts of one writer, so that they sort in the order of writing and collide with none
/// of another job, step, channel or epoch.
pub(super) struct PartNames {
    prefix: String,
    epoch: Epoch,
    writer: usize,
}

impl PartNames {
    pub fn new(context: &Context, writer: usize) -> Self {
        let step = utf8_percent_encode(&context.step, ESCAPED);
        let prefix = format!("part-{}-{step}-", context.identity.incarnation);
        Self { prefix, epoch: context.epoch, writer }
    }

    pub fn name(&self, sequence: u64, extension: &str) -> String {
        let Self { prefix, epoch, writer } = self;
        format!("{prefix}{epoch}-{sequence:010}-{writer:04}.{extension}")
    }

    /// Whether this writer left the file unfinished in an earlier epoch.
    pub fn is_abandoned(&self, file_name: &str) -> bool {
        self.author(file_name)
            .is_some_and(|(epoch, writer)| writer == self.writer && epoch < self.epoch)
    }

    fn author(&self, hidden_name: &str) -> Option<(Epoch, usize)> {
        let (numbers, _) =
            hidden_name.strip_prefix('.')?.strip_prefix(&self.prefix)?.split_once('.')?;
        let [term, assignment, _, writer] = numbers.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let epoch = Epoch { term: term.parse().ok()?, assignment: assignment.parse().ok()? };
        Some((epoch, writer.parse().ok()?))
    }
}

/// A part's name until it is released.
pub(super) fn hidden(name: &str) -> String {
    format!(".{name}")
}
