//! Scalar functions that DataFusion lacks.

mod map;
mod regexp;
mod topic;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{ColumnarValue, ScalarUDF, Signature, SimpleScalarUDF};
use datafusion_expr::{TypeSignature, Volatility};

pub(crate) use self::map::MapPlanner;

pub(crate) fn all() -> [Arc<ScalarUDF>; 3] {
    [regexp::extract(), topic::level(), topic::matches()]
}

/// A pure function of whole columns.
pub(crate) fn define(
    name: &str,
    takes: TypeSignature,
    returns: DataType,
    body: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> Arc<ScalarUDF> {
    let signature = Signature::new(takes, Volatility::Immutable);
    let call = Arc::new(move |arguments: &[ColumnarValue]| on_columns(arguments, body));
    Arc::new(SimpleScalarUDF::new_with_signature(name, signature, returns, call).into())
}

/// Gives `body` its arguments as columns of one length. Constants alone give a constant.
pub(crate) fn on_columns(
    arguments: &[ColumnarValue],
    body: impl FnOnce(&[ArrayRef]) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    let results = body(&ColumnarValue::values_to_arrays(arguments)?)?;
    if arguments.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
        return ScalarValue::try_from_array(&results, 0).map(ColumnarValue::Scalar);
    }
    Ok(ColumnarValue::Array(results))
}
