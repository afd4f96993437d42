//! Orders one list of steps so that each follows its inputs.

use std::collections::{HashMap, HashSet};

use millrace_crds::Step;
use millrace_sql::suggestion;

use crate::error::{At, Result};

const MAX_NAME_BYTES: usize = 63;

/// An output of a step, as named in `from`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    /// Its full name: `USE.STEP` for a step of a composite.
    pub step: String,
    pub output: Output,
    /// What the reader's SQL calls it.
    pub alias: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    /// Only a split has more than the first.
    Rows(usize),
    Rejected,
}

/// The index of every step and the names that it reads, in the written order where those allow it.
///
/// `outer` names the inputs of the composite that holds the steps.
pub(crate) fn inputs_first<'a>(
    steps: &'a [Step],
    outer: &'a [String],
    is_source: impl Fn(&Step) -> bool,
    at: &At,
) -> Result<Vec<(usize, &'a [String])>> {
    let index_of = index_by_name(steps, outer, at)?;
    let mut waiting = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let above = steps[..index].last().map_or(outer, |above| std::slice::from_ref(&above.name));
        let names = names_read(step, is_source(step), above, &at.index(index))?;
        let mut inputs = Vec::new();
        for (name, _) in names.iter().map(|name| step_and_output(name)) {
            inputs.extend(index_of.get(name).ok_or_else(|| {
                let known = steps.iter().map(|step| &step.name).chain(outer);
                let hint = suggestion(name, known.map(String::as_str));
                at.index(index).key("from").error(format!("there is no step `{name}`{hint}"))
            })?);
        }
        waiting.push((index, names, inputs));
    }
    let mut placed = HashSet::<usize>::new();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |inputs: &[usize]| inputs.iter().all(|input| placed.contains(input));
        let Some(next) = waiting.iter().position(|(.., inputs)| is_ready(inputs)) else {
            let stuck = waiting.iter().map(|(index, ..)| &*steps[*index].name).collect::<Vec<_>>();
            return Err(at.index(waiting[0].0).key("from").error(format!(
                "rows would flow in a cycle; look at `from` in `{}`",
                stuck.join("`, `")
            )));
        };
        let (index, names, _) = waiting.remove(next);
        placed.insert(index);
        ordered.push((index, names));
    }
    Ok(ordered)
}

/// The parts of `STEP` or `STEP.OUTPUT`.
pub(crate) fn step_and_output(name: &str) -> (&str, Option<&str>) {
    name.split_once('.').map_or((name, None), |(step, output)| (step, Some(output)))
}

/// Checks the name of a step, a composite or an input.
pub(crate) fn check_name(name: &str, at: &At) -> Result<()> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_word && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(at.error(format!("a name is 1 to {MAX_NAME_BYTES} letters, digits, `_` and `-`")))
}

/// The names of `outer` have no index.
fn index_by_name<'a>(
    steps: &'a [Step],
    outer: &'a [String],
    at: &At,
) -> Result<HashMap<&'a str, Option<usize>>> {
    let mut index_of: HashMap<_, _> = outer.iter().map(|name| (name.as_str(), None)).collect();
    for (index, Step { name, .. }) in steps.iter().enumerate() {
        let at = at.index(index).key("name");
        check_name(name, &at)?;
        if let Some(namesake) = index_of.insert(name, Some(index)) {
            let namesake = namesake.map_or("an input of the composite", |_| "another step");
            return Err(at.error(format!("{namesake} is called `{name}` too; rename one")));
        }
    }
    Ok(index_of)
}

fn names_read<'a>(
    step: &'a Step,
    is_source: bool,
    above: &'a [String],
    at: &At,
) -> Result<&'a [String]> {
    let from = at.key("from");
    match (is_source, step.from.as_deref()) {
        (true, None) => Ok(&[]),
        (true, Some(_)) => Err(from.error("a source has no inputs; remove `from`")),
        (false, Some([])) => Err(from.error("name an input")),
        (false, Some(names)) => Ok(names),
        (false, None) if above.is_empty() => {
            Err(at.error("the first step needs a `source`, or `from`"))
        }
        (false, None) => Ok(above),
    }
}
