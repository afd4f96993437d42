//! One consistent cut of a job.

use std::collections::{BTreeMap, HashSet};

use millrace_dataflow::{Epoch, Identity, KeyGroup, Position, Time};
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::Result;
use crate::{Blob, Staged, StoreError, layout};

/// Covers every object in the store, and the key-group hash.
const FORMAT_VERSION: u32 = 1;

/// A version of a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// The job's name.
    pub job: String,
    /// Tells one submission of the job from the next: the resource's uid, or one local run.
    /// A new instance resumes an unfinished job, and starts a completed one over.
    pub instance: String,
    /// Grows with each edit of one instance.
    pub generation: i64,
    /// What the planner takes.
    pub spec: String,
}

/// All that is needed to resume a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Whose state this is.
    pub identity: Identity,
    /// The last definition that ran.
    pub definition: Definition,
    /// The number of the checkpoint, or 0 before the first.
    pub checkpoint: u64,
    /// Whether all input has been read and all output released.
    pub completed: bool,
    /// The assignment that took the checkpoint.
    pub epoch: Epoch,
    /// Whether that assignment's tasks may go on from here, as no others have been started since.
    #[serde(default)]
    pub is_adoptable: bool,
    /// The last value of `restoreFrom` that was applied.
    pub restored_from: Option<String>,
    /// The label of each step's last reset.
    pub resets: BTreeMap<String, String>,
    /// The state at the checkpoint's barrier.
    pub snapshot: Snapshot,
}

/// The state of one task, or of a whole job, at a barrier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// By step name.
    pub steps: BTreeMap<String, StepState>,
    /// Dead letters that may not have been released yet.
    pub dead_letters: Vec<StagedDeadLetters>,
}

/// The state of one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepState {
    /// What the step's partitions and segments mean.
    pub signature: Option<String>,
    /// The lowest watermark of any of its channels.
    pub watermark: Time,
    /// Its rows so far.
    pub counts: Counts,
    /// A source's partitions, by name.
    pub partitions: BTreeMap<String, PartitionState>,
    /// An operator's keyed state, one entry for each channel that had any.
    pub segments: Vec<StoredSegments>,
    /// The channels of a sink that may have left a transaction open, which a recovery must fence.
    pub writers: usize,
    /// A sink's output that may not have been released yet, by channel.
    pub staged: BTreeMap<usize, Staged>,
}

/// The rows of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Rows that it gave or, for a sink, wrote.
    pub rows: u64,
    /// Rows that it could not process.
    pub rejected: u64,
    /// Records that it left out on purpose, such as tombstones.
    pub skipped: u64,
}

/// How far a partition has been read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionState {
    /// Where it resumes.
    pub position: Position,
    /// The highest time that it has given.
    pub highest_time: Time,
}

/// The keyed state of one channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredSegments {
    /// The groups that the channel owned, so that a restore reads only what concerns it.
    pub key_groups: Vec<KeyGroup>,
    /// Its segments, oldest first.
    pub blobs: Vec<Blob>,
}

/// The dead letters of one task and checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StagedDeadLetters {
    /// JSON lines.
    pub blob: Blob,
    /// How many.
    pub rows: u64,
}

impl Default for StepState {
    fn default() -> Self {
        Self {
            signature: None,
            watermark: Time::MIN,
            counts: Counts::default(),
            partitions: BTreeMap::new(),
            segments: Vec::new(),
            writers: 0,
            staged: BTreeMap::new(),
        }
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.rejected += more.rejected;
        self.skipped += more.skipped;
    }
}

impl Snapshot {
    /// The snapshot that follows this one, given what every task saved at the next barrier.
    ///
    /// Tasks count only the rows since their last barrier. A partition that no task read keeps its
    /// position, in case it comes back.
    pub fn followed_by(&self, tasks: impl IntoIterator<Item = Self>) -> Self {
        let mut next = self.released();
        for step in next.steps.values_mut() {
            step.watermark = Time::MAX;
            step.segments.clear();
        }
        for task in tasks {
            next.dead_letters.extend(task.dead_letters);
            for (name, saved) in task.steps {
                let step = next.steps.get_mut(&name).expect("an assignment lists its steps first");
                step.watermark = step.watermark.min(saved.watermark);
                step.counts += saved.counts;
                step.partitions.extend(saved.partitions);
                step.segments.extend(saved.segments);
                step.staged.extend(saved.staged);
            }
        }
        next
    }

    /// This snapshot once all that it staged is out.
    pub fn released(&self) -> Self {
        let mut steps = self.steps.clone();
        steps.values_mut().for_each(|step| step.staged.clear());
        Self { steps, dead_letters: Vec::new() }
    }

    /// A sink whose staged output may not be out.
    pub fn unreleased_sink(&self) -> Option<&String> {
        self.steps.iter().find(|(_, step)| !step.staged.is_empty()).map(|(name, _)| name)
    }

    /// Whether nothing but time has passed since `earlier`, so that storing it would add nothing.
    pub fn is_idle_since(&self, earlier: &Self) -> bool {
        let timeless = |(name, step): (&String, &StepState)| {
            (name.clone(), StepState { watermark: Time::MIN, ..step.clone() })
        };
        self.dead_letters == earlier.dead_letters
            && self.steps.iter().map(timeless).eq(earlier.steps.iter().map(timeless))
    }

    pub(crate) fn blobs(&self) -> impl Iterator<Item = &Blob> {
        let of_steps = self.steps.values().flat_map(|step| {
            step.segments
                .iter()
                .flat_map(|channel| &channel.blobs)
                .chain(step.staged.values().filter_map(Staged::blob))
        });
        of_steps.chain(self.dead_letters.iter().map(|letters| &letters.blob))
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u32,
    crc32: u32,
    manifest: Box<RawValue>,
}

impl Manifest {
    /// That of a job that starts from nothing.
    pub fn blank(identity: Identity, definition: Definition) -> Self {
        Self {
            identity,
            definition,
            checkpoint: 0,
            completed: false,
            epoch: Epoch::default(),
            is_adoptable: false,
            restored_from: None,
            resets: BTreeMap::new(),
            snapshot: Snapshot::default(),
        }
    }

    /// This manifest once all that it staged is out.
    pub(crate) fn released(&self) -> Self {
        Self { snapshot: self.snapshot.released(), ..self.clone() }
    }

    /// The data files that it names.
    pub(crate) fn files(&self) -> HashSet<Path> {
        self.snapshot.blobs().map(|blob| layout::data(&blob.file)).collect()
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let manifest = serde_json::value::to_raw_value(self).expect("plain data");
        let crc32 = crc32fast::hash(manifest.get().as_bytes());
        serde_json::to_vec(&Envelope { version: FORMAT_VERSION, crc32, manifest })
            .expect("plain data")
    }

    pub(crate) fn decode(object: &str, bytes: &[u8]) -> Result<Self> {
        let corrupt = || StoreError::damaged(object, "corrupt");
        let Envelope { version, crc32, manifest } =
            serde_json::from_slice(bytes).map_err(|_| corrupt())?;
        if version > FORMAT_VERSION {
            return Err(StoreError::TooNew(version));
        }
        if crc32 != crc32fast::hash(manifest.get().as_bytes()) {
            return Err(corrupt());
        }
        serde_json::from_str(manifest.get()).map_err(|_| corrupt())
    }
}
