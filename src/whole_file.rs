//! Files that appear whole or not at all. The command includes this file too.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The file that writing to `path` replaces: through a link, what that points to.
pub(crate) fn resolved(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

/// A file beside `path`, which vanishes unless it is committed. It makes the folder if need be.
pub(crate) fn begin(path: &Path) -> io::Result<NamedTempFile> {
    let path = resolved(path)?;
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("something other than a file is there"));
    }
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // Opened as any file would be, since a temporary one is readable by its owner alone.
    let file = tempfile::Builder::new()
        .prefix(".halocline-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Ok(earlier) = path.metadata() {
        // Not every file system has permissions to set.
        file.as_file().set_permissions(earlier.permissions()).ok();
    }
    Ok(file)
}

/// Renames `file` to `path` once it is on the disk.
pub(crate) fn commit(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_data()?;
    file.persist(resolved(path)?)?;
    Ok(())
}
