//! The bytes between an object's values, as last seen, and what they meant.

use jiter::Jiter;

use super::block::{BLOCK_BYTES, Block};
use super::fault::Fault;
use crate::decode::names::{Fit, Names};
use crate::decode::problem::excerpt;

/// How many unknown keys are remembered.
const MAX_STRANGERS: usize = 12;

/// What comes after a gap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// A value that nobody wants.
    Skip,
    /// The value of a used column, which `replaces` one that this object has already given it.
    Fill { column: usize, replaces: bool },
    /// Nothing: the gap closed the object.
    Close { filled_all: bool },
}

/// The text from the end of one value to the start of the next, such as `, "price": `.
struct Gap {
    /// Where its bytes lie in [`Shape::bytes`].
    start: usize,
    length: usize,
    /// Its first bytes and a mask of them, so that one comparison settles most gaps.
    prefix: Block,
    mask: u32,
    action: Action,
    fit: Option<Fit>,
}

/// The gaps of the last object. An action depends only on its own gap and those before it, so it
/// holds for any object that has matched that far.
pub(super) struct Shape {
    names: Names,
    /// For each field, its place among the used columns.
    columns: Vec<Option<usize>>,
    gaps: Vec<Gap>,
    bytes: Vec<u8>,
    /// For each used column, how well the key that fills it in `gaps` fits.
    fits: Vec<Option<Fit>>,
    /// For each used column, whether any object has had its key.
    seen: Vec<bool>,
    /// The first keys that named no field.
    strangers: Vec<String>,
}

impl Shape {
    /// `used` are ascending indices among the `fields` that have these `names`.
    pub fn new(names: Names, fields: usize, used: &[usize]) -> Self {
        Self {
            names,
            columns: (0..fields).map(|field| used.binary_search(&field).ok()).collect(),
            gaps: Vec::new(),
            bytes: Vec::new(),
            fits: vec![None; used.len()],
            seen: vec![false; used.len()],
            strangers: Vec::new(),
        }
    }

    pub fn has_seen(&self, column: usize) -> bool {
        self.seen[column]
    }

    /// Some keys that named no field, unless there has been no object at all.
    pub fn strangers(&self) -> Option<Vec<String>> {
        (!self.gaps.is_empty())
            .then(|| self.strangers.iter().map(|key| excerpt(key.as_bytes())).collect())
    }

    /// Crosses an object's gap number `index`, with which `text` starts.
    #[inline(always)]
    pub fn cross<'a>(&mut self, index: usize, text: &'a [u8]) -> Result<(Action, &'a [u8]), Fault> {
        if !self.gaps.get(index).is_some_and(|gap| self.matches(gap, text)) {
            self.learn(index, text)?;
        }
        let gap = &self.gaps[index];
        Ok((gap.action, &text[gap.length..]))
    }

    #[inline(always)]
    fn matches(&self, gap: &Gap, text: &[u8]) -> bool {
        match text.first_chunk() {
            Some(&block) if gap.length <= BLOCK_BYTES => {
                Block(block).equal_to(gap.prefix) & gap.mask == gap.mask
            }
            None if gap.length == 1 => text.first() == gap.prefix.0.first(),
            _ => text.starts_with(&self.bytes[gap.start..][..gap.length]),
        }
    }

    /// Parses the gap, and remembers it in place of all gaps from `index` on.
    #[inline(never)]
    fn learn(&mut self, index: usize, text: &[u8]) -> Result<(), Fault> {
        self.forget_from(index);
        let mut parser = Jiter::new(text);
        let key = if index == 0 { parser.known_object() } else { parser.next_key() };
        let key = key.map_err(|error| Fault::syntax(text, &error))?;
        let (action, fit) = match key {
            Some(key) => self.resolve(key),
            None => (Action::Close { filled_all: self.fits.iter().all(Option::is_some) }, None),
        };
        if !matches!(action, Action::Close { .. }) {
            // Peeking takes in the spaces before the value. If there is no value, reading it fails.
            parser.peek().ok();
        }

        let gap = parser.slice_to_current(0);
        let short = gap.len().min(BLOCK_BYTES);
        let mut prefix = [0; BLOCK_BYTES];
        prefix[..short].copy_from_slice(&gap[..short]);
        self.gaps.push(Gap {
            start: self.bytes.len(),
            length: gap.len(),
            prefix: Block(prefix),
            mask: (1 << short) - 1,
            action,
            fit,
        });
        self.bytes.extend_from_slice(gap);
        Ok(())
    }

    /// Of the keys that name one column, the last wins unless an earlier one fits better.
    fn resolve(&mut self, key: &str) -> (Action, Option<Fit>) {
        let Some((field, fit)) = self.names.find(key) else {
            if self.strangers.len() < MAX_STRANGERS && !self.strangers.iter().any(|s| s == key) {
                self.strangers.push(key.to_owned());
            }
            return (Action::Skip, None);
        };
        let Some(column) = self.columns[field] else { return (Action::Skip, None) };
        self.seen[column] = true;
        let action = match self.fits[column] {
            None => Action::Fill { column, replaces: false },
            Some(earlier) if earlier <= fit => Action::Fill { column, replaces: true },
            Some(_) => return (Action::Skip, None),
        };
        self.fits[column] = Some(fit);
        (action, Some(fit))
    }

    fn forget_from(&mut self, index: usize) {
        let Some(first) = self.gaps.get(index) else { return };
        self.bytes.truncate(first.start);
        self.gaps.truncate(index);
        self.fits.fill(None);
        for gap in &self.gaps {
            if let Action::Fill { column, .. } = gap.action {
                self.fits[column] = gap.fit;
            }
        }
    }
}
