//! Tells checkpoints which stored rows have been released.
//!
//! Changes to random keys touch every chunk, so a list for each would be rewritten whole each time,
//! and a mere log would grow without end. Here a checkpoint adds one page to a log, and chunks take
//! turns to write a full list of their own, after which they need none of its pages.

use std::collections::VecDeque;

use millrace_dataflow::{Result, Segment};

use super::chunk::Chunk;
use super::layout::Layout;

/// A chunk's turn comes once in so many pages, so the log has no more.
const TURNS: u64 = 32;

#[derive(Default)]
pub(super) struct Graves {
    /// The last pages.
    log: VecDeque<Segment>,
    next_page: u64,
    next_turn: u64,
}

/// Where the graves of one chunk are.
#[derive(Default)]
pub(super) struct Listing {
    own: Option<Segment>,
    /// The first page that has others.
    first_page: Option<u64>,
    turn: Option<u64>,
}

impl Graves {
    /// The graves of `chunks`, which are filed.
    pub fn snapshot(&mut self, chunks: &mut [Chunk], layout: &Layout) -> Result<Vec<Segment>> {
        let mut page = (Vec::new(), Vec::new());
        for chunk in chunks.iter_mut() {
            let is_new = chunk.listing.turn.is_none();
            self.next_turn += u64::from(is_new);
            let turn = *chunk.listing.turn.get_or_insert(self.next_turn % TURNS);
            let (dead, news) = (chunk.dead(), chunk.take_new_graves());
            let has_news = news.len() > 0;
            // A list costs little more than the log while most of it is new.
            let lists = is_new || 2 * news.len() > dead || turn == self.next_page % TURNS;
            if lists {
                drop(news);
                if dead > 0 && (is_new || has_news || chunk.listing.first_page.is_some()) {
                    chunk.listing.own = Some(layout.graves(chunk.graves())?);
                    chunk.listing.first_page = None;
                }
            } else {
                page.extend(news);
                chunk.listing.first_page =
                    chunk.listing.first_page.or(has_news.then_some(self.next_page));
            }
        }
        if !page.1.is_empty() {
            self.log.push_back(layout.graves(page)?);
            self.next_page += 1;
        }
        let first_page = chunks.iter().filter_map(|chunk| chunk.listing.first_page).min();
        let needed = first_page.map_or(0, |first| (self.next_page - first) as usize);
        self.log.drain(..self.log.len() - needed);
        let lists = chunks.iter().filter_map(|chunk| chunk.listing.own.as_ref());
        Ok(lists.chain(&self.log).cloned().collect())
    }
}
