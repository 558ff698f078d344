//! Tells the unfinished files of a killed process from those of a running one.
//!
//! Beside each lies a claim, which its process holds a lock on. The system frees that lock however the process
//! ends. A file without a claim is finished, and stays.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tempfile::{Builder, NamedTempFile};

const PREFIX: &str = ".halocline-";
const SUFFIX: &str = ".lock";
/// A share may not pass locks between hosts, so another host's file must also have been idle this long.
const LEAST_IDLE: Duration = Duration::from_secs(24 * 3600);

/// The lock file beside an unfinished file. It holds its host's name.
pub(super) struct Claim(NamedTempFile);

impl Claim {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let mut file = Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(folder)?;
        // Where there are no locks the claim stays empty, and nobody can take it for abandoned either.
        if file.as_file().lock().is_ok() {
            file.write_all(host().as_bytes())?;
        }
        Ok(Self(file))
    }

    pub fn create_file(&self) -> io::Result<NamedTempFile> {
        let path = self.0.path().with_extension("");
        let (folder, name) = (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
        // Opened as any file would be, since a temporary one is readable by its owner alone.
        Builder::new().prefix(name).rand_bytes(0).make_in(folder, |path| File::create_new(path))
    }
}

fn host() -> String {
    format!("halocline on {}\n", sysinfo::System::host_name().unwrap_or_default())
}

/// A process looks through a folder only once, as it may write thousands of files there. It is no failure if
/// something stays.
pub(super) fn clear_abandoned(folder: &Path) {
    static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !CLEARED.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_named = entry
            .file_name()
            .to_str()
            .is_some_and(|it| it.starts_with(PREFIX) && it.ends_with(SUFFIX));
        let (claim, is_file) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_file()));
        if is_named && is_file && is_abandoned(&claim).unwrap_or(false) {
            fs::remove_file(claim.with_extension("")).ok();
            fs::remove_file(claim).ok();
        }
    }
}

fn is_abandoned(path: &Path) -> io::Result<bool> {
    let (claim, mut owner) = (File::options().read(true).write(true).open(path)?, String::new());
    claim.try_lock()?;
    (&claim).take(1024).read_to_string(&mut owner)?;
    let changed = path.with_extension("").metadata().or_else(|_| claim.metadata())?.modified()?;
    let is_stale = changed.elapsed().is_ok_and(|idle| idle > LEAST_IDLE);
    Ok(owner == host() || owner.starts_with("halocline on ") && is_stale)
}
