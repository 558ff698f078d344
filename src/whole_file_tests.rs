//! What becomes of a finished file when its sync or its rename fails.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::whole_file::{Unfinished, begin, commit, commit_after};

/// A folder, the path of an earlier file in it, and the finished file that should replace that.
fn finished() -> (TempDir, PathBuf, Unfinished) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("u.npy");
    fs::write(&path, "earlier").unwrap();
    let mut file = begin(&path).unwrap();
    file.write_all(b"new").unwrap();
    (folder, path, file)
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

/// A sync that fails so many times.
fn failing(times: u32, error: fn() -> io::Error) -> impl Fn(&File) -> io::Result<()> {
    let calls = Cell::new(0);
    move |_| if calls.replace(calls.get() + 1) < times { Err(error()) } else { Ok(()) }
}

#[test]
fn a_sync_that_is_refused_or_briefly_fails_loses_nothing() {
    #[cfg(unix)]
    let refusal = || rustix::io::Errno::NOTSUP.into();
    #[cfg(windows)]
    let refusal = || io::Error::from_raw_os_error(50);
    for sync in [failing(u32::MAX, refusal), failing(2, || io::ErrorKind::TimedOut.into())] {
        let (folder, path, file) = finished();
        commit_after(sync, file, &path).unwrap();
        assert_eq!((text(&path), fs::read_dir(&folder).unwrap().count()), ("new".to_owned(), 1));
    }
}

#[test]
fn a_sync_that_may_have_lost_data_keeps_both_files() {
    let (_folder, path, file) = finished();
    let sync = failing(1, || io::ErrorKind::StorageFull.into());
    let stranded = commit_after(sync, file, &path).unwrap_err();
    assert_eq!([text(&path), text(&stranded.kept)], ["earlier", "new"]);
}

#[test]
fn a_rename_that_keeps_failing_names_the_finished_file() {
    let (_folder, path, file) = finished();
    fs::remove_file(&path).and_then(|()| fs::create_dir_all(path.join("in the way"))).unwrap();
    let stranded = commit(file, &path).unwrap_err();
    assert_eq!(text(&stranded.kept), "new");
    assert!(stranded.to_string().ends_with(&format!("kept as {}", stranded.kept.display())));
}
