//! What each command calls.

use std::io::{Write, stdout};
use std::path::Path;

use millrace_engine::{LocalRun, Token, WorkerSettings};
use millrace_plan::{FileError, JobFile, planner};
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::{self, Command};
use crate::{Exit, summary};

/// On the cluster, relative paths start at the root of the container.
const POD_BASE: &str = "/";

pub async fn execute(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Run(arguments) => return run(arguments).await,
        Command::Check(job) => {
            let file = load(&job)?;
            summary::of_plan(&file.name, &file.plan()?);
        }
        Command::Rejected(arguments::Rejected { state, clear }) => {
            millrace_engine::export_dead_letters(&state, clear, &mut stdout()).await?;
        }
        Command::Crd => stdout().write_all(millrace_crds::definition().as_bytes())?,
        Command::Controller(arguments::Controller {
            image,
            image_pull_policy,
            image_pull_secret,
        }) => {
            let image_pull_secrets = image_pull_secret;
            let settings =
                millrace_controller::Settings { image, image_pull_policy, image_pull_secrets };
            millrace_controller::run(settings).await?;
        }
        Command::Coordinator(arguments::Coordinator { state, secret }) => {
            let (planner, token) = (planner(POD_BASE.into()), Token::new(&secret.token));
            millrace_engine::run_coordinator(&state, planner, token, interruption()?).await?;
        }
        Command::Worker(arguments::Worker { coordinator, region, name, ip, secret }) => {
            let settings =
                WorkerSettings { coordinator, region, name, ip, token: Token::new(&secret.token) };
            millrace_engine::run_worker(settings, planner(POD_BASE.into()), interruption()?)
                .await?;
        }
    }
    Ok(Exit::Done)
}

async fn run(arguments: arguments::Run) -> anyhow::Result<Exit> {
    let file = load(&arguments.job)?;
    let plan = file.plan()?;
    let state = arguments.state.unwrap_or_else(|| Path::new(".millrace").join(&file.name));
    let run = LocalRun {
        job: file.name.clone(),
        spec: serde_json::to_string(&file.spec)?,
        planner: planner(file.base().to_owned()),
        state: state.clone(),
        fresh: arguments.fresh,
    };
    let report = millrace_engine::run_locally(run, interruption()?).await?;
    Ok(summary::of_run(&plan, &report, &state))
}

fn load(job: &arguments::Job) -> Result<JobFile, FileError> {
    let mut file = JobFile::read(&job.file)?;
    job.set.iter().try_for_each(|(name, value)| file.set(name, value))?;
    file.spec.width = job.width.unwrap_or(file.spec.width);
    Ok(file)
}

/// Resolves at the first SIGINT or SIGTERM. A further SIGINT ends the process at once.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
        tokio::spawn(async move {
            interrupts.recv().await;
            std::process::exit(Exit::Failed as i32);
        });
    })
}
