//! Casts to and from `json`, which read and write values exactly as the format does.

use std::sync::LazyLock;

use arrow::array::{ArrayRef, AsArray, StringBuilder};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, DataFusionError, Result};
use datafusion_expr::{Cast, ColumnarValue, Expr, ExprSchemable, TryCast};
use datafusion_expr::{ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use millrace_formats::{from_json, is_json, is_json_readable, json_unquoted, to_json};

use super::access::as_access;
use crate::functions::on_columns;

/// Holds every 64-bit integer, and a fraction too.
const ANY_NUMBER: DataType = DataType::Decimal128(38, 18);

static ONE_OPERAND: LazyLock<Signature> =
    LazyLock::new(|| Signature::any(1, Volatility::Immutable));

/// What replaces `expr`, if it is a cast that involves `json`. `type_of` types its operand.
pub(crate) fn lower_cast(
    expr: &Expr,
    type_of: impl FnOnce(&Expr) -> Option<DataType>,
) -> Option<Expr> {
    let (Expr::Cast(Cast { expr: operand, field })
    | Expr::TryCast(TryCast { expr: operand, field })) = expr
    else {
        return None;
    };
    let (from, to) = (type_of(operand)?, field.data_type().clone());
    let convert = Convert { to, misfits_are_null: matches!(expr, Expr::TryCast(_)) };
    match as_unquoted(operand) {
        // `(doc->>'n')::bigint` needs no text in between.
        Some(json) if convert.to.is_numeric() || convert.to.is_temporal() => Some(convert.of(json)),
        _ if !holds_json(&from) && !holds_json(&convert.to) => None,
        _ if from == convert.to => Some(*operand.clone()),
        _ => Some(convert.of(operand)),
    }
}

/// Reads a JSON `operand` as the type of what it is compared to, as in `doc->>'celsius' > 30`.
pub(crate) fn adapt_operand(operand: &mut Expr, other: &Expr, schema: &DFSchema) {
    let (Ok(own_type), Ok(other_type)) = (operand.get_type(schema), other.get_type(schema)) else {
        return;
    };
    let json = match as_unquoted(operand) {
        Some(json) if !other_type.is_string() => json,
        None if is_json(&own_type) => &*operand,
        _ => return,
    };
    let to = match other_type {
        _ if other_type.is_nested() || other_type.is_null() => return,
        _ if other_type.is_integer() || other_type.is_decimal() => ANY_NUMBER,
        _ => other_type,
    };
    *operand = Convert { to, misfits_are_null: false }.of(json);
}

/// The `json` value of which `expr` is the text, as after `->>`.
fn as_unquoted(expr: &Expr) -> Option<&Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let convert = call.func.inner().downcast_ref::<Convert>()?;
    let operand = &call.args[0];
    (convert.to == DataType::Utf8 && as_access(operand).is_some()).then_some(operand)
}

fn holds_json(data_type: &DataType) -> bool {
    match data_type {
        _ if is_json(data_type) => true,
        DataType::List(inner) | DataType::Map(inner, _) => holds_json(inner.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_json(field.data_type())),
        _ => false,
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Convert {
    to: DataType,
    misfits_are_null: bool,
}

impl Convert {
    fn of(self, operand: &Expr) -> Expr {
        ScalarUDF::from(self).call(vec![operand.clone()])
    }

    fn convert(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let options = CastOptions { safe: self.misfits_are_null, ..CastOptions::default() };
        let from = values.data_type();
        let texts = if from.is_string() || from.is_binary() {
            cast_with_options(values, &DataType::Utf8, &options)?.as_string().clone()
        } else {
            to_json(values)?
        };
        let is_text = self.to.is_string() || !is_json_readable(&self.to);
        if !is_text {
            return from_json(&texts, &self.to, self.misfits_are_null)
                .map_err(DataFusionError::Execution);
        }
        let mut unquoted = StringBuilder::with_capacity(values.len(), 0);
        for text in &texts {
            let content = text.map(json_unquoted).transpose();
            unquoted.append_option(content.map_err(DataFusionError::Execution)?);
        }
        Ok(cast_with_options(&unquoted.finish(), &self.to, &options)?)
    }
}

impl ScalarUDFImpl for Convert {
    fn name(&self) -> &str {
        if is_json(&self.to) { "as_json" } else { "from_json" }
    }

    fn signature(&self) -> &Signature {
        &ONE_OPERAND
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.to.clone())
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        on_columns(&arguments.args, |columns| self.convert(&columns[0]))
    }
}
