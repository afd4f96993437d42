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
            root => Self(name_json(root.message().trim_end())),
        }
    }
}

/// DataFusion knows the type `json` only as a struct, which it spells in two ways.
fn name_json(message: &str) -> String {
    let spelling = json_type().to_string();
    if !message.contains(&spelling) {
        return message.to_owned();
    }
    let message = message.replace(&spelling.replace("Utf8", "String"), &spelling);
    message.replace(&spelling, "json").trim_end_matches('.').to_owned()
        + "; cast JSON first, as in `doc->'n'::double` or `doc->'name'::string`"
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
