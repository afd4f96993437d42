//! One writer's output of one checkpoint, from the barrier to its release.

use std::sync::Arc;

use bytes::Bytes;
use millrace_dataflow::{Committer, NodeId, Result};
use millrace_state::{Bundle, Replay, Span, Staged};

use super::dead_letters::DeadLetterLines;
use super::in_step;
use super::replay::{PurePath, remake};
use crate::worker::execution::Shared;

pub struct Release {
    sink: NodeId,
    writer: usize,
    contents: Contents,
}

enum Contents {
    Stored(Bytes),
    /// The bytes are at hand only in the assignment that staged them.
    Unstored(Replay, Option<Bytes>),
}

impl Release {
    /// Gives what the checkpoint is to hold too: `spans` if they would give `bytes` again, and else
    /// those bytes, which go into `bundle`.
    pub fn stage(
        shared: &Shared,
        sink: NodeId,
        writer: usize,
        bytes: Bytes,
        spans: Option<&[Span]>,
        bundle: &mut Bundle,
    ) -> Result<(Self, Staged)> {
        let (staged, contents) = match spans.zip(PurePath::to(&shared.plan, sink)) {
            Some((spans, path)) => {
                let (source, digest) =
                    (path.source_node.step.clone(), path.rewriter.digest(&bytes)?);
                let replay = Replay { source, spans: spans.to_vec(), digest };
                (Staged::Replay(replay.clone()), Contents::Unstored(replay, Some(bytes)))
            }
            None => (Staged::Output(bundle.add(bytes.clone())), Contents::Stored(bytes)),
        };
        Ok((Self { sink, writer, contents }, staged))
    }

    /// The release that an earlier assignment may not have finished.
    pub fn recover(shared: &Shared, sink: NodeId, writer: usize, staged: &Staged) -> Result<Self> {
        let contents = match staged {
            Staged::Output(blob) => Contents::Stored(shared.read_blob(blob)?),
            Staged::Replay(replay) => Contents::Unstored(replay.clone(), None),
        };
        Ok(Self { sink, writer, contents })
    }

    pub fn carry_out(
        self,
        shared: &Arc<Shared>,
        checkpoint: u64,
        committer: &mut dyn Committer,
        refused: &mut DeadLetterLines,
    ) -> Result<()> {
        let Self { sink, writer, contents } = self;
        let released = match contents {
            Contents::Stored(bytes) => committer.release(checkpoint, bytes),
            Contents::Unstored(replay, held) => {
                let remake = || remake(shared, sink, writer, &replay);
                committer.release_unstored(checkpoint, held, &remake)
            }
        };
        let node = &shared.plan.nodes[sink];
        released.map_err(in_step(node))?;
        refused.add(node, &committer.take_refused())
    }
}
