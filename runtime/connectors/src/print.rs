//! The sink `print`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use millrace_dataflow::{Batch, Committer, Context, Fault, Guarantee, Rejection, Result, Sink};
use millrace_dataflow::{Staging, Writer};
use millrace_formats::Encoding;
use parking_lot::Mutex;

use crate::discard::NothingStaged;

/// The steps whose header is out. Like standard output, it outlasts channels and plans.
static HEADED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Writes rows to standard output at once, without waiting for a checkpoint.
pub struct PrintSink {
    encoding: Encoding,
}

impl PrintSink {
    /// A sink that prints what `encoding` would write to a file.
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding }
    }
}

impl Sink for PrintSink {
    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    fn is_staged(&self) -> bool {
        false
    }

    fn committer(&self, _: &Context, _: usize) -> Result<Box<dyn Committer>> {
        Ok(Box::new(NothingStaged))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        let (encoding, step) = (self.encoding.clone(), context.step.clone());
        Ok(Box::new(Printer { encoding, step, text: Vec::new() }))
    }
}

struct Printer {
    encoding: Encoding,
    step: String,
    text: Vec<u8>,
}

impl Printer {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        if HEADED.lock().insert(self.step.clone()) {
            out.write_all(&self.encoding.file_header())?;
        }
        out.write_all(&self.text)?;
        out.flush()
    }
}

impl Writer for Printer {
    fn write(&mut self, batch: &Batch, _: &mut Vec<Rejection>) -> Result<()> {
        self.text.clear();
        self.encoding.append_to_file(&batch.rows, &mut self.text);
        self.print(&mut io::stdout().lock())
            .map_err(|cause| Fault::fatal(cause).context("cannot write to standard output"))
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use millrace_formats::{CsvOptions, Format};

    use super::*;
    use crate::testing::numbers;

    #[test]
    fn channels_of_a_step_share_one_header() {
        let format = Format::Csv(CsvOptions::default());
        let encoding = Encoding::rows(format, numbers(&[]).rows.schema()).unwrap();
        let mut out = Vec::new();
        for (step, text) in [("a", "1\n"), ("a", "2\n"), ("b", "3\n")] {
            let printer =
                Printer { encoding: encoding.clone(), step: step.into(), text: text.into() };
            printer.print(&mut out).unwrap();
        }
        assert_eq!(out, b"n\n1\n2\nn\n3\n");
    }
}
