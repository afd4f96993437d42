//! A task's second thread, which stores its checkpoints and releases its output while rows flow on.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, mpsc};

use millrace_dataflow::{
    Committer, KEY_GROUPS, KeyGroup, Node, NodeId, Result, Segment, SegmentId,
};
use millrace_dataflow::{Staging, Time, channel_group};
use millrace_state::{Blob, Bundle, Counts, PartitionState, Snapshot, Span};
use millrace_state::{StepState, StoredSegments, encode_segment};

use super::dead_letters::DeadLetterLines;
use super::dispatch::Receipt;
use super::in_step;
use super::release::Release;
use crate::protocol::{Request, TaskId, TaskReport};
use crate::worker::execution::Shared;

/// What a task holds at a barrier. Taking it copies nothing.
pub struct Cut {
    pub checkpoint: u64,
    pub nodes: Vec<NodeCut>,
    pub source: SourceCut,
    pub dead_letters: DeadLetterLines,
}

/// Where the head of the stage stands, if it is a source.
#[derive(Default)]
pub struct SourceCut {
    pub partitions: BTreeMap<String, PartitionState>,
    /// What it has read since the barrier before, if that would give the same rows again.
    pub spans: Option<Vec<Span>>,
}

pub struct NodeCut {
    pub node: NodeId,
    pub watermark: Time,
    pub counts: Counts,
    pub segments: Vec<Segment>,
    pub output: Option<SinkCut>,
}

/// What a sink has taken since the barrier before.
pub enum SinkCut {
    /// It goes into the checkpoint.
    Staged(Staging),
    /// It is on its way, and the checkpoint has to wait for its arrival.
    Sent(Receipt),
}

pub struct Saver {
    task: TaskId,
    committers: HashMap<NodeId, Box<dyn Committer>>,
    /// The segments of the last checkpoint, which the next need not store again.
    stored: HashMap<SegmentId, Blob>,
}

impl Saver {
    /// Starts the thread, and gives the way to it. The protocol lets only one cut be under way.
    pub fn spawn(
        shared: &Arc<Shared>,
        task: TaskId,
        committers: Vec<(NodeId, Box<dyn Committer>)>,
    ) -> mpsc::Sender<Cut> {
        let (sender, cuts) = mpsc::channel();
        let mut saver =
            Self { task, committers: committers.into_iter().collect(), stored: HashMap::new() };
        shared.spawn("saver".to_owned(), move |shared| {
            cuts.into_iter().try_for_each(|cut| saver.checkpoint(shared, cut))
        });
        sender
    }

    fn checkpoint(&mut self, shared: &Arc<Shared>, cut: Cut) -> Result<()> {
        let checkpoint = cut.checkpoint;
        let staged = self.save(shared, cut)?;
        if !staged.is_empty() {
            shared.wait_until(|signals| signals.durable >= checkpoint)?;
            let mut refused = DeadLetterLines::default();
            for (id, release) in staged {
                let committer = self.committers.get_mut(&id).expect("a committer for each sink");
                release.carry_out(shared, checkpoint, &mut **committer, &mut refused)?;
            }
            let mut bundle = self.bundle(shared, checkpoint, "refused");
            let refused = refused.stage(&mut bundle);
            write(shared, bundle)?;
            shared.report(self.task, TaskReport::Released(refused));
        }
        Ok(())
    }

    /// Stores the cut, and gives each sink's staged output.
    fn save(&mut self, shared: &Shared, cut: Cut) -> Result<Vec<(NodeId, Release)>> {
        let TaskId { head, channel } = self.task;
        let bundle = |kind| self.bundle(shared, cut.checkpoint, kind);
        // Apart, since state may be needed for long and output only until it is released.
        let (mut state, mut output) = (bundle("state"), bundle("output"));
        let (mut snapshot, mut staged) = (Snapshot::default(), Vec::new());
        let earlier = std::mem::take(&mut self.stored);

        let mut dead_letters = cut.dead_letters;

        for NodeCut { node: id, watermark, counts, segments, output: taken } in cut.nodes {
            let node = &shared.plan.nodes[id];
            let step = snapshot.steps.entry(node.step.clone());
            let step = step.or_insert_with(|| StepState { watermark, ..StepState::default() });
            step.counts += counts;
            if !segments.is_empty() {
                let blobs = self.store_new(&segments, &earlier, &mut state)?;
                for (blob, segment) in blobs.iter().zip(segments) {
                    shared.shelf().put(cut.checkpoint, blob.clone(), segment);
                }
                step.segments
                    .push(StoredSegments { key_groups: owned(shared, node, channel), blobs });
            }
            match taken {
                Some(SinkCut::Staged(finish)) => {
                    let bytes = finish().map_err(in_step(node))?;
                    // What a sink rejects depends on its destination, which may change.
                    let spans = cut.source.spans.as_deref().filter(|_| counts.rejected == 0);
                    let (release, held) =
                        Release::stage(shared, id, channel, bytes, spans, &mut output)?;
                    step.staged.insert(channel, held);
                    staged.push((id, release));
                }
                Some(SinkCut::Sent(receipt)) => {
                    dead_letters.append(shared.wait(receipt)?.map_err(|_| shared.abandon())?);
                }
                None => {}
            }
        }
        let head_step = snapshot.steps.entry(shared.plan.nodes[head].step.clone());
        head_step.and_modify(|step| step.partitions = cut.source.partitions);
        snapshot.dead_letters.extend(dead_letters.stage(&mut output));

        write(shared, state)?;
        write(shared, output)?;
        shared.report(self.task, TaskReport::Saved(snapshot));
        Ok(staged)
    }

    fn bundle(&self, shared: &Shared, checkpoint: u64, kind: &str) -> Bundle {
        let TaskId { head, channel } = self.task;
        Bundle::new(shared.epoch(), &format!("{checkpoint}-{head}-{channel}-{kind}"))
    }

    fn store_new(
        &mut self,
        segments: &[Segment],
        earlier: &HashMap<SegmentId, Blob>,
        bundle: &mut Bundle,
    ) -> Result<Vec<Blob>> {
        let locate = |segment: &Segment| {
            let blob = match earlier.get(&segment.id()) {
                Some(blob) => blob.clone(),
                None => bundle.add(encode_segment(segment)?),
            };
            self.stored.insert(segment.id(), blob.clone());
            Ok(blob)
        };
        segments.iter().map(locate).collect()
    }
}

fn write(shared: &Shared, bundle: Bundle) -> Result<()> {
    if bundle.is_empty() { Ok(()) } else { shared.call(Request::Write(bundle)).map(drop) }
}

fn owned(shared: &Shared, node: &Node, channel: usize) -> Vec<KeyGroup> {
    let region = shared.region(node);
    (0..KEY_GROUPS as KeyGroup)
        .filter(|&group| region.owner(group, node.width) == channel)
        .chain([channel_group(channel)])
        .collect()
}
