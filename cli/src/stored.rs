//! The commands that work on a job's store. They never claim it, so the job may be running.

use std::io::{Write, stdout};

use anyhow::Context;
use millrace_state::{Location, Store};

/// Prints the dead letters, and with `clear` removes those printed.
pub async fn print_dead_letters(state: &Location, clear: bool) -> anyhow::Result<()> {
    let store = find(state).await?;
    for file in store.dead_letter_files().await? {
        let lines = store.read_dead_letters(&file).await?;
        stdout().write_all(&lines)?;
        stdout().flush()?;
        if clear {
            store.delete_dead_letters(&file).await?;
        }
    }
    Ok(())
}

/// Prints its name once it exists.
pub async fn take_savepoint(state: &Location, name: &str) -> anyhow::Result<()> {
    let manifest = find(state).await?.save_newest(name).await?;
    eprintln!("saved checkpoint {}", manifest.checkpoint);
    Ok(writeln!(stdout(), "{name}")?)
}

pub async fn list_savepoints(state: &Location) -> anyhow::Result<()> {
    let store = find(state).await?;
    for name in store.savepoints().await? {
        writeln!(stdout(), "{name}")?;
    }
    for name in store.unfinished_savepoints().await? {
        eprintln!("`{name}` is unfinished; take it again, or remove it with `--delete`");
    }
    Ok(())
}

pub async fn delete_savepoint(state: &Location, name: &str) -> anyhow::Result<()> {
    Ok(find(state).await?.delete_savepoint(name).await?)
}

async fn find(state: &Location) -> anyhow::Result<Store> {
    Store::find(state).await?.with_context(|| format!("{state} does not hold the state of a job"))
}
