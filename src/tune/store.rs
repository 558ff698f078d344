//! The file of stored choices. `docs/tuning.md` gives its format.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Effort, Subject};
use crate::gpu::Adapter;

const FILE_NAME: &str = "tuning.json";
const LOCK_NAME: &str = "tuning.lock";
const FORMAT_VERSION: u64 = 1;
/// The oldest choices go when there are more, as they do after years of driver updates.
const MOST_CHOICES: usize = 4096;
/// Four times what that many choices take. A longer file counts as damaged.
const MOST_BYTES: u64 = 8 << 20;
const LOCK_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Key {
    adapter: String,
    backend: String,
    driver: String,
    kernel: String,
    shader_hash: String,
    precision: String,
    /// The extent, rounded up to powers of two.
    size: [usize; 3],
}

impl Key {
    pub fn new(adapter: &Adapter, subject: &Subject) -> Self {
        // FNV-1a, since the standard library's hash may change between Rust releases.
        let hash = subject.source.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        Self {
            adapter: adapter.name.clone(),
            backend: adapter.backend.clone(),
            driver: adapter.driver.clone(),
            kernel: subject.kernel.clone(),
            shader_hash: format!("{hash:016x}"),
            precision: subject.precision.to_string(),
            size: subject.extent.map(usize::next_power_of_two),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Choice {
    pub key: Key,
    pub effort: Effort,
    pub variant: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u64,
    /// Read one by one, so that a damaged choice does not cost the others.
    #[serde(default)]
    choices: serde_json::Value,
}

pub(super) struct Store<'a> {
    directory: &'a Path,
}

impl<'a> Store<'a> {
    pub fn in_directory(directory: &'a Path) -> Self {
        Self { directory }
    }

    pub fn find(&self, key: &Key) -> Option<Choice> {
        self.choices().ok()?.into_iter().find(|choice| choice.key == *key)
    }

    /// Adds a choice to what is there now, which another process may just have changed.
    pub fn keep(&self, choice: Choice) -> io::Result<()> {
        fs::create_dir_all(self.directory)?;
        let _lock = self.lock()?;
        let mut choices = self.choices()?;
        choices.retain(|old| old.key != choice.key);
        choices.push(choice);
        let newest = &choices[choices.len().saturating_sub(MOST_CHOICES)..];
        let contents = Contents { version: FORMAT_VERSION, choices: serde_json::to_value(newest)? };

        // Readers take no lock: they see the old file or the new one.
        let mut file = tempfile::NamedTempFile::new_in(self.directory)?;
        file.write_all(&serde_json::to_vec_pretty(&contents)?)?;
        file.persist(self.directory.join(FILE_NAME))?;
        Ok(())
    }

    /// A missing or damaged file holds none. A later release's file is an error, so it is left alone.
    fn choices(&self) -> io::Result<Vec<Choice>> {
        let read = || {
            let mut bytes = Vec::new();
            let file = File::open(self.directory.join(FILE_NAME)).ok()?;
            file.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
            serde_json::from_slice(&bytes).ok()
        };
        match read() {
            Some(Contents {
                version: FORMAT_VERSION,
                choices: serde_json::Value::Array(choices),
            }) => Ok(choices.into_iter().flat_map(serde_json::from_value).collect()),
            Some(Contents { version, .. }) if version > FORMAT_VERSION => {
                Err(io::Error::other(format!("{FILE_NAME} has the later format {version}")))
            }
            _ => Ok(Vec::new()),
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
