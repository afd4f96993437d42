//! Replaces each `use` by its composite's steps, and resolves every `from`.
//!
//! Nothing in a step is rewritten. It gets the full name `USE.STEP`, parameters of its own, and
//! inputs that keep the names that its author wrote.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use millrace_crds::{OnError, Step, Use};
use millrace_sql::suggestion;

use crate::composites::{Checked, Composites, at_composite};
use crate::error::{At, Result};
use crate::order::{self, Output, Reference, step_and_output};
use crate::outputs::{Outputs, Stream};
use crate::parameters::Bindings;
use crate::regions::Regions;

const MAX_STEPS: usize = 1000;

/// A full name is part of file names, which have 255 bytes.
const MAX_FULL_NAME_BYTES: usize = 127;

/// The fields of a step that apply to a `use`.
const FIELDS_OF_A_USE: [&str; 5] = ["name", "from", "region", "onError", "use"];

/// A step with an operation of its own.
pub(crate) struct Expanded {
    /// What its state is filed under.
    pub name: String,
    pub step: Step,
    pub bindings: Rc<Bindings>,
    pub inputs: Vec<Reference>,
    pub at: At,
}

/// All the steps of a job, each after its inputs.
pub(crate) fn expand(
    steps: &[Step],
    composites: &Composites,
    regions: &Regions,
    bindings: &Rc<Bindings>,
) -> Result<Vec<Expanded>> {
    let mut expander = Expander { composites, regions, of_job: bindings, done: Vec::new() };
    expander.add_list(&List {
        steps,
        prefix: String::new(),
        inputs: &[],
        streams: Vec::new(),
        bindings: bindings.clone(),
        region: None,
        on_error: None,
        at: At::spec().key("steps"),
    })?;
    Ok(expander.done)
}

struct Expander<'a> {
    composites: &'a Composites,
    regions: &'a Regions,
    of_job: &'a Bindings,
    done: Vec<Expanded>,
}

/// The steps of the job, or those of one use with what that gives them.
struct List<'a> {
    steps: &'a [Step],
    prefix: String,
    /// The names of the composite's inputs, and what each stands for.
    inputs: &'a [String],
    streams: Vec<Stream>,
    bindings: Rc<Bindings>,
    region: Option<String>,
    on_error: Option<OnError>,
    at: At,
}

impl Expander<'_> {
    /// Gives what each name in `list` stands for.
    fn add_list<'a>(&mut self, list: &List<'a>) -> Result<HashMap<&'a str, Outputs>> {
        self.check_room(list.steps.len())?;
        let inputs = list.streams.iter().cloned().map(Outputs::of_input);
        let mut known: HashMap<_, _> = list.inputs.iter().map(String::as_str).zip(inputs).collect();
        let is_source = |step: &Step| self.composites.is_source(step);
        for (index, from) in order::inputs_first(list.steps, list.inputs, is_source, &list.at)? {
            let at = list.at.index(index);
            let read = from.iter().map(|name| {
                let (step, output) = step_and_output(name);
                let stream = at.key("from").check(known[step].find(step, output))?;
                Ok((output.unwrap_or(step), stream))
            });
            let read = read.collect::<Result<Vec<_>>>()?;
            let name = format!("{}{}", list.prefix, list.steps[index].name);
            let step = list.with_defaults(&list.steps[index], from, &at)?;
            let outputs = match &step.uses {
                Some(uses) => self.add_use(&name, &step, uses, &read, &list.bindings, &at)?,
                None => self.add_step(name, step, &read, &list.bindings, at)?,
            };
            known.insert(&list.steps[index].name, outputs);
        }
        Ok(known)
    }

    fn add_step(
        &mut self,
        name: String,
        step: Step,
        read: &[(&str, &Stream)],
        bindings: &Rc<Bindings>,
        at: At,
    ) -> Result<Outputs> {
        self.check_room(1)?;
        if name.len() > MAX_FULL_NAME_BYTES {
            let rule = format!("with its uses, a name may have {MAX_FULL_NAME_BYTES} characters");
            return Err(at.key("name").error(rule));
        }
        let is_clash = |pair: &&[(&str, &Stream)]| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1;
        if let Some([(alias, _), _]) = read.windows(2).find(is_clash)
            && (step.join.is_some() || step.operator.is_some())
        {
            return Err(at.key("from").error(format!(
                "two inputs would be called `{alias}`; read one through a `select`"
            )));
        }
        let inputs = read.iter().flat_map(|(alias, stream)| {
            let stream = stream.iter().cloned();
            stream.map(|(step, output)| Reference { step, output, alias: (*alias).to_owned() })
        });
        let (inputs, outputs) = (as_set(inputs), Outputs::of_step(&name, &step, &at)?);
        self.done.push(Expanded { name, step, bindings: bindings.clone(), inputs, at });
        Ok(outputs)
    }

    fn add_use(
        &mut self,
        name: &str,
        step: &Step,
        uses: &Use,
        read: &[(&str, &Stream)],
        bindings: &Bindings,
        at: &At,
    ) -> Result<Outputs> {
        check_fields(step, at)?;
        if let Some(region) = &step.region {
            self.regions.get(region, &at.key("region"))?;
        }
        let composite = self.composites.get(&uses.composite, &at.key("use"))?;
        let inside = at_composite(&uses.composite).used_by(name);
        let list = List {
            steps: &composite.written.steps,
            prefix: format!("{name}."),
            inputs: &composite.inputs,
            streams: at.key("from").check(streams_of(&composite.inputs, read))?,
            bindings: self.bind(composite, &inside, uses, bindings, &at.key("use"))?.into(),
            region: step.region.clone(),
            on_error: step.on_error,
            at: inside.key("steps"),
        };
        let first = self.done.len();
        let known = self.add_list(&list)?;

        let mut outputs = known[&*list.steps[list.steps.len() - 1].name].clone();
        outputs.rejected = Some(unread_rejections(&self.done[first..]));
        for (index, output) in composite.written.outputs.iter().enumerate() {
            let at = inside.key("outputs").index(index);
            let step = known.get(&**output).ok_or_else(|| {
                let hint = suggestion(output, list.steps.iter().map(|step| &*step.name));
                at.error(format!("there is no step `{output}`{hint}"))
            })?;
            outputs.add(output, at.check(step.find(output, None))?.clone(), &at)?;
        }
        Ok(outputs)
    }

    /// The parameters within one use: the composite's own, over the job's.
    fn bind(
        &self,
        composite: &Checked,
        inside: &At,
        Use { composite: name, with }: &Use,
        user: &Bindings,
        at: &At,
    ) -> Result<Bindings> {
        let (parameters, at) = (&composite.written.parameters, at.key("with"));
        if let Some(stray) = with.keys().find(|given| !parameters.contains_key(*given)) {
            let hint = suggestion(stray, parameters.keys().map(String::as_str));
            return Err(at.key(stray).error(format!("`{name}` has no parameter `{stray}`{hint}")));
        }
        let mut bindings = self.of_job.clone();
        for (name, parameter) in parameters {
            let declared = (parameter, &inside.key("parameters").key(name));
            bindings.pass(name, declared, (with.get(name), &at.key(name)), user)?;
        }
        Ok(bindings)
    }

    fn check_room(&self, steps: usize) -> Result<()> {
        if self.done.len() + steps <= MAX_STEPS {
            return Ok(());
        }
        let rule = format!("a job may have at most {MAX_STEPS} steps, counting those of each use");
        Err(At::spec().key("steps").error(rule))
    }
}

impl List<'_> {
    /// The use's region goes to the steps at which rows enter, and the others follow their inputs.
    fn with_defaults(&self, step: &Step, from: &[String], at: &At) -> Result<Step> {
        let is_entry = from.first().is_none_or(|first| self.inputs.contains(first));
        let region = match &step.region {
            Some(region) => Some(self.bindings.text(region, &at.key("region"))?),
            None => self.region.clone().filter(|_| is_entry),
        };
        Ok(Step { region, on_error: step.on_error.or(self.on_error), ..step.clone() })
    }
}

fn check_fields(step: &Step, at: &At) -> Result<()> {
    let written = serde_json::json!(step);
    let mut fields = written.as_object().into_iter().flatten();
    match fields.find(|(name, value)| !value.is_null() && !FIELDS_OF_A_USE.contains(&name.as_str()))
    {
        Some((field, _)) => Err(at
            .key(field)
            .error("this does not go with `use`; put it in a step of the composite, or before it")),
        None => Ok(()),
    }
}

/// What each of a composite's `inputs` stands for. A single one takes the union of all.
fn streams_of(inputs: &[String], read: &[(&str, &Stream)]) -> Result<Vec<Stream>, String> {
    let streams = read.iter().map(|(_, stream)| (*stream).clone());
    match inputs.len() {
        1 => Ok(vec![as_set(streams.flatten())]),
        count if count == read.len() => Ok(streams.collect()),
        _ => Err(format!("name one step for each of the inputs `{}`", inputs.join("`, `"))),
    }
}

/// The rejected rows that `steps` do not deal with among themselves.
fn unread_rejections(steps: &[Expanded]) -> Stream {
    let inputs = steps.iter().flat_map(|step| &step.inputs);
    let read: Vec<_> = inputs.filter(|input| input.output == Output::Rejected).collect();
    let unread = steps.iter().filter(|step| read.iter().all(|input| input.step != step.name));
    unread.map(|step| (step.name.clone(), Output::Rejected)).collect()
}

/// Inputs are a set: naming one twice repeats no row.
fn as_set<T: Clone + Eq + Hash>(inputs: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    inputs.filter(|input| seen.insert(input.clone())).collect()
}
