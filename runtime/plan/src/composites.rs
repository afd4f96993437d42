//! A job's composites, wherever they are written, each checked on its own.

use std::collections::{BTreeMap, HashSet};

use millrace_crds::yaml::{self, Level};
use millrace_crds::{Composite, KeyRef, Step};
use millrace_sql::suggestion;

use crate::document::{decode, with_remedy};
use crate::error::{At, JobError, Result};
use crate::order::check_name;
use crate::submission::Submission;

const MAX_DEPTH: usize = 8;
const DEFAULT_INPUT: &str = "input";

/// The composites that were checked. None uses itself or one that is not here.
#[derive(Default)]
pub(crate) struct Composites(BTreeMap<String, Checked>);

pub(crate) struct Checked {
    pub written: Composite,
    /// Empty for a composite source.
    pub inputs: Vec<String>,
    /// 1 if it uses no other.
    depth: usize,
}

impl Composites {
    pub fn of(job: &Submission) -> Result<Self> {
        let mut composites = Self::default();
        for name in job.spec.composites.keys() {
            composites.add(job, &[name])?;
        }
        Ok(composites)
    }

    /// The composite that the `use` at `at` names.
    pub fn get(&self, name: &str, at: &At) -> Result<&Checked> {
        self.0.get(name).ok_or_else(|| unknown(name, self.0.keys(), at))
    }

    pub fn is_source(&self, step: &Step) -> bool {
        let used = step.uses.as_ref().and_then(|uses| self.0.get(&uses.composite));
        step.source.is_some() || used.is_some_and(|used| used.inputs.is_empty())
    }

    /// Adds the last of `users`, of which each uses the next, and gives its depth.
    fn add(&mut self, job: &Submission, users: &[&str]) -> Result<usize> {
        let name = users[users.len() - 1];
        if let Some(checked) = self.0.get(name) {
            return Ok(checked.depth);
        }
        let at = at_composite(name);
        check_name(name, &at)?;
        let written = read(job, &job.spec.composites[name], &at)?;
        let mut depth = 1;
        for (index, step) in written.steps.iter().enumerate() {
            let Some(used) = step.uses.as_ref().map(|uses| &*uses.composite) else { continue };
            let at = at.key("steps").index(index).key("use");
            let chain = [users, &[used]].concat();
            if !job.spec.composites.contains_key(used) {
                return Err(unknown(used, job.spec.composites.keys(), &at));
            }
            if let Some(start) = users.iter().position(|user| *user == used) {
                let cycle = chain[start..].join("` uses `");
                return Err(at.error(format!("a composite cannot use itself, but `{cycle}`")));
            }
            let below = if users.len() < MAX_DEPTH { self.add(job, &chain)? } else { 1 };
            if users.len() + below > MAX_DEPTH {
                return Err(at.error(format!("composites may nest at most {MAX_DEPTH} deep")));
            }
            depth = depth.max(below + 1);
        }
        let inputs = self.inputs_of(&written, &at)?;
        self.0.insert(name.to_owned(), Checked { written, inputs, depth });
        Ok(depth)
    }

    fn inputs_of(&self, composite: &Composite, at: &At) -> Result<Vec<String>> {
        let Some(first) = composite.steps.first() else {
            return Err(at.error("a composite needs `steps`, or a `configMapKeyRef` that has them"));
        };
        let Some(inputs) = &composite.inputs else {
            return Ok(Vec::from_iter((!self.is_source(first)).then(|| DEFAULT_INPUT.to_owned())));
        };
        let mut seen = HashSet::new();
        for (index, input) in inputs.iter().enumerate() {
            let at = at.key("inputs").index(index);
            check_name(input, &at)?;
            if !seen.insert(input) {
                return Err(at.error(format!("another input is called `{input}` too; rename one")));
            }
        }
        Ok(inputs.clone())
    }
}

pub(crate) fn at_composite(name: &str) -> At {
    At::spec().key("composites").key(name)
}

/// Adds where to look, if the mistake lies in a composite that a ConfigMap holds.
pub(crate) fn with_origin(mut error: JobError, job: &Submission) -> JobError {
    let origin = job.spec.composites.iter().find_map(|(name, composite)| {
        let within = error.at.levels.strip_prefix(&at_composite(name).levels[..])?;
        let key = composite.config_map_key_ref.as_ref().filter(|_| is_only_a_key(composite))?;
        let is_in_the_job = within.first() == Some(&Level::Key("configMapKeyRef".into()));
        let text = job.text_of(key, &error.at).ok().filter(|_| !is_in_the_job)?;
        Some(place_in(key, yaml::line_of(text, 0, within)))
    });
    error.message.extend(origin);
    error
}

fn place_in(KeyRef { name, key }: &KeyRef, line: Option<usize>) -> String {
    let line = line.map(|line| format!("line {line} of ")).unwrap_or_default();
    format!(" ({line}`{key}` in the ConfigMap `{name}`)")
}

fn is_only_a_key(composite: &Composite) -> bool {
    Composite { config_map_key_ref: None, ..composite.clone() } == Composite::default()
}

fn read(job: &Submission, composite: &Composite, at: &At) -> Result<Composite> {
    let Some(key) = &composite.config_map_key_ref else { return Ok(composite.clone()) };
    let key_at = at.key("configMapKeyRef");
    if !is_only_a_key(composite) {
        return Err(
            key_at.error("the ConfigMap holds the whole composite; remove the other fields")
        );
    }
    let documents = yaml::documents(job.text_of(key, &key_at)?)
        .map_err(|error| key_at.error(with_remedy(&error) + &place_in(key, error.line)))?;
    let [document] = &documents[..] else {
        return Err(key_at.error("this key must hold one YAML document"));
    };
    let shared: Composite = decode(document, at)?;
    match shared.config_map_key_ref {
        Some(_) => Err(key_at.error("a composite in a ConfigMap cannot point to another")),
        None => Ok(shared),
    }
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a String>, at: &At) -> JobError {
    let hint = suggestion(name, known.map(String::as_str));
    at.key("composite").error(format!("`{name}` is not among the job's `composites`{hint}"))
}
