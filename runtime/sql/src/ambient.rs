//! Functions of where and when an expression runs.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::{Result, ScalarValue, internal_err};
use datafusion_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl};
use datafusion_expr::{Signature, Volatility, lit};
use millrace_dataflow::{Channel, now};

use crate::TIMESTAMP;

/// Volatile, so that the simplifier leaves the calls in place.
static NO_ARGUMENTS: LazyLock<Signature> =
    LazyLock::new(|| Signature::nullary(Volatility::Volatile));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ambient {
    Channel,
    Width,
    Now,
    CurrentDate,
    CurrentTime,
}

impl Ambient {
    pub(crate) fn functions() -> [Arc<ScalarUDF>; 5] {
        let function = |ambient: Self, aliases: &[&'static str]| {
            Arc::new(ScalarUDF::from(ambient).with_aliases(aliases.iter().copied()))
        };
        [
            function(Self::Channel, &[]),
            function(Self::Width, &[]),
            function(Self::Now, &["current_timestamp"]),
            function(Self::CurrentDate, &["today"]),
            function(Self::CurrentTime, &[]),
        ]
    }

    /// The value of `expr` in `channel`, if it is a call of `channel()` or `width()`.
    pub(crate) fn in_channel(expr: &Expr, channel: Channel) -> Option<Expr> {
        let Expr::ScalarFunction(call) = expr else { return None };
        match call.name() {
            "channel" => Some(lit(channel.index as i64)),
            "width" => Some(lit(channel.width as i64)),
            _ => None,
        }
    }
}

impl ScalarUDFImpl for Ambient {
    fn name(&self) -> &str {
        match self {
            Self::Channel => "channel",
            Self::Width => "width",
            Self::Now => "now",
            Self::CurrentDate => "current_date",
            Self::CurrentTime => "current_time",
        }
    }

    fn signature(&self) -> &Signature {
        &NO_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(match self {
            Self::Channel | Self::Width => DataType::Int64,
            Self::Now => TIMESTAMP,
            Self::CurrentDate => DataType::Date32,
            Self::CurrentTime => DataType::Time64(TimeUnit::Nanosecond),
        })
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if matches!(self, Self::Channel | Self::Width) {
            return internal_err!("{}() was not bound to a channel", self.name());
        }
        let now = ScalarValue::TimestampNanosecond(Some(now()), None);
        now.cast_to(arguments.return_type()).map(ColumnarValue::Scalar)
    }
}
