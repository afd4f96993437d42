//! What a format's error means for the job.

use millrace_dataflow::Fault;
use millrace_formats::FormatError;

/// The job tries again if that may help, and otherwise stops until its user acts.
pub(crate) fn format_fault(error: FormatError) -> Fault {
    if error.is_transient() { error.into() } else { Fault::fatal(error) }
}
