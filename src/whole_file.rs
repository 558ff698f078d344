//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Has `write` fill a file beside `path`, and renames it into place once it is on the disk. It makes the
/// folder if need be.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // Through a link, replace what it points to.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("something other than a file is there"));
    }
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // Opened as any file would be, since a temporary one is readable by its owner alone.
    let mut file = tempfile::Builder::new()
        .prefix(".halocline-")
        .make_in(folder, |path| File::create_new(path))?;
    write(file.as_file_mut())?;
    file.as_file().sync_data()?;
    file.persist(&path)?;
    Ok(())
}
