//! The command line.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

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
    /// Where checkpoints and dead letters go [default: .millrace/JOB]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Start from nothing, instead of resuming an interrupted run
    #[arg(long)]
    pub fresh: bool,
}

#[derive(Args)]
pub struct Rejected {
    /// The job's state directory
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
    /// Remove them once they are printed
    #[arg(long)]
    pub clear: bool,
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
    /// Where the job's volume is mounted
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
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

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
