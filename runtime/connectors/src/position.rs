//! Reading back the positions that a checkpoint holds.

use anyhow::anyhow;
use millrace_dataflow::{Fault, Partition, Result};
use serde::de::DeserializeOwned;

/// Where `partition` was at the last checkpoint, if it was part of one.
pub(crate) fn saved<T: DeserializeOwned>(partition: &Partition) -> Result<Option<T>> {
    let Some(position) = &partition.position else { return Ok(None) };
    T::deserialize(position).map(Some).map_err(|_| {
        Fault::fatal(anyhow!(
            "the saved position {position} of `{}` is from another kind of source; \
             to discard it, name the step in `checkpoint.reset`",
            partition.name
        ))
    })
}
