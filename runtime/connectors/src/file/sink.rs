//! Writes part files, which are hidden until their checkpoint is durable.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use bytes::Bytes;
use millrace_dataflow::{Batch, Committer, Context, Fault, Guarantee, Rejection, Result, Sink};
use millrace_dataflow::{Remark, Staging, Writer, foreign_output};
use millrace_formats::{Compression, Encoding, FileEncoder, FormatError};
use serde::{Deserialize, Serialize};

use super::cannot;
use super::part::{PartNames, hidden};
use crate::format_fault;

/// Writes one file for each channel and checkpoint that has rows.
#[derive(Clone)]
pub struct FileSink {
    directory: PathBuf,
    encoding: Encoding,
    compression: Option<Compression>,
}

impl FileSink {
    /// A sink into `directory`, which is made if it is missing and may be shared.
    pub fn new(directory: PathBuf, encoding: Encoding, compression: Option<Compression>) -> Self {
        Self { directory, encoding, compression }
    }
}

impl Sink for FileSink {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    /// The directory may be missing, but then its nearest ancestor has to be one.
    fn probe(&self) -> Result<()> {
        for path in self.directory.ancestors() {
            match fs::read_dir(path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                listing => return listing.map(drop).map_err(cannot("list", path)),
            }
        }
        Ok(())
    }

    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>> {
        let directory = self.directory.clone();
        fs::create_dir_all(&directory).map_err(cannot("make the directory", &directory))?;
        Ok(Box::new(Renamer {
            directory,
            names: PartNames::new(context, writer),
            context: context.clone(),
        }))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(PartWriter {
            sink: self.clone(),
            names: PartNames::new(context, context.channel.index),
            sequence: 0,
            part: None,
        }))
    }
}

/// What a checkpoint holds of a part.
#[derive(Serialize, Deserialize)]
struct StagedPart {
    name: String,
    /// The inode of its directory, which tells that from another at the same path.
    directory: u64,
}

/// A hidden file that is being written.
struct Part {
    name: String,
    path: PathBuf,
    encoder: FileEncoder<File>,
}

struct PartWriter {
    sink: FileSink,
    names: PartNames,
    sequence: u64,
    part: Option<Part>,
}

impl PartWriter {
    fn start_part(&mut self) -> Result<Part> {
        let FileSink { directory, encoding, compression } = &self.sink;
        let name = self.names.name(self.sequence, &encoding.file_extension(*compression));
        self.sequence += 1;
        let path = directory.join(hidden(&name));
        let file = File::create_new(&path).map_err(cannot("create", &path))?;
        let encoder = encoding.file(file, *compression).map_err(cannot("write", &path))?;
        Ok(Part { name, path, encoder })
    }
}

impl Writer for PartWriter {
    fn write(&mut self, batch: &Batch, rejected: &mut Vec<Rejection>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let part = self.part.take().map_or_else(|| self.start_part(), Ok)?;
        let part = self.part.insert(part);
        let failures = part.encoder.write(&batch.rows).map_err(|error| match error {
            FormatError::Io(cause) => cannot("write", &part.path)(cause),
            other => format_fault(other),
        })?;
        rejected.extend(failures.into_iter().map(|f| Rejection::of_row(batch, f.index, f.reason)));
        Ok(())
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        let Some(Part { name, path, encoder }) = self.part.take() else { return Ok(None) };
        let directory = self.sink.directory.clone();
        Ok(Some(Box::new(move || {
            let file = encoder.finish().map_err(cannot("write", &path))?;
            file.sync_all().map_err(cannot("sync", &path))?;
            sync_directory(&directory)?;
            Ok(serde_json::to_vec(&StagedPart { name, directory: inode(&directory)? })?.into())
        })))
    }
}

/// A part that was never staged is in no checkpoint, and the job may never start again.
impl Drop for PartWriter {
    fn drop(&mut self) {
        if let Some(part) = &self.part {
            // What stays behind is left to `discard_abandoned`.
            let _ = fs::remove_file(&part.path);
        }
    }
}

struct Renamer {
    directory: PathBuf,
    names: PartNames,
    context: Context,
}

impl Renamer {
    /// Judges a part that has neither its hidden name nor its own. It was synced before its
    /// checkpoint, so if this is its directory, it was released and a consumer has taken it.
    fn account_for(&self, part: &StagedPart, path: &Path) -> Result<()> {
        let path = path.display();
        if inode(&self.directory)? != part.directory {
            return Err(Fault::fatal(anyhow!(
                "the last checkpoint's output {path} is missing, and it was written to another \
                 directory; put `path` and its volume back, or move the file here"
            )));
        }
        let notice = format!("{path} is gone, and is taken to have been written and consumed");
        self.context.remark(Remark::Notice(notice));
        Ok(())
    }
}

impl Committer for Renamer {
    fn release(&mut self, _: u64, staged: Bytes) -> Result<()> {
        let part: StagedPart = serde_json::from_slice(&staged).map_err(|_| foreign_output())?;
        let name = &part.name;
        let (from, to) = (self.directory.join(hidden(name)), self.directory.join(name));
        match fs::rename(&from, &to) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                if !to.try_exists().map_err(cannot("look for", &to))? {
                    self.account_for(&part, &to)?;
                }
            }
            renamed => renamed.map_err(cannot("rename", &from))?,
        }
        sync_directory(&self.directory)
    }

    fn discard_abandoned(&mut self) -> Result<()> {
        for entry in fs::read_dir(&self.directory).map_err(cannot("list", &self.directory))? {
            let entry = entry.map_err(cannot("list", &self.directory))?;
            if entry.file_name().to_str().is_some_and(|name| self.names.is_abandoned(name)) {
                match fs::remove_file(entry.path()) {
                    // Its writer may have removed it just now.
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    removed => removed.map_err(cannot("remove", &entry.path()))?,
                }
            }
        }
        Ok(())
    }
}

fn inode(directory: &Path) -> Result<u64> {
    Ok(fs::metadata(directory).map_err(cannot("look at", directory))?.ino())
}

fn sync_directory(directory: &Path) -> Result<()> {
    File::open(directory).and_then(|handle| handle.sync_all()).map_err(cannot("sync", directory))
}
