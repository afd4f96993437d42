//! The journal of one source: groups of entries, each an object named by its first position.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use millrace_dataflow::{BATCH_ROWS, Identity};
use object_store::path::Path;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::error::Result;
use crate::layout::{self, JOURNAL, first_position};
use crate::{StoreError, Tenure};

const PAGE_BYTES: usize = 1 << 20;

/// A file system gives even the smallest file a whole block.
const BLOCK_BYTES: u64 = 4096;

/// An append-only log in the store.
pub struct JournalLog {
    tenure: Arc<Tenure>,
    folder: Path,
    /// The size of each group, by its first position.
    groups: Mutex<BTreeMap<u64, u64>>,
    /// The sum of those sizes.
    bytes: watch::Sender<u64>,
    end: watch::Sender<u64>,
    /// Held while appending. False if an append may have been cut short, and left a group behind.
    end_is_known: tokio::sync::Mutex<bool>,
    /// Whether the reader is past the end. New entries would then take positions that it skips.
    has_lost_its_end: AtomicBool,
}

impl JournalLog {
    /// Opens the journal of a step.
    pub async fn open(tenure: Arc<Tenure>, job: &Identity, step: &str) -> Result<Self> {
        let folder = layout::journals(job).join(step);
        let (groups, bytes, end, has_lost_its_end) = Default::default();
        let log = Self {
            tenure,
            folder,
            groups,
            bytes,
            end,
            end_is_known: true.into(),
            has_lost_its_end,
        };
        log.scan().await?;
        Ok(log)
    }

    /// Removes every journal but those of the given steps.
    pub async fn keep_only(tenure: &Tenure, job: &Identity, steps: &[&str]) -> Result<()> {
        let kept: Vec<_> = steps.iter().map(|&step| layout::journals(job).join(step)).collect();
        let mut garbage = tenure.store().names(JOURNAL).await?;
        garbage.retain(|group| {
            first_position(group).is_some() && !kept.iter().any(|f| group.prefix_matches(f))
        });
        tenure.remove(garbage).await
    }

    /// Appends entries. They are durable, and any later coordinator sees them, once this returns.
    pub async fn append(&self, entries: &[Bytes]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut end_is_known = self.end_is_known.lock().await;
        if !std::mem::replace(&mut *end_is_known, false) {
            self.scan().await?;
        }
        let first = self.end();
        if self.has_lost_its_end.load(Ordering::Relaxed) {
            return Err(StoreError::damaged(self.object(first), "missing"));
        }
        let body = Bytes::from(postcard::to_stdvec(entries).expect("plain data"));
        let size = body.len() as u64;
        let checksum = Bytes::copy_from_slice(&crc32fast::hash(&body).to_le_bytes());
        let (object, content) = (self.object(first), [checksum, body].into_iter().collect());
        let is_new = self.tenure.store().create(&object, content).await?;
        self.tenure.confirm().await?;
        if !is_new {
            return Err(StoreError::Storage(format!("an earlier write has taken {object}")));
        }
        self.note_group(first, size);
        self.end.send_replace(first + entries.len() as u64);
        *end_is_known = true;
        Ok(())
    }

    /// The position after the last entry.
    pub fn end(&self) -> u64 {
        *self.end.borrow()
    }

    /// How much of the volume the journal takes.
    pub fn bytes(&self) -> u64 {
        *self.bytes.borrow()
    }

    /// Waits until truncation has brought the journal below `bytes`.
    pub async fn wait_until_below(&self, bytes: u64) {
        let _ = self.bytes.subscribe().wait_for(|&held| held < bytes).await;
    }

    /// Waits until there is an entry at `position`.
    pub async fn wait_for(&self, position: u64) {
        let _ = self.end.subscribe().wait_for(|&end| end > position).await;
    }

    /// About a batch of entries from `position` on, or fewer at the end.
    pub async fn read(&self, position: u64) -> Result<Vec<Bytes>> {
        let (mut entries, mut bytes, end) = (Vec::new(), 0, self.end());
        let missing = |position| StoreError::damaged(self.object(position), "missing");
        self.has_lost_its_end.store(position > end, Ordering::Relaxed);
        if position > end {
            return Err(missing(end));
        }
        let mut next = position;
        while next < end && entries.len() < BATCH_ROWS && bytes < PAGE_BYTES {
            let first = self.groups.lock().range(..=next).next_back().map(|(&first, _)| first);
            let first = first.ok_or_else(|| missing(next))?;
            let group = self.read_group(first).await?;
            let unread = group.get((next - first) as usize..).filter(|rest| !rest.is_empty());
            let unread = unread.ok_or_else(|| missing(next))?;
            bytes += unread.iter().map(Bytes::len).sum::<usize>();
            next += unread.len() as u64;
            entries.extend_from_slice(unread);
        }
        Ok(entries)
    }

    /// Removes the groups that lie before `position`. The last stays, to mark the end.
    pub async fn truncate(&self, position: u64) -> Result<()> {
        let mut consumed: Vec<_> =
            self.groups.lock().range(..=position).map(|(&first, _)| first).collect();
        consumed.pop();
        self.tenure
            .store()
            .delete(consumed.iter().map(|&first| self.object(first)).collect())
            .await?;
        for first in consumed {
            let size = self.groups.lock().remove(&first).unwrap_or(0);
            self.bytes.send_modify(|bytes| *bytes -= size);
        }
        Ok(())
    }

    async fn scan(&self) -> Result<()> {
        let objects = self.tenure.store().list(self.folder.clone()).await?;
        let found: Vec<_> =
            objects.iter().filter_map(|o| Some((first_position(&o.location)?, o.size))).collect();
        if let Some(&(last, _)) = found.last() {
            let end = last + self.read_group(last).await?.len() as u64;
            found.into_iter().for_each(|(first, size)| self.note_group(first, size));
            self.end.send_replace(end);
        }
        Ok(())
    }

    fn note_group(&self, first: u64, size: u64) {
        let size = size.next_multiple_of(BLOCK_BYTES);
        let before = self.groups.lock().insert(first, size).unwrap_or(0);
        self.bytes.send_modify(|bytes| *bytes = *bytes + size - before);
    }

    async fn read_group(&self, first: u64) -> Result<Vec<Bytes>> {
        let object = self.object(first);
        decode_group(&object, &self.tenure.store().get(&object).await?)
    }

    fn object(&self, first: u64) -> Path {
        self.folder.clone().join(format!("{first:020}"))
    }
}

pub(crate) fn decode_group(object: &Path, bytes: &Bytes) -> Result<Vec<Bytes>> {
    (bytes.split_first_chunk())
        .filter(|(checksum, body)| u32::from_le_bytes(**checksum) == crc32fast::hash(body))
        .and_then(|(_, body)| postcard::from_bytes::<Vec<&[u8]>>(body).ok())
        .map(|entries| entries.into_iter().map(|entry| bytes.slice_ref(entry)).collect())
        .ok_or_else(|| StoreError::damaged(object, "corrupt"))
}
