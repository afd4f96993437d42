//! Bounds on spelling a schema out, since its types can refer to each other without end.

/// Records that lie deeper than this are not spelt out.
const MAX_LEVELS: usize = 32;
/// Nor are any, once so many fields have been.
const MAX_FIELDS: usize = 10_000;

/// Decides which of a schema's records, told apart by an `R`, become structs.
pub(crate) struct Expansion<R> {
    /// The records that the one at hand is part of.
    open: Vec<R>,
    fields: usize,
}

impl<R: PartialEq> Expansion<R> {
    pub fn new() -> Self {
        Self { open: Vec::new(), fields: 0 }
    }

    /// What `expand` makes of a record with so many fields, unless it has none, is part of itself
    /// or is past the bounds.
    pub fn within<T>(
        &mut self,
        record: R,
        fields: usize,
        expand: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let is_past_bounds = self.open.len() >= MAX_LEVELS || self.fields >= MAX_FIELDS;
        if fields == 0 || is_past_bounds || self.open.contains(&record) {
            return None;
        }
        self.fields += fields;
        self.open.push(record);
        let expanded = expand(self);
        self.open.pop();
        Some(expanded)
    }
}
