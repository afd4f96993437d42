//! Puts rows of the two sides next to each other.

use arrow::array::{ArrayRef, AsArray, UInt32Array, new_null_array};
use millrace_dataflow::{Batch, Channel, Inlet, Output, Rank, Result};
use millrace_sql::Evaluator;

use super::kept::Kept;
use super::timeline::Entry;
use super::{Join, JoinSide, LEFT, opposite};

/// A row of a batch, and its partner among the other side's kept rows.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub row: u32,
    /// Absent for a row that matches nothing.
    pub partner: Option<Entry>,
}

pub(super) struct Pairing {
    pub join: Join,
    residual: Option<Evaluator>,
}

impl Pairing {
    pub fn new(join: &Join, channel: Channel) -> Result<Self> {
        let residual = join.residual.as_ref().map(|program| program.evaluator(channel));
        Ok(Self { join: join.clone(), residual: residual.transpose()? })
    }

    /// The columns of `pairs`, each with the time, rank and origin of its row in `rows`.
    pub fn paired(
        &self,
        side: Inlet,
        rows: &Batch,
        others: &Kept,
        pairs: &[Pair],
    ) -> Result<Batch> {
        let own = rows.project(&self.join.sides[side].given_columns)?;
        let is_each_once = pairs.iter().map(|pair| pair.row).eq(0..own.len() as u32);
        let own = match is_each_once {
            true => own,
            false => own.take(&UInt32Array::from_iter_values(pairs.iter().map(|pair| pair.row)))?,
        };
        let partners = others.store.gather(pairs.iter().map(|pair| Some(pair.partner?.id)))?;
        let partners = partners.rows.project(&self.join.sides[opposite(side)].given_columns)?;
        self.beside(side, own, partners.columns())
    }

    /// Rows that match nothing, with nulls for the other side.
    pub fn alone(&self, side: Inlet, rows: &Batch) -> Result<Batch> {
        let JoinSide { input, given_columns, .. } = &self.join.sides[opposite(side)];
        let null = |&column: &usize| new_null_array(input.field(column).data_type(), rows.len());
        let nulls = Vec::from_iter(given_columns.iter().map(null));
        self.beside(side, rows.project(&self.join.sides[side].given_columns)?, &nulls)
    }

    /// The candidates that meet the residual condition. One that fails it is rejected.
    pub fn matching(
        &self,
        side: Inlet,
        rows: &Batch,
        others: &Kept,
        candidates: Vec<Pair>,
        output: &mut Output,
    ) -> Result<Vec<Pair>> {
        let Some(residual) = self.residual.as_ref().filter(|_| !candidates.is_empty()) else {
            return Ok(candidates);
        };
        // As ranks, their numbers stay with the candidates that are not rejected.
        let ranks = Some((0..candidates.len() as Rank).collect());
        let numbered = Batch { ranks, ..self.paired(side, rows, others, &candidates)? };
        let (judged, verdicts) = residual.evaluate(numbered, &mut output.rejected)?;
        let verdicts = verdicts[0].as_boolean().iter().enumerate();
        let met = verdicts.filter(|(_, verdict)| *verdict == Some(true));
        Ok(met.map(|(row, _)| candidates[judged.turn(row).1 as usize]).collect())
    }

    fn beside(&self, side: Inlet, own: Batch, others: &[ArrayRef]) -> Result<Batch> {
        let columns = match side {
            LEFT => [own.rows.columns(), others].concat(),
            _ => [others, own.rows.columns()].concat(),
        };
        Ok(own.with_columns(self.join.pairs.clone(), columns)?)
    }
}
