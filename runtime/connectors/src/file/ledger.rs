//! Which watched files have been read, and which is next. Pure: listings and the clock are
//! passed in.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::input::Bookmark;

/// A file that looks unfinished has to stay unchanged for this many times as long.
const DOUBT_FACTOR: u32 = 10;

/// What tells that a file has changed, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub length: u64,
    /// Nanoseconds since the epoch.
    pub modified: i64,
}

/// A file that has been opened, as it was then.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub stamp: Stamp,
    /// Tells a file that has grown or was touched from another of the same name.
    pub fingerprint: u64,
    pub bookmark: Bookmark,
}

/// A file that has something unread.
struct Waiting {
    stamp: Stamp,
    noticed: Instant,
    /// By our own clock, as that of a file server or a copied file's time would mislead.
    unchanged_since: Instant,
    is_doubted: bool,
}

pub(super) struct Ledger {
    /// All that a checkpoint holds.
    pub entries: BTreeMap<String, Entry>,
    waiting: BTreeMap<String, Waiting>,
    settle: Duration,
}

impl Ledger {
    pub fn new(entries: BTreeMap<String, Entry>, settle: Duration) -> Self {
        Self { entries, waiting: BTreeMap::new(), settle }
    }

    /// Takes note of all files that there are now. Forgets the others, and names those of them
    /// that had not been read to their end.
    pub fn observe(&mut self, listing: BTreeMap<String, Stamp>, now: Instant) -> Vec<String> {
        let gone = self.entries.extract_if(.., |name, _| !listing.contains_key(name));
        let unfinished =
            gone.filter(|(_, entry)| !entry.bookmark.finished).map(|(name, _)| name).collect();

        let mut before = std::mem::take(&mut self.waiting);
        for (name, stamp) in listing {
            if self.entries.get(&name).is_some_and(|e| e.bookmark.finished && e.stamp == stamp) {
                continue;
            }
            let changed =
                |noticed| Waiting { stamp, noticed, unchanged_since: now, is_doubted: false };
            let waiting = match before.remove(&name) {
                Some(same) if same.stamp == stamp => same,
                other => changed(other.map_or(now, |other| other.noticed)),
            };
            self.waiting.insert(name, waiting);
        }
        unfinished
    }

    /// The first file, by name, that had settled when the files were `listed`.
    pub fn next(&self, listed: Instant) -> Option<(&str, Stamp)> {
        self.settled(listed).next()
    }

    /// All such files.
    pub fn settled(&self, listed: Instant) -> impl Iterator<Item = (&str, Stamp)> {
        let has_settled = move |file: &Waiting| {
            let factor = if file.is_doubted { DOUBT_FACTOR } else { 1 };
            listed - file.unchanged_since >= self.settle * factor
        };
        self.waiting
            .iter()
            .filter(move |(_, file)| has_settled(file))
            .map(|(name, file)| (&**name, file.stamp))
    }

    /// Gives a file that looks unfinished more time, and says so, unless it has had that.
    pub fn doubt(&mut self, name: &str) -> bool {
        self.waiting
            .get_mut(name)
            .is_some_and(|file| !std::mem::replace(&mut file.is_doubted, true))
    }

    /// Has no more to do with a file until it is listed as changed.
    pub fn dismiss(&mut self, name: &str) {
        self.waiting.remove(name);
    }

    /// Whether no file is about to be read. One that never stops changing does not count for long.
    pub fn is_caught_up(&self, listed: Instant) -> bool {
        let is_recent = |file: &Waiting| listed - file.noticed <= self.settle * DOUBT_FACTOR;
        self.next(listed).is_none() && !self.waiting.values().any(is_recent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn listing(files: &[(&str, u64)]) -> BTreeMap<String, Stamp> {
        files.iter().map(|&(name, length)| (name.into(), Stamp { length, modified: 0 })).collect()
    }

    fn entry(length: u64, finished: bool) -> Entry {
        let bookmark = Bookmark { finished, ..Bookmark::default() };
        Entry { stamp: Stamp { length, modified: 0 }, fingerprint: 0, bookmark }
    }

    fn next(ledger: &Ledger, listed: Instant) -> Option<&str> {
        ledger.next(listed).map(|(name, _)| name)
    }

    #[test]
    fn a_file_waits_until_it_stops_changing_and_longer_if_it_is_doubted() {
        let (mut ledger, start) = (Ledger::new(BTreeMap::new(), SECOND), Instant::now());
        ledger.observe(listing(&[("a", 1), ("b", 1)]), start);
        assert_eq!((next(&ledger, start), ledger.is_caught_up(start)), (None, false));
        ledger.observe(listing(&[("a", 2), ("b", 1)]), start + SECOND);
        assert_eq!(next(&ledger, start + SECOND), Some("b"));
        assert_eq!(next(&ledger, start + 2 * SECOND), Some("a"));

        ledger.dismiss("b");
        assert!(ledger.doubt("a"));
        assert_eq!(next(&ledger, start + 10 * SECOND), None);
        assert_eq!(next(&ledger, start + 11 * SECOND), Some("a"));
        assert!(!ledger.doubt("a"));
    }

    #[test]
    fn a_file_that_never_settles_does_not_keep_the_source_behind() {
        let (mut ledger, start) = (Ledger::new(BTreeMap::new(), SECOND), Instant::now());
        let caught_up = (0..13).map(|second| {
            ledger.observe(listing(&[("log", second.into())]), start + second * SECOND);
            ledger.is_caught_up(start + second * SECOND)
        });
        assert_eq!(Vec::from_iter(caught_up), [&[false; 11][..], &[true; 2]].concat());
    }

    #[test]
    fn only_files_that_still_exist_are_remembered() {
        let entries = [("kept", true), ("removed", true), ("torn", false)];
        let entries = entries.map(|(name, finished)| (name.to_owned(), entry(1, finished)));
        let (mut ledger, now) = (Ledger::new(entries.into(), Duration::ZERO), Instant::now());
        assert_eq!(ledger.observe(listing(&[("kept", 1)]), now), ["torn"]);
        assert_eq!(Vec::from_iter(ledger.entries.keys()), ["kept"]);
        assert!(ledger.is_caught_up(now));
    }
}
