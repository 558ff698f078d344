//! Files that appear whole or not at all.

use std::collections::HashMap;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use crate::{interrupt, whole_file};

/// A file being written beside its place. Unless it is committed, it vanishes and what was there stays.
pub struct Output {
    path: PathBuf,
    file: BufWriter<whole_file::Unfinished>,
}

impl Output {
    /// Makes the folder too, if need be.
    pub fn create(path: &Path) -> Result<Self, Failure> {
        let file = whole_file::begin(path).map_err(|error| Failure::writing(path, error))?;
        Ok(Self { path: path.to_owned(), file: BufWriter::with_capacity(1 << 16, file) })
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
        let Self { path, file } = self;
        let file = file.into_inner().map_err(|error| Failure::writing(&path, error.error()))?;
        whole_file::commit(file, &path).map_err(|stranded| Failure::writing(&path, stranded))
    }
}

/// Refuses a command in which one file would replace another. Each path comes with what it is for.
pub fn check_distinct(files: &[(&str, &Path)]) -> Result<(), Failure> {
    let mut roles = HashMap::new();
    for &(role, path) in files {
        let Ok(resolved) = whole_file::resolved(path) else { continue };
        if let Some(other) = roles.insert(resolved, role).filter(|&other| other != role) {
            return Err(Failure::input(format!(
                "{} cannot be both {other} and {role}",
                path.display()
            )));
        }
    }
    Ok(())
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
