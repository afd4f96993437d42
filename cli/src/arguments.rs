//! The command line.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::path::PathBuf;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Args, Error, Parser, Subcommand};
use millrace_state::Location;

/// Runs stream-processing jobs, on a laptop or on Kubernetes.
#[derive(Parser)]
#[command(name = "millrace", version)]
#[command(
    after_help = "Exit status: 0 done, 1 failed, 2 invalid job or usage, 3 done with dead letters."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job in this process
    Run(Run),
    /// Validate a job, without a cluster or broker
    Check(Job),
    /// Print a job's dead letters as JSON lines
    Rejected(Rejected),
    /// Take, list or delete a job's savepoints
    Savepoint(Savepoint),
    /// Print the StreamJob CustomResourceDefinition
    Crd,
    /// Run the Kubernetes operator (what its pod runs)
    Controller(Controller),
    /// Coordinate one job (what its pod runs)
    Coordinator(Coordinator),
    /// Host channels of one job (what its pods run)
    Worker(Worker),
}

#[derive(Args)]
pub struct Job {
    /// A YAML file with one StreamJob, and any of its ConfigMaps and Secrets
    pub file: PathBuf,
    /// Give a parameter its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Replace the job's `width`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..=1024))]
    pub width: Option<i32>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub job: Job,
    /// Where checkpoints and dead letters go: a directory, or s3://BUCKET/PREFIX
    /// [default: .millrace/JOB]
    #[arg(long, value_name = "DIR|URL", value_parser = LocationParser)]
    pub state: Option<Location>,
    /// Start from nothing, instead of resuming an interrupted run
    #[arg(long)]
    pub fresh: bool,
}

#[derive(Args)]
pub struct Rejected {
    /// Where the job's checkpoints are
    #[arg(long, value_name = "DIR|URL", value_parser = LocationParser)]
    pub state: Location,
    /// Remove them once they are printed
    #[arg(long)]
    pub clear: bool,
}

#[derive(Args)]
#[command(override_usage = "millrace savepoint JOB [NAME] [-n NAMESPACE]
       millrace savepoint --state DIR|URL [NAME] [--list | --delete]")]
pub struct Savepoint {
    /// The job on the cluster, unless `--state` is given; then the savepoint's name [default: the
    /// time in UTC]
    #[arg(value_name = "JOB|NAME", num_args = ..=2, required_unless_present = "state")]
    pub names: Vec<String>,
    /// The job's namespace [default: that of the current context]
    #[arg(short, long, conflicts_with = "state")]
    pub namespace: Option<String>,
    /// Where the job's checkpoints are
    #[arg(long, value_name = "DIR|URL", value_parser = LocationParser)]
    pub state: Option<Location>,
    /// Print the names of the savepoints, oldest first
    #[arg(long, requires = "state", conflicts_with_all = ["names", "delete"])]
    pub list: bool,
    /// Remove the savepoint NAME
    #[arg(long, requires_all = ["state", "names"])]
    pub delete: bool,
}

#[derive(Args)]
pub struct Controller {
    /// The image of jobs that name none
    #[arg(long)]
    pub image: String,
    /// The pull policy of job pods
    #[arg(long, default_value = "IfNotPresent")]
    pub image_pull_policy: String,
    /// A pull secret for job pods
    #[arg(long, value_name = "NAME")]
    pub image_pull_secret: Vec<String>,
}

#[derive(Args)]
pub struct Coordinator {
    /// The job's store
    #[arg(long, value_name = "DIR|URL")]
    pub state: Location,
    /// Where a coordinator that stands by reaches this one
    #[arg(long, env = "MILLRACE_POD_IP")]
    pub ip: IpAddr,
    #[command(flatten)]
    pub secret: Secret,
}

#[derive(Args)]
pub struct Worker {
    /// The job's coordinator
    #[arg(long, value_name = "HOST:PORT")]
    pub coordinator: String,
    /// The region to work in
    #[arg(long)]
    pub region: String,
    /// What messages call this worker
    #[arg(long, env = "MILLRACE_POD_NAME")]
    pub name: String,
    /// The job's store, if workers share it; otherwise the coordinator serves it
    #[arg(long, value_name = "DIR|URL")]
    pub state: Option<Location>,
    /// Where other workers reach this one
    #[arg(long, env = "MILLRACE_POD_IP")]
    pub ip: IpAddr,
    #[command(flatten)]
    pub secret: Secret,
}

#[derive(Args)]
pub struct Secret {
    /// The job's token, which every call must carry
    #[arg(long, env = "MILLRACE_TOKEN", hide_env_values = true)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub token: String,
}

/// Unlike clap's own parsers, it does not repeat a bad value, which may hold a password.
#[derive(Clone)]
struct LocationParser;

impl TypedValueParser for LocationParser {
    type Value = Location;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Location, Error> {
        let location = value.to_str().map_or(Ok(Location::Directory(value.into())), str::parse);
        location.map_err(|why| Error::raw(ErrorKind::InvalidValue, format!("--state: {why}\n")))
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
