//! Choices, and their text. `docs/tuning.md` gives its format.

use serde::{Deserialize, Serialize};

use super::{Effort, Subject};
use crate::gpu::Adapter;

const FORMAT_VERSION: u64 = 1;
/// The oldest choices go when there are more, as they do after years of driver updates.
const MOST_CHOICES: usize = 4096;
/// Four times what that many choices take.
pub(super) const MOST_BYTES: usize = 8 << 20;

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
            // The two compilers of DX12 make different code.
            driver: adapter.driver.clone() + if adapter.fxc { " with FXC" } else { "" },
            kernel: subject.kernel.clone(),
            shader_hash: format!("{hash:016x}"),
            precision: subject.precision.to_string(),
            size: subject.extent.map(|cells| cells.checked_next_power_of_two().unwrap_or(cells)),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Choice {
    pub key: Key,
    pub effort: Effort,
    pub variant: String,
}

/// The oldest first, and one for each key.
#[derive(Debug, Clone, Default)]
pub(super) struct Choices(Vec<Choice>);

#[derive(Serialize, Deserialize)]
struct Contents<Entry> {
    version: u64,
    #[serde(default = "Vec::new")]
    choices: Vec<Entry>,
}

/// Why a text holds no choices.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("the tuning choices pass the limit of {MOST_BYTES} bytes")]
    TooLong,
    #[error("the tuning choices are damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the tuning choices have format {0}, and this release reads format {FORMAT_VERSION}")]
    OtherVersion(u64),
}

impl Choices {
    /// Damage to one choice does not cost the others: it comes back beside them.
    pub fn parse(text: &str) -> Result<(Self, Option<Unreadable>), Unreadable> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        if text.len() > MOST_BYTES {
            return Err(Unreadable::TooLong);
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str(text)? {
            Versioned { version: FORMAT_VERSION } => {}
            Versioned { version } => return Err(Unreadable::OtherVersion(version)),
        }
        let contents: Contents<serde_json::Value> = serde_json::from_str(text)?;
        let mut damage = None;
        let read = |entry| serde_json::from_value(entry).map_err(|e| damage = Some(e.into())).ok();
        Ok((Self(contents.choices.into_iter().filter_map(read).collect()), damage))
    }

    pub fn text(&self) -> String {
        let contents = Contents { version: FORMAT_VERSION, choices: self.0.clone() };
        serde_json::to_string_pretty(&contents).expect("it holds only strings and integers") + "\n"
    }

    pub fn find(&self, key: &Key) -> Option<&Choice> {
        self.0.iter().rfind(|choice| choice.key == *key)
    }

    /// The newest choice that was made for the same adapter, with whatever driver.
    pub fn find_with_any_driver(&self, key: &Key) -> Option<&Choice> {
        self.0
            .iter()
            .rfind(|choice| Key { driver: key.driver.clone(), ..choice.key.clone() } == *key)
    }

    pub fn put(&mut self, choice: Choice) {
        self.0.retain(|old| old.key != choice.key);
        self.0.push(choice);
        self.0.drain(..self.0.len().saturating_sub(MOST_CHOICES));
    }

    /// These choices, with `newer` in place of those that have the same keys.
    pub fn updated_by(&self, newer: &Self) -> Self {
        let mut all = self.clone();
        newer.0.iter().for_each(|choice| all.put(choice.clone()));
        all
    }

    /// These choices, and after them `newer`, which win.
    pub fn and(&self, newer: Self) -> Self {
        Self(self.0.iter().cloned().chain(newer.0).collect())
    }
}
