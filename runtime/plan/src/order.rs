//! Resolves `from`, and orders the steps so that each follows its inputs.

use std::collections::HashMap;

use millrace_crds::Step;
use millrace_dataflow::Port;
use millrace_sql::suggestion;

use crate::error::{At, Result};

const MAX_STEPS: usize = 1000;
const MAX_NAME_BYTES: usize = 63;

/// An output of a step, as named in `from`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference<'a> {
    pub step: &'a str,
    pub port: Port,
}

/// The index and inputs of every step, in the written order where the inputs allow it.
pub(crate) fn inputs_first<'a>(
    steps: &'a [Step],
    at: &At,
) -> Result<Vec<(usize, Vec<Reference<'a>>)>> {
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
        let is_ready = |inputs: &[Reference]| inputs.iter().all(|i| is_placed[index_of[i.step]]);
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
    for (index, Step { name, .. }) in steps.iter().enumerate() {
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

fn inputs<'a>(
    steps: &'a [Step],
    index: usize,
    index_of: &HashMap<&str, usize>,
    at: &At,
) -> Result<Vec<Reference<'a>>> {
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
        let reference = match name.strip_suffix(".rejected") {
            Some(step) => Reference { step, port: Port::Rejected },
            None => Reference { step: name, port: Port::Rows },
        };
        let Some(&input) = index_of.get(reference.step) else {
            let hint = suggestion(reference.step, steps.iter().map(|step| &*step.name));
            return Err(from.error(format!("there is no step `{}`{hint}", reference.step)));
        };
        if steps[input].sink.is_some() && reference.port == Port::Rows {
            return Err(from.error(format!(
                "`{name}` is a sink and gives no rows; name the step to read in `from`"
            )));
        }
        // Inputs are a set: naming one twice repeats no row.
        if !references.contains(&reference) {
            references.push(reference);
        }
    }
    Ok(references)
}
