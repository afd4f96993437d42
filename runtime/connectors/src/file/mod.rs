//! The source and the sink `file`.

mod input;
mod ledger;
mod listing;
mod part;
mod sink;
mod source;
#[cfg(test)]
mod tests;
mod watch;

use std::io::{self, ErrorKind};
use std::path::Path;

use millrace_dataflow::Fault;

pub use self::sink::FileSink;
pub use self::source::FileSource;

/// Says what could not be done to `path`. A wrong path or missing rights will not pass by waiting.
fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Fault + 'a {
    move |cause| {
        let fault = match cause.kind() {
            ErrorKind::AlreadyExists
            | ErrorKind::InvalidFilename
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem => Fault::fatal(cause),
            _ => Fault::from(cause),
        };
        fault.context(format!("cannot {verb} {}", path.display()))
    }
}
