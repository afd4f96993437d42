//! A hash table from pane and key to accumulators.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::hash_table::{Entry, HashTable};
use millrace_dataflow::Result;
use millrace_sql::{EmitTo, GroupsAccumulator};

use super::WindowedAggregation;
use crate::state::without_negative_zero;

pub(super) struct Groups {
    aggregation: Arc<WindowedAggregation>,
    converter: RowConverter,
    /// The pane and key of each group, by group number.
    identities: Rows,
    /// Hashes and group numbers.
    index: HashTable<(u64, usize)>,
    hasher: foldhash::fast::RandomState,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
}

impl Groups {
    pub fn new(aggregation: &Arc<WindowedAggregation>) -> Result<Self> {
        let layout = &aggregation.layout;
        let fields = layout.stored.fields()[layout.identity.clone()].iter();
        let converter =
            RowConverter::new(fields.map(|f| SortField::new(f.data_type().clone())).collect())?;
        let accumulators = aggregation.sql.calls.iter().map(millrace_sql::Call::for_groups);
        Ok(Self {
            aggregation: aggregation.clone(),
            identities: converter.empty_rows(0, 0),
            converter,
            index: HashTable::new(),
            hasher: Default::default(),
            accumulators: accumulators.collect::<Result<_, _>>()?,
        })
    }

    /// The groups of some partial results, in the order in which they first appear.
    pub fn of_partials(
        aggregation: &Arc<WindowedAggregation>,
        mut partials: impl Iterator<Item = RecordBatch>,
    ) -> Result<Self> {
        let mut groups = Self::new(aggregation)?;
        partials.try_for_each(|partials| groups.add_partials(&partials))?;
        Ok(groups)
    }

    pub fn len(&self) -> usize {
        self.identities.num_rows()
    }

    /// Adds rows to their groups, given their panes and their values of `per_row`.
    pub fn add_rows(&mut self, panes: ArrayRef, values: &[ArrayRef]) -> Result<()> {
        let groups = self.find_or_insert(&self.identities_of(panes, values)?);
        self.accumulate(&groups, values)
    }

    /// Like [`Self::add_rows`], but gives every row a group of its own.
    pub fn add_rows_apart(&mut self, panes: ArrayRef, values: &[ArrayRef]) -> Result<()> {
        let first = self.len();
        for identity in &self.identities_of(panes, values)? {
            self.identities.push(identity);
        }
        self.accumulate(&Vec::from_iter(first..self.len()), values)
    }

    fn add_partials(&mut self, partials: &RecordBatch) -> Result<()> {
        let identities = &partials.columns()[self.aggregation.layout.identity.clone()];
        let groups = self.find_or_insert(&self.converter.convert_columns(identities)?);
        let count = self.len();
        for (accumulator, state) in
            self.accumulators.iter_mut().zip(&self.aggregation.layout.states)
        {
            accumulator.merge_batch(&partials.columns()[state.clone()], &groups, count)?;
        }
        Ok(())
    }

    /// One partial result for each group, in the order in which the groups appeared.
    pub fn into_partials(mut self) -> Result<RecordBatch> {
        let mut states = Vec::new();
        for accumulator in &mut self.accumulators {
            states.extend(accumulator.state(EmitTo::All)?);
        }
        self.aggregation.layout.assemble(self.converter.convert_rows(&self.identities)?, states)
    }

    /// Each group's pane, then its key, then the value of each call.
    pub fn into_values(mut self) -> Result<Vec<ArrayRef>> {
        let mut columns = self.converter.convert_rows(&self.identities)?;
        for accumulator in &mut self.accumulators {
            columns.push(accumulator.evaluate(EmitTo::All)?);
        }
        Ok(columns)
    }

    fn identities_of(&self, panes: ArrayRef, values: &[ArrayRef]) -> Result<Rows> {
        let key = values[..self.aggregation.sql.key_columns].iter().map(without_negative_zero);
        let columns: Vec<_> = [panes].into_iter().chain(key).collect();
        Ok(self.converter.convert_columns(&columns)?)
    }

    fn find_or_insert(&mut self, rows: &Rows) -> Vec<usize> {
        let group_of = |row: arrow::row::Row| {
            let hash = self.hasher.hash_one(row.data());
            let is_same =
                |&(other, group): &(u64, usize)| other == hash && self.identities.row(group) == row;
            match self.index.entry(hash, is_same, |&(hash, _)| hash) {
                Entry::Occupied(found) => found.get().1,
                Entry::Vacant(vacancy) => {
                    let group = self.identities.num_rows();
                    self.identities.push(row);
                    vacancy.insert((hash, group));
                    group
                }
            }
        };
        rows.iter().map(group_of).collect()
    }

    fn accumulate(&mut self, groups: &[usize], values: &[ArrayRef]) -> Result<()> {
        let count = self.len();
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.aggregation.sql.calls) {
            let filter = call.filter.map(|column| values[column].as_boolean());
            accumulator.update_batch(&values[call.arguments.clone()], groups, filter, count)?;
        }
        Ok(())
    }
}
