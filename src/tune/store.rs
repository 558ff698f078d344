//! The file of stored choices.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::choices::{Choice, Choices, Key, MOST_BYTES, Unreadable};
use crate::whole_file;

const FILE_NAME: &str = "tuning.json";
const LOCK_NAME: &str = "tuning.lock";
const LOCK_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Store<'a> {
    directory: &'a Path,
}

impl<'a> Store<'a> {
    pub fn in_directory(directory: &'a Path) -> Self {
        Self { directory }
    }

    pub fn find(&self, key: &Key) -> Option<Choice> {
        self.choices().ok()?.find(key).cloned()
    }

    /// Adds a choice to what is there now, which another process may just have changed. One that took
    /// more effort stays.
    pub fn keep(&self, choice: Choice) -> io::Result<()> {
        fs::create_dir_all(self.directory)?;
        let _lock = self.lock()?;
        let mut choices = self.choices()?;
        if choices.find(&choice.key).is_some_and(|old| old.effort > choice.effort) {
            return Ok(());
        }
        choices.put(choice);

        // Readers take no lock: they see the old file or the new one.
        let path = self.directory.join(FILE_NAME);
        let mut file = whole_file::begin(&path)?;
        file.write_all(choices.text().as_bytes())?;
        // A choice can be made again, so it leaves no stray file.
        whole_file::commit(file, &path).map_err(|stranded| {
            fs::remove_file(stranded.kept).ok();
            stranded.cause
        })
    }

    /// A missing or damaged file holds no choices. Another release's file is an error, so it is left alone.
    fn choices(&self) -> io::Result<Choices> {
        let file = File::open(self.directory.join(FILE_NAME));
        let text = file.and_then(|file| io::read_to_string(file.take(MOST_BYTES as u64)));
        match Choices::parse(&text.unwrap_or_default()) {
            Ok((choices, _)) => Ok(choices),
            Err(other @ Unreadable::OtherVersion(_)) => Err(io::Error::other(other)),
            Err(_) => Ok(Choices::default()),
        }
    }

    /// The system releases the lock when the file is closed, even by a crash.
    fn lock(&self) -> io::Result<File> {
        let file = File::create(self.directory.join(LOCK_NAME))?;
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}
