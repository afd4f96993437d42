//! One channel's share of a checkpoint's state, and the quickest way to get it.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use millrace_dataflow::{Channel, EVERY_CHANNEL, KEY_GROUPS, KeyGroup, Node, Result};
use millrace_state::{Blob, decode_segment, in_key_groups};
use parking_lot::Mutex;

use super::shelf::Shelf;
use super::unexpected_reply;
use crate::protocol::{Assignment, Reply, Request};

const READS_AT_ONCE: usize = 4;

pub struct Share<'a> {
    assignment: &'a Assignment,
    node: &'a Node,
    channel: Channel,
}

/// What one channel wants of one segment.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Piece {
    blob: Blob,
    channel: usize,
    /// One copy of what every channel held is enough.
    has_common_rows: bool,
}

/// The pieces that were fetched ahead for an assignment.
#[derive(Default)]
pub struct Fetched(Mutex<HashMap<Piece, RecordBatch>>);

impl Fetched {
    /// Drops those that a later checkpoint had replaced.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl<'a> Share<'a> {
    pub fn new(assignment: &'a Assignment, node: &'a Node, channel: usize) -> Self {
        Self { assignment, node, channel: Channel { index: channel, width: node.width } }
    }

    /// The rows of its segments, oldest first. Only what is not at hand is asked for by `call`.
    pub async fn load(
        &self,
        fetched: &Fetched,
        shelf: &Shelf,
        call: impl AsyncFn(Request) -> Result<Reply>,
    ) -> Result<Vec<RecordBatch>> {
        let load = async |piece: Piece| {
            let ahead = fetched.0.lock().remove(&piece);
            match ahead {
                Some(rows) => Ok(rows),
                None => self.rows_of(&piece, shelf, &call).await,
            }
        };
        stream::iter(self.pieces()).map(load).buffered(READS_AT_ONCE).try_collect().await
    }

    /// Gets what it can. The running assignment may have replaced a segment by now.
    pub async fn fetch_ahead(
        &self,
        fetched: &Fetched,
        shelf: &Shelf,
        call: impl AsyncFn(Request) -> Result<Reply>,
    ) {
        let fetch = async |piece: Piece| {
            if let Ok(rows) = self.rows_of(&piece, shelf, &call).await {
                fetched.0.lock().insert(piece, rows);
            }
        };
        stream::iter(self.pieces()).for_each_concurrent(READS_AT_ONCE, fetch).await;
    }

    fn pieces(&self) -> Vec<Piece> {
        let saved = &self.assignment.snapshot.steps[&self.node.step];
        // Of a step's nodes, only the one with a signature keeps state.
        let stored = saved.segments.iter().filter(|_| self.node.signature.is_some());
        let stored =
            stored.filter(|stored| stored.key_groups.iter().any(|&group| self.owns(group)));
        let channel = self.channel.index;
        let pieces = stored.enumerate().flat_map(|(index, stored)| {
            let blobs = stored.blobs.iter().cloned();
            blobs.map(move |blob| Piece { blob, channel, has_common_rows: index == 0 })
        });
        pieces.collect()
    }

    async fn rows_of(
        &self,
        piece: &Piece,
        shelf: &Shelf,
        call: &impl AsyncFn(Request) -> Result<Reply>,
    ) -> Result<RecordBatch> {
        let whole = match shelf.get(&piece.blob) {
            Some(segment) => segment.rows().clone(),
            None => match call(Request::Read(piece.blob.clone())).await? {
                Reply::Bytes(bytes) => decode_segment(bytes)?,
                _ => return Err(unexpected_reply()),
            },
        };
        let owned: Vec<_> = (0..KEY_GROUPS as KeyGroup).map(|group| self.owns(group)).collect();
        Ok(in_key_groups(&whole, |group| match owned.get(usize::from(group)) {
            Some(&is_owned) => is_owned,
            None if group == EVERY_CHANNEL => piece.has_common_rows,
            None => self.owns(group),
        })?)
    }

    fn owns(&self, group: KeyGroup) -> bool {
        let Channel { index, width } = self.channel;
        match usize::from(group).checked_sub(KEY_GROUPS) {
            None => self.assignment.regions[&self.node.region].owner(group, width) == index,
            Some(earlier_channel) => self.channel.is_dealt(earlier_channel),
        }
    }
}
