//! What each name in a `from` stands for.

use millrace_crds::{Split, Step};
use millrace_sql::suggestion;

use crate::error::{At, Result};
use crate::order::Output;

const REJECTED: &str = "rejected";

/// Outputs of steps, by their full names, that are read as one.
pub(crate) type Stream = Vec<(String, Output)>;

/// All that can be read of a step, of a use, or of a composite's input.
#[derive(Clone, Default)]
pub(crate) struct Outputs {
    /// What the bare name stands for. Sinks and splits have nothing.
    rows: Option<Stream>,
    named: Vec<(String, Stream)>,
    /// An input has none of its own.
    pub rejected: Option<Stream>,
}

impl Outputs {
    pub fn of_input(rows: Stream) -> Self {
        Self { rows: Some(rows), ..Self::default() }
    }

    pub fn of_step(name: &str, step: &Step, at: &At) -> Result<Self> {
        let stream = |output| vec![(name.to_owned(), output)];
        let has_rows = step.sink.is_none() && step.split.is_none();
        let rows = has_rows.then(|| stream(Output::Rows(0)));
        let mut outputs =
            Self { rows, named: Vec::new(), rejected: Some(stream(Output::Rejected)) };
        for (index, case) in step.split.iter().flat_map(Split::outputs).enumerate() {
            outputs.add(case, stream(Output::Rows(index)), &at.key("split"))?;
        }
        Ok(outputs)
    }

    pub fn add(&mut self, name: &str, stream: Stream, at: &At) -> Result<()> {
        if name == REJECTED || self.named.iter().any(|(taken, _)| taken == name) {
            return Err(at.error(format!("two outputs would be called `{name}`")));
        }
        self.named.push((name.to_owned(), stream));
        Ok(())
    }

    /// What `name` or `name.output` stands for, where these are the outputs of `name`.
    pub fn find(&self, name: &str, output: Option<&str>) -> Result<&Stream, String> {
        let rejected = self.rejected.iter().map(|stream| (REJECTED, stream));
        let named = self.named.iter().map(|(name, stream)| (&**name, stream)).chain(rejected);
        match (output, &self.rows, self.named.first()) {
            (Some(output), ..) => {
                let found = named.clone().find(|(name, _)| *name == output);
                found.map(|(_, stream)| stream).ok_or_else(|| {
                    let hint = suggestion(output, named.map(|(name, _)| name));
                    format!("`{name}` has no output `{output}`{hint}")
                })
            }
            (None, Some(rows), _) => Ok(rows),
            (None, None, Some((first, _))) => {
                Err(format!("name one of the outputs of `{name}`, as in `from: [{name}.{first}]`"))
            }
            (None, None, None) => Err(format!(
                "`{name}` is a sink and gives no rows; name the step to read in `from`"
            )),
        }
    }
}
