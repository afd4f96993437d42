//! What each command calls.

use std::io::{Write, stdout};
use std::path::Path;

use millrace_controller::POD_BASE;
use millrace_dataflow::conceal;
use millrace_engine::{CoordinatorSettings, LocalRun, Token, WorkerSettings};
use millrace_plan::{FileError, JobFile, Surroundings};
use millrace_state::Location;
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::{self, Command};
use crate::{Exit, stored, summary};

pub async fn execute(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Run(arguments) => return run(arguments).await,
        Command::Check(job) => {
            let file = load(&job)?;
            summary::of_plan(&file.name, &file.plan()?);
        }
        Command::Rejected(arguments::Rejected { state, clear }) => {
            stored::print_dead_letters(&state, clear).await?;
        }
        Command::Savepoint(arguments) => return savepoint(arguments).await,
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
        Command::Coordinator(arguments::Coordinator { state, ip, secret }) => {
            let planner = Surroundings::at(POD_BASE).planner(conceal);
            let settings = CoordinatorSettings { state, ip, token: Token::new(&secret.token) };
            millrace_engine::run_coordinator(settings, planner, interruption()?).await?;
        }
        Command::Worker(arguments::Worker { coordinator, region, name, state, ip, secret }) => {
            let settings = WorkerSettings {
                coordinator,
                region,
                name,
                ip,
                state,
                token: Token::new(&secret.token),
            };
            let planner = Surroundings::at(POD_BASE).planner(conceal);
            millrace_engine::run_worker(settings, planner, interruption()?).await?;
        }
    }
    Ok(Exit::Done)
}

async fn run(arguments: arguments::Run) -> anyhow::Result<Exit> {
    let file = load(&arguments.job)?;
    let job = file.runnable(conceal)?;
    // Never the job's `checkpoint.url`, which would take the job over from its cluster.
    let here = || Location::Directory(Path::new(".millrace").join(&file.name));
    let state = arguments.state.unwrap_or_else(here);
    let run = LocalRun {
        job: file.name.clone(),
        spec: job.submission.clone(),
        planner: job.planner.clone(),
        state: state.clone(),
        fresh: arguments.fresh,
    };
    let report = millrace_engine::run_locally(run, interruption()?).await?;
    Ok(summary::of_run(&job.plan, &report, &state))
}

async fn savepoint(arguments: arguments::Savepoint) -> anyhow::Result<Exit> {
    let arguments::Savepoint { names, namespace, state, list, delete } = arguments;
    let now = || chrono::Utc::now().format("%Y%m%d-%H%M%S").to_string();
    match (&state, &names[..]) {
        (Some(state), []) if list => stored::list_savepoints(state).await?,
        (Some(state), [name]) if delete => stored::delete_savepoint(state, name).await?,
        (Some(state), []) => stored::take_savepoint(state, &now()).await?,
        (Some(state), [name]) => stored::take_savepoint(state, name).await?,
        (None, [job] | [job, _]) => {
            let name = names.get(1).map(String::as_str);
            let name = millrace_controller::savepoint(namespace.as_deref(), job, name).await?;
            writeln!(stdout(), "{name}")?;
        }
        _ => {
            eprintln!("error: give JOB or `--state`, and at most one NAME");
            return Ok(Exit::Invalid);
        }
    }
    Ok(Exit::Done)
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
        eprintln!("stopping at a last checkpoint; a further Ctrl-C stops at once");
        tokio::spawn(async move {
            interrupts.recv().await;
            std::process::exit(Exit::Failed as i32);
        });
    })
}
