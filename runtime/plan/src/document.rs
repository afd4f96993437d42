//! A job as a file, so that a mistake can be shown at its line.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use millrace_crds::yaml::{self, Level};
use millrace_crds::{API_VERSION, AnyValue, KIND, StreamJobSpec};
use millrace_dataflow::{Plan, Planner};
use millrace_sql::suggestion;
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;
use tempfile::TempDir;

use crate::beside::Supplied;
use crate::error::At;
use crate::regions::is_dns_label;
use crate::{Conceal, JobError, Surroundings};

/// The API server takes no larger resource.
const MAX_BYTES: u64 = 3 << 20;

/// A `StreamJob` that was read from a file.
pub struct JobFile {
    /// The job's name.
    pub name: String,
    /// The job's spec.
    pub spec: StreamJobSpec,
    supplied: Supplied,
    source: SourceText,
}

/// A job from a file, with all that it needs at hand.
pub struct Runnable {
    /// Its plan.
    pub plan: Plan,
    /// What `planner` takes.
    pub submission: String,
    /// Gives the plan again.
    pub planner: Planner,
    /// Holds the file's Secrets as folders, for as long as this lasts.
    _scratch: Vec<TempDir>,
}

/// A mistake in a job file.
#[derive(Debug)]
pub struct FileError {
    path: PathBuf,
    line: Option<usize>,
    message: String,
}

struct SourceText {
    path: PathBuf,
    text: String,
    /// Which of the file's documents is the job.
    document: usize,
}

impl JobFile {
    /// Reads the one `StreamJob` of a file, and its ConfigMaps and Secrets. Documents of other kinds
    /// are passed over.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let source = SourceText { path: path.to_owned(), text: String::new(), document: 0 };
        match read_text(path) {
            Ok(text) => Self::parse(SourceText { text, ..source }),
            Err(error) => Err(source.error_at(None, format!("cannot read it: {error}"))),
        }
    }

    #[cfg(test)]
    pub(crate) fn from_text(text: &str) -> Result<Self, FileError> {
        Self::parse(SourceText { path: "job.yaml".into(), text: text.to_owned(), document: 0 })
    }

    fn parse(mut source: SourceText) -> Result<Self, FileError> {
        let documents = yaml::documents(&source.text);
        let documents =
            documents.map_err(|error| source.error_at(error.line, with_remedy(&error.message)))?;
        let mut jobs =
            documents.iter().enumerate().filter(|(_, document)| document["kind"] == KIND);
        let (Some((index, job)), None) = (jobs.next(), jobs.next()) else {
            let message = format!("the file must hold exactly one resource of `kind: {KIND}`");
            return Err(source.error_at(None, message));
        };
        let mut supplied = Supplied::default();
        for (index, document) in documents.iter().enumerate() {
            source.document = index;
            supplied.add(document).map_err(|error| source.locate(&error))?;
        }
        source.document = index;
        let (name, spec) = parse_resource(job).map_err(|error| source.locate(&error))?;
        Ok(Self { name, spec, supplied, source })
    }

    /// Gives a parameter its value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), FileError> {
        let Some(parameter) = self.spec.parameters.get_mut(name) else {
            let hint = suggestion(name, self.spec.parameters.keys().map(String::as_str));
            return Err(self
                .source
                .error_at(None, format!("the job has no parameter `{name}`{hint}")));
        };
        if parameter.value_from.take().is_some_and(|from| from.secret_key_ref.is_some()) {
            let refusal = format!("`{name}` is kept in a Secret, and checkpoints would hold this");
            return Err(self
                .source
                .error_at(None, format!("{refusal}; supply the Secret instead")));
        }
        let old = parameter.value.replace(AnyValue(value.into()));
        // A parameter without `type` has that of the value as it is written.
        parameter.default = parameter.default.take().or(old);
        Ok(())
    }

    /// Where the job's relative paths start.
    fn base(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    /// Checks and plans the job, without its Secrets.
    pub fn plan(&self) -> Result<Plan, FileError> {
        let job = self.supplied.submission(&self.spec, self.base());
        let checked = job.and_then(|job| crate::check(&job, &Surroundings::at(self.base())));
        checked.map(|checked| checked.plan).map_err(|error| self.source.locate(&error))
    }

    /// Checks the job, and finds its files and Secrets.
    pub fn runnable(&self, conceal: Conceal) -> Result<Runnable, FileError> {
        let prepare = || {
            let job = self.supplied.submission(&self.spec, self.base())?;
            let mounts = crate::check(&job, &Surroundings::at(self.base()))?.mounts;
            let (surroundings, scratch) = self.supplied.surroundings(&mounts, self.base())?;
            let plan = surroundings.plan_to_run(&job, conceal)?;
            let planner = surroundings.planner(conceal);
            Ok(Runnable { plan, submission: job.to_json(), planner, _scratch: scratch })
        };
        prepare().map_err(|error| self.source.locate(&error))
    }
}

/// A text file as any editor saves it.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let file = std::fs::File::open(path)?;
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let mut text = String::new();
    match decoded.take(MAX_BYTES + 1).read_to_string(&mut text)? as u64 {
        ..=MAX_BYTES => Ok(text),
        _ => Err(io::Error::other(format!("it may have {MAX_BYTES} bytes"))),
    }
}

fn parse_resource(job: &Value) -> Result<(String, StreamJobSpec), JobError> {
    let root = At::default();
    let fields = ["apiVersion", "kind", "metadata", "spec", "status"];
    let mut keys = job.as_object().into_iter().flat_map(|object| object.keys());
    if let Some(stray) = keys.find(|key| !fields.contains(&key.as_str())) {
        return Err(root.key(stray).error("unknown field; should it be indented under `spec`?"));
    }
    if job["apiVersion"] != API_VERSION {
        return Err(root.key("apiVersion").error(format!("this must be `{API_VERSION}`")));
    }
    let name = job["metadata"]["name"].as_str().filter(|name| name.split('.').all(is_dns_label));
    let name = name.ok_or_else(|| {
        let rule = "the job needs a name of lower-case letters, digits and inner hyphens";
        root.key("metadata").key("name").error(rule)
    })?;
    Ok((name.to_owned(), decode(&job["spec"], &At::spec())?))
}

/// Decodes what is written `at` some place.
pub(crate) fn decode<'a, T: Deserialize<'a>>(written: &'a Value, at: &At) -> Result<T, JobError> {
    serde_path_to_error::deserialize(written).map_err(|error| {
        let levels = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(Level::Index(*index)),
            Segment::Map { key } => Some(Level::Key(key.clone())),
            Segment::Enum { .. } | Segment::Unknown => None,
        });
        at.down(levels).error(with_remedy(error.inner()))
    })
}

/// Adds the way out to the libraries' messages about YAML's usual traps.
pub(crate) fn with_remedy(problem: &impl fmt::Display) -> String {
    const REMEDIES: [(&str, &str); 4] = [
        ("scanning an alias", "; put SQL that starts with `*` in quotes"),
        ("mapping values are not allowed", "; put text that holds `: ` in quotes"),
        ("expected a sequence", "; write a list, as in `[name]`"),
        ("expected a string", "; put it in quotes, or give a span its unit, as in `10s`"),
    ];
    let problem = problem.to_string();
    let remedy = REMEDIES.into_iter().find(|(symptom, _)| problem.contains(symptom));
    problem + remedy.map_or("", |(_, remedy)| remedy)
}

impl SourceText {
    fn locate(&self, error: &JobError) -> FileError {
        self.error_at(yaml::line_of(&self.text, self.document, &error.at.levels), error.to_string())
    }

    fn error_at(&self, line: Option<usize>, message: String) -> FileError {
        FileError { path: self.path.clone(), line, message }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), self.message)
    }
}

impl std::error::Error for FileError {}
