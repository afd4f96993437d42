//! Keeps a share of the rows.

use std::sync::Arc;

use anyhow::Context;
use arrow::array::{ArrayRef, BooleanArray, StringArray, UInt64Array};
use millrace_dataflow::{
    Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result, row_hashes,
};

/// The operation `sample`.
///
/// Each row's coin is a hash of the row and its rank, so that neither the width nor a replay
/// changes which rows are kept.
#[derive(Clone)]
pub struct Sample {
    /// From 0 to 1.
    pub share: f64,
    /// Makes the coins of two steps independent.
    pub salt: String,
}

impl OperatorFactory for Sample {
    fn open(&self, _: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

impl Operator for Sample {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let mut identity: Vec<ArrayRef> =
            vec![Arc::new(StringArray::new_repeated(&self.salt, batch.len()))];
        identity.extend_from_slice(batch.rows.columns());
        let ranks = batch.ranks.as_ref().context("the rows have no ranks")?;
        identity.extend([0, 64].map(|shift| {
            Arc::new(UInt64Array::from_iter_values(ranks.iter().map(|rank| (rank >> shift) as u64)))
                as _
        }));
        let as_fraction = |hash: u64| (hash >> 11) as f64 / (1_u64 << 53) as f64;
        let coins = row_hashes(&identity, batch.len())?.into_iter().map(as_fraction);
        let keep = BooleanArray::new(coins.map(|coin| coin < self.share).collect(), None);
        output.batches.push(batch.filter(&keep)?);
        Ok(())
    }
}
