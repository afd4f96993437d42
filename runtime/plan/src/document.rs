//! A job as a file, so that a mistake can be shown at its line.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use millrace_crds::yaml::{self, Level};
use millrace_crds::{API_VERSION, AnyValue, KIND, StreamJobSpec};
use millrace_dataflow::Plan;
use millrace_sql::suggestion;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::JobError;
use crate::error::At;
use crate::regions::is_dns_label;

/// The API server takes no larger resource.
const MAX_BYTES: u64 = 3 << 20;

/// A `StreamJob` that was read from a file.
pub struct JobFile {
    /// The job's name.
    pub name: String,
    /// The job's spec.
    pub spec: StreamJobSpec,
    source: SourceText,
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
    /// Reads the one `StreamJob` of a file. Documents of other kinds are passed over.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let mut source = SourceText { path: path.to_owned(), text: String::new(), document: 0 };
        let read = std::fs::File::open(path).and_then(|file| {
            let decoded =
                encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
            decoded.take(MAX_BYTES + 1).read_to_string(&mut source.text)
        });
        match read {
            Ok(bytes) if bytes as u64 <= MAX_BYTES => Self::parse(source),
            Ok(_) => Err(source.error_at(None, format!("a job file may have {MAX_BYTES} bytes"))),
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
        source.document = index;
        let (name, spec) = parse_resource(job).map_err(|error| source.locate(&error))?;
        Ok(Self { name, spec, source })
    }

    /// Gives a parameter its value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), FileError> {
        let Some(parameter) = self.spec.parameters.get_mut(name) else {
            let hint = suggestion(name, self.spec.parameters.keys().map(String::as_str));
            return Err(self
                .source
                .error_at(None, format!("the job has no parameter `{name}`{hint}")));
        };
        let old = parameter.value.replace(AnyValue(value.into()));
        // A parameter without `type` has that of the value as it is written.
        parameter.default = parameter.default.take().or(old);
        Ok(())
    }

    /// Where the job's relative paths start.
    pub fn base(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    /// Checks and plans the job.
    pub fn plan(&self) -> Result<Plan, FileError> {
        crate::plan(&self.spec, self.base()).map_err(|error| self.source.locate(&error))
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
    let spec = serde_path_to_error::deserialize(&job["spec"]).map_err(|error| {
        let levels = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(Level::Index(*index)),
            Segment::Map { key } => Some(Level::Key(key.clone())),
            Segment::Enum { .. } | Segment::Unknown => None,
        });
        At(At::spec().0.into_iter().chain(levels).collect()).error(with_remedy(error.inner()))
    })?;
    Ok((name.to_owned(), spec))
}

/// Adds the way out to the libraries' messages about YAML's usual traps.
fn with_remedy(problem: &impl fmt::Display) -> String {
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
        self.error_at(yaml::line_of(&self.text, self.document, &error.at.0), error.to_string())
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
