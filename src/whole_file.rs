//! Files that appear whole or not at all. The command includes this file too.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use claim::Claim;

#[path = "whole_file/claim.rs"]
mod claim;

/// The pauses between tries, in all about a second. A virus scanner or an indexer holds a file for less.
const PAUSES_MS: [u64; 6] = [10, 30, 70, 150, 300, 500];

/// A file beside its place, which vanishes unless it is committed.
pub(crate) struct Unfinished {
    file: NamedTempFile,
    /// Dropped after the file, so that the file is never left without its claim.
    claim: Claim,
}

impl io::Write for Unfinished {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl io::Seek for Unfinished {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// A finished file that could not take its place.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; the finished file is kept as {}", kept.display())]
pub(crate) struct Stranded {
    pub cause: io::Error,
    pub kept: PathBuf,
}

/// The file that writing to `path` replaces: through a link, what that points to.
pub(crate) fn resolved(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

/// Begins a file for `path`. It makes the folder if need be, and clears it of what killed processes have left.
pub(crate) fn begin(path: &Path) -> io::Result<Unfinished> {
    let path = resolved(path)?;
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("something other than a file is there"));
    }
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    claim::clear_abandoned(folder);
    let claim = Claim::new(folder)?;
    let file = claim.create_file()?;
    if let Ok(earlier) = path.metadata() {
        // Not every file system has permissions to set.
        file.as_file().set_permissions(earlier.permissions()).ok();
    }
    Ok(Unfinished { file, claim })
}

/// Renames `file` to `path` once it is on the disk. Windows refuses while `path` is open.
pub(crate) fn commit(file: Unfinished, path: &Path) -> Result<(), Stranded> {
    commit_after(File::sync_data, file, path)
}

/// As [`commit`], with another way to sync.
pub(crate) fn commit_after(
    sync: impl Fn(&File) -> io::Result<()>,
    Unfinished { mut file, claim }: Unfinished,
    path: &Path,
) -> Result<(), Stranded> {
    file.disable_cleanup(true);
    let synced =
        retried(is_transient, || sync(file.as_file()).or_else(|e| plain_sync(file.as_file(), e)));
    // From here on the file is finished, and nobody may clear it away.
    drop(claim);
    // This closes the file, which some shares need for a rename.
    let kept = file.into_temp_path().to_path_buf();
    let renamed = synced.and_then(|()| retried(|_| true, || fs::rename(&kept, resolved(path)?)));
    renamed.map_err(|cause| Stranded { cause, kept })
}

fn retried(
    may_pass: fn(&io::Error) -> bool,
    attempt: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    for pause in PAUSES_MS {
        match attempt() {
            Err(error) if may_pass(&error) => std::thread::sleep(Duration::from_millis(pause)),
            outcome => return outcome,
        }
    }
    attempt()
}

/// A sync that has lost data says so only once, so after any other error a second one proves nothing.
fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, PermissionDenied, ResourceBusy, TimedOut, WouldBlock};
    matches!(error.kind(), Interrupted | PermissionDenied | ResourceBusy | TimedOut | WouldBlock)
}

/// What is left to do after a sync has failed with `error`. On macOS `sync_data` also flushes the drive,
/// which most shares refuse. A file system that has no sync at all is taken as it is.
#[cfg(unix)]
fn plain_sync(file: &File, error: io::Error) -> io::Result<()> {
    use rustix::io::Errno;
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL, Errno::NOTTY];
    if !Errno::from_io_error(&error).is_some_and(|errno| refusals.contains(&errno)) {
        return Err(error);
    }
    Ok(rustix::fs::fsync(file)
        .or_else(|errno| refusals.contains(&errno).then_some(()).ok_or(errno))?)
}

/// Windows has one kind of sync. A file system that refuses it is taken as it is.
#[cfg(not(unix))]
fn plain_sync(_: &File, error: io::Error) -> io::Result<()> {
    const INVALID_FUNCTION: i32 = 1;
    const NOT_SUPPORTED: i32 = 50;
    matches!(error.raw_os_error(), Some(INVALID_FUNCTION | NOT_SUPPORTED))
        .then_some(())
        .ok_or(error)
}
