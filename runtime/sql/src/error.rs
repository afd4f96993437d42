//! What is wrong with a piece of SQL, in a user's words.

use arrow::error::ArrowError;
use datafusion_common::DataFusionError;
use datafusion_sql::sqlparser::parser::ParserError;
use millrace_formats::json_type;

/// SQL that cannot be parsed, typed or evaluated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SqlError(pub String);

pub(crate) type Result<T, E = SqlError> = std::result::Result<T, E>;

impl From<DataFusionError> for SqlError {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ArrowError(cause, _) => Self(cause.to_string()),
            root => Self(root.message().trim_end().replace(&json_type().to_string(), "json")),
        }
    }
}

impl From<ArrowError> for SqlError {
    fn from(error: ArrowError) -> Self {
        Self(error.to_string())
    }
}

impl From<ParserError> for SqlError {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
                Self(format!("this is not valid SQL. {message}"))
            }
            ParserError::RecursionLimitExceeded => {
                Self("this SQL is nested too deeply; split it over several steps".to_owned())
            }
        }
    }
}
