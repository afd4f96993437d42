//! Works out from the input alone what should have come out, and looks at what did.

mod garbage;

use std::collections::BTreeMap;

use millrace_state::{Manifest, StoreError};

use super::cluster::Cluster;
use super::input::{KEYS, Quality, Record, SENSOR_PARTITION};
use super::job::{COPIES, ORDERS, SENSOR, TOTALS};
use super::nemesis::SAVEPOINT;
use super::outside::Committed;
use super::process::Process;
use super::world::Sight;

#[derive(Debug)]
#[expect(dead_code, reason = "the texts are for whoever reads a failure")]
pub enum Violation {
    /// A result or dead letter is lost, repeated, wrong or out of order.
    Output(String),
    /// A writer has gone on after its successor took over.
    Fencing(String),
    /// The job has failed, though nothing was wrong with it.
    Failed(String),
    Panic(String),
    Stuck(String),
    Unreadable(StoreError),
    Garbage(String),
}

/// Lines that have to come in order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Stream {
    step: String,
    is_dead_letters: bool,
    key: usize,
}

/// A line, and the partition and offset of its record.
type Due = (String, usize, usize);

pub async fn judge(cluster: &Cluster) -> Result<(), Violation> {
    let (storage, output) = (cluster.storage.copy(), output(cluster));
    let (manifest, savepoint) = manifests(cluster).await.map_err(Violation::Unreadable)?;
    check_output(cluster, output, &manifest, savepoint.as_ref())?;
    let began = cluster.epochs.lock()[&manifest.epoch];
    garbage::check(&storage, &manifest, began)
}

/// The last manifest, and the one from which the job was restored if it was.
async fn manifests(cluster: &Cluster) -> Result<(Manifest, Option<Manifest>), StoreError> {
    // Reading a manifest takes a claim, which the job's coordinator would contest.
    let store = cluster.storage.copy().open(cluster.caller(&Process::new("oracle".to_owned())));
    let manifest = store.claim("oracle").await?.load().await?.expect("the job has completed");
    if manifest.restored_from.is_none() {
        return Ok((manifest, None));
    }
    cluster.world.sight(Sight::Restore);
    Ok((manifest, Some(store.savepoint(SAVEPOINT).await?.manifest)))
}

fn expected(input: &[Vec<Record>]) -> BTreeMap<Stream, Vec<Due>> {
    let (mut streams, mut totals) = (BTreeMap::<_, Vec<_>>::new(), [0; KEYS]);
    for (partition, records) in input.iter().enumerate() {
        for (offset, record) in records.iter().enumerate() {
            let mut expect = |step: &str, value| {
                let is_dead_letters = record.quality != Quality::Good;
                let stream = Stream { step: step.to_owned(), is_dead_letters, key: record.key };
                streams.entry(stream).or_default().push((record.line(value), partition, offset));
            };
            let is_order = partition != SENSOR_PARTITION;
            if record.quality == Quality::Malformed {
                expect(if is_order { ORDERS } else { SENSOR }, record.amount);
                continue;
            }
            totals[record.key] += record.amount;
            expect(TOTALS, totals[record.key]);
            if is_order {
                expect(COPIES, record.amount);
            }
        }
    }
    streams
}

/// By incarnation.
type Output = BTreeMap<(String, Stream), Vec<String>>;

fn output(cluster: &Cluster) -> Output {
    let mut output = Output::new();
    let mut add = |incarnation: &str, step: &str, is_dead_letters, line: &str| {
        let key = line.split('@').next().unwrap().parse().unwrap();
        let stream = Stream { step: step.to_owned(), is_dead_letters, key };
        output.entry((incarnation.to_owned(), stream)).or_default().push(line.to_owned());
    };
    for Committed { incarnation, step, message } in &*cluster.kafka.committed.lock() {
        add(incarnation, step, false, message);
    }
    let mut files = cluster.storage.under("dead-letters");
    files.sort_by(|a, b| a.path.cmp(&b.path));
    for letter in files.iter().flat_map(|file| str::from_utf8(&file.bytes).unwrap().lines()) {
        let [incarnation, step, line] = serde_json::from_str(letter).unwrap();
        add(incarnation, step, true, line);
    }
    output
}

/// After a restore, all that follows the savepoint comes once more. The incarnation before it has
/// to have come at least as far as the savepoint.
fn check_output(
    cluster: &Cluster,
    mut output: Output,
    manifest: &Manifest,
    savepoint: Option<&Manifest>,
) -> Result<(), Violation> {
    for (stream, due) in expected(&cluster.input) {
        let is_saved = |(_, partition, offset): &&Due| {
            savepoint.is_some_and(|savepoint| *offset < records_read(savepoint, *partition))
        };
        let saved = due.iter().filter(is_saved).count();
        let due = Vec::from_iter(due.into_iter().map(|(line, ..)| line));
        let mut written_by = |manifest: &Manifest| {
            let incarnation = manifest.identity.incarnation.clone();
            output.remove(&(incarnation, stream.clone())).unwrap_or_default()
        };
        let (before, after) =
            (savepoint.map(&mut written_by).unwrap_or_default(), written_by(manifest));
        if !due.starts_with(&before) || before.len() < saved || after != due[saved..] {
            return Err(Violation::Output(format!(
                "{stream:?} should be {due:?}, of which a savepoint holds {saved}, but is \
                 {before:?} before a restore and {after:?} in the end"
            )));
        }
    }
    match output.pop_first() {
        Some(((_, stream), lines)) => Err(Violation::Output(format!("{stream:?} has {lines:?}"))),
        None => Ok(()),
    }
}

fn records_read(manifest: &Manifest, partition: usize) -> usize {
    let step = if partition == SENSOR_PARTITION { SENSOR } else { ORDERS };
    let state = manifest.snapshot.steps[step].partitions.get(&partition.to_string());
    state.map_or(0, |state| state.highest_time as usize)
}
