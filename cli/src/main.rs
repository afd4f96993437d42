//! The `millrace` program: arguments and printing. The work is in the crates that it calls.

mod arguments;
mod commands;
mod log;
mod stored;
mod summary;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;
use millrace_dataflow::redact;
use tracing_subscriber::EnvFilter;

use crate::arguments::{Arguments, Command};
use crate::log::RedactedStderr;

/// Replaces C's `malloc` too: librdkafka allocates each message on one thread and frees it on
/// another, which is glibc's slowest case.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// How the program ends.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    Invalid = 2,
    DeadLetters = 3,
}

fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    start_logging(&command);
    let exit = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(commands::execute(command));
        runtime.shutdown_background();
        outcome
    });
    let exit = exit.unwrap_or_else(|error: anyhow::Error| {
        // Whoever pipes into `head` knows why the output was cut short.
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            eprintln!("error: {}", redact(&format!("{error:#}")));
        }
        if error.is::<millrace_plan::FileError>() { Exit::Invalid } else { Exit::Failed }
    });
    ExitCode::from(exit as u8)
}

/// Only pods log with times. `RUST_LOG` sets the levels.
fn start_logging(command: &Command) {
    let filter = EnvFilter::try_from_default_env();
    let filter = filter.unwrap_or_else(|_| "warn,millrace=info,librdkafka=off,rdkafka=off".into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| RedactedStderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false);
    match command {
        Command::Controller(_) | Command::Coordinator(_) | Command::Worker(_) => logs.init(),
        _ => logs.without_time().init(),
    }
}
