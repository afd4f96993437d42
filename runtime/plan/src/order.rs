//! Resolves `from`, and orders the steps so that each follows its inputs.

use std::collections::{HashMap, HashSet};

use millrace_crds::{Split, Step};
use millrace_sql::suggestion;

use crate::error::{At, Result};

const MAX_STEPS: usize = 1000;
const MAX_NAME_BYTES: usize = 63;
const REJECTED: &str = "rejected";

/// An output of a step, as named in `from`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    pub step: String,
    pub output: Output,
    /// What the reader's SQL calls it.
    pub alias: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Output {
    /// Only a split has more than the first.
    Rows(usize),
    Rejected,
}

/// The index and inputs of every step, in the written order where the inputs allow it.
pub(crate) fn inputs_first(steps: &[Step], at: &At) -> Result<Vec<(usize, Vec<Reference>)>> {
    if steps.len() > MAX_STEPS {
        return Err(at.error(format!("a job may have at most {MAX_STEPS} steps")));
    }
    let index_of = index_by_name(steps, at)?;
    let mut waiting = Vec::new();
    for index in 0..steps.len() {
        waiting.push((index, inputs(steps, index, &index_of, &at.index(index))?));
    }
    let mut is_placed = vec![false; steps.len()];
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |inputs: &[Reference]| inputs.iter().all(|i| is_placed[index_of[&*i.step]]);
        let Some(next) = waiting.iter().position(|(_, inputs)| is_ready(inputs)) else {
            let stuck = waiting.iter().map(|(index, _)| &*steps[*index].name).collect::<Vec<_>>();
            return Err(at.index(waiting[0].0).key("from").error(format!(
                "rows would flow in a cycle; look at `from` in `{}`",
                stuck.join("`, `")
            )));
        };
        is_placed[waiting[next].0] = true;
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

fn index_by_name<'a>(steps: &'a [Step], at: &At) -> Result<HashMap<&'a str, usize>> {
    let mut index_of = HashMap::new();
    for (index, Step { name, split, .. }) in steps.iter().enumerate() {
        let mut outputs = HashSet::from([REJECTED]);
        if let Some(taken) =
            split.iter().flat_map(Split::outputs).find(|case| !outputs.insert(case))
        {
            return Err(at
                .index(index)
                .key("split")
                .error(format!("two outputs would be called `{taken}`")));
        }
        let at = at.index(index).key("name");
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_word || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(at.error(format!(
                "a step's name is 1 to {MAX_NAME_BYTES} letters, digits, `_` and `-`"
            )));
        }
        if index_of.insert(name.as_str(), index).is_some() {
            return Err(at.error(format!("another step is called `{name}` too; rename one")));
        }
    }
    Ok(index_of)
}

fn inputs(
    steps: &[Step],
    index: usize,
    index_of: &HashMap<&str, usize>,
    at: &At,
) -> Result<Vec<Reference>> {
    let (step, from) = (&steps[index], at.key("from"));
    let names = match (&step.source, &step.from, steps[..index].last()) {
        (Some(_), None, _) => return Ok(Vec::new()),
        (Some(_), Some(_), _) => return Err(from.error("a source has no inputs; remove `from`")),
        (None, Some(names), _) if names.is_empty() => return Err(from.error("name an input")),
        (None, Some(names), _) => &names[..],
        (None, None, Some(above)) => std::slice::from_ref(&above.name),
        (None, None, None) => return Err(at.error("the first step needs a `source`, or `from`")),
    };
    let mut references = Vec::new();
    for name in names {
        let (step, output) = name.split_once('.').map_or((&**name, None), |(s, o)| (s, Some(o)));
        let Some(&input) = index_of.get(step) else {
            let hint = suggestion(step, steps.iter().map(|step| &*step.name));
            return Err(from.error(format!("there is no step `{step}`{hint}")));
        };
        let alias = output.unwrap_or(step).to_owned();
        let output = from.check(find_output(&steps[input], output))?;
        let reference = Reference { step: step.to_owned(), output, alias };
        // Inputs are a set: naming one twice repeats no row.
        if !references.contains(&reference) {
            references.push(reference);
        }
    }
    Ok(references)
}

fn find_output(step: &Step, output: Option<&str>) -> Result<Output, String> {
    let name = &step.name;
    let cases = || step.split.iter().flat_map(Split::outputs);
    match output {
        Some(REJECTED) => Ok(Output::Rejected),
        Some(output) => {
            cases().position(|case| case == output).map(Output::Rows).ok_or_else(|| {
                format!(
                    "`{name}` has no output `{output}`{}",
                    suggestion(output, cases().chain([REJECTED]))
                )
            })
        }
        None if step.sink.is_some() => {
            Err(format!("`{name}` is a sink and gives no rows; name the step to read in `from`"))
        }
        None if step.split.is_some() => {
            let first = cases().next().unwrap_or("CASE");
            Err(format!(
                "`{name}` is a split; name one of its outputs, as in `from: [{name}.{first}]`"
            ))
        }
        None => Ok(Output::Rows(0)),
    }
}
