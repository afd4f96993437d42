//! Why a JSON record fails.

use jiter::{Jiter, JiterError};

use crate::decode::problem::{Problem, excerpt};

/// What follows the value that was read, or why it could not be read.
pub(super) type Outcome<'a> = Result<&'a [u8], Fault>;

/// Boxed, so that the outcome of reading a value stays small.
pub(in crate::decode) struct Fault(Box<Details>);

struct Details {
    /// The way from the record down to the value, such as `.stops[2].name`.
    path: String,
    cause: Cause,
}

enum Cause {
    /// The text is not JSON, `remaining` bytes before its end.
    Syntax { message: String, remaining: usize },
    /// The value is JSON, but not what the column holds.
    Misfit { value: Vec<u8>, problem: Problem },
}

impl Fault {
    fn new(cause: Cause) -> Self {
        Self(Box::new(Details { path: String::new(), cause }))
    }

    /// An error of the parser that was given `text`.
    #[cold]
    pub fn syntax(text: &[u8], error: &JiterError) -> Self {
        Self::malformed(&text[error.index.min(text.len())..], &error.error_type.to_string())
    }

    /// A mistake at the start of `rest`.
    #[cold]
    pub fn malformed(rest: &[u8], message: &str) -> Self {
        Self::new(Cause::Syntax { message: message.to_owned(), remaining: rest.len() })
    }

    pub fn trailing(rest: &[u8]) -> Self {
        Self::malformed(rest, "more text follows the value")
    }

    /// The value at the start of `text` does not fit, unless it is not even JSON.
    #[cold]
    pub fn misfit(text: &[u8], problem: Problem) -> Self {
        let mut parser = Jiter::new(text);
        match parser.next_skip() {
            Ok(()) => {
                let value = parser.slice_to_current(0).trim_ascii().to_vec();
                Self::new(Cause::Misfit { value, problem })
            }
            Err(error) => Self::syntax(text, &error),
        }
    }

    /// The key of a map does not fit.
    #[cold]
    pub fn of_key(key: &str, problem: Problem) -> Self {
        Self::new(Cause::Misfit { value: key.into(), problem })
    }

    pub fn is_syntax(&self) -> bool {
        matches!(self.0.cause, Cause::Syntax { .. })
    }

    pub fn in_field(mut self, name: &str) -> Self {
        self.0.path.insert_str(0, &format!(".{name}"));
        self
    }

    pub fn in_item(mut self, index: usize) -> Self {
        self.0.path.insert_str(0, &format!("[{index}]"));
        self
    }

    /// The reason that users see for this fault in `record`.
    pub fn explain(&self, record: &[u8]) -> String {
        self.explain_in(self.0.path.strip_prefix('.'), record)
    }

    /// The reason that users see for this fault in a `value` that belongs to no column.
    pub fn explain_value(&self, value: &[u8]) -> String {
        match (self.explain_in(None, value), self.0.path.trim_start_matches('.')) {
            (reason, "") => reason,
            (reason, path) => format!("at `{path}`: {reason}"),
        }
    }

    fn explain_in(&self, column: Option<&str>, record: &[u8]) -> String {
        match &self.0.cause {
            Cause::Misfit { value, problem } => match column {
                Some(column) => problem.explain(column, value),
                None => format!("`{}` {problem}", excerpt(value)),
            },
            Cause::Syntax { message, remaining } => {
                let within = column.map(|name| format!(" in column `{name}`")).unwrap_or_default();
                match record.split_at(record.len() - remaining) {
                    (_, []) => format!("invalid JSON{within}: the record is cut short"),
                    (before, rest) => format!(
                        "invalid JSON{within} at byte {}, `{}`: {message}",
                        before.len() + 1,
                        excerpt(rest)
                    ),
                }
            }
        }
    }
}
