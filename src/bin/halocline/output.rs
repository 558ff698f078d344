//! Files that appear whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::Failure;
use crate::interrupt;

/// A file being written beside its place. Unless it is committed, it vanishes and what was there stays.
pub struct Output {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
}

impl Output {
    /// Makes the folder too, if need be.
    pub fn create(path: &Path) -> Result<Self, Failure> {
        let create = || {
            // Through a link, replace what it points to.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            if path.exists() && !path.is_file() {
                return Err(io::Error::other("something other than a file is there"));
            }
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            // Opened as any file would be, since a temporary one is readable by its owner alone.
            let open = |path: &Path| fs::File::create_new(path);
            let file = tempfile::Builder::new().prefix(".halocline-").make_in(folder, open)?;
            Ok(Self { path, file: BufWriter::with_capacity(1 << 16, file) })
        };
        create().map_err(|error| Failure::writing(path, error))
    }

    /// Writes a whole file. Ctrl-C stops it.
    pub fn write(
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut output = Self::create(path)?;
        let written = contents(&mut Interruptible(&mut output));
        interrupt::check()?;
        written.map_err(|error| Failure::writing(path, error))?;
        output.commit()
    }

    pub fn commit(self) -> Result<(), Failure> {
        let commit = || {
            let file = self.file.into_inner()?;
            file.as_file().sync_data()?;
            file.persist(&self.path)?;
            Ok(())
        };
        commit().map_err(|error: io::Error| Failure::writing(&self.path, error))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Output {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

struct Interruptible<'a>(&'a mut Output);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        interrupt::check().map_err(|failure| io::Error::other(failure.message))?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
