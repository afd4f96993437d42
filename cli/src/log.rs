//! Where the log goes.

use std::io::{self, Write};

use millrace_dataflow::redact;

/// Standard error, for a log that writes each event at once.
pub struct RedactedStderr;

impl Write for RedactedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(redact(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
