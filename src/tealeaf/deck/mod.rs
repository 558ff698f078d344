//! A deck: what it says, once it has been read and checked.

mod keywords;
mod numbers;
mod reader;
mod settings;
mod words;

use super::mesh::State;
use crate::Result;
use reader::deck_error;
pub(super) use settings::{Dialect, Settings};

/// A TeaLeaf input deck, in the reference's dialect or the C++ port's. `docs/decks.md` has the grammar.
#[derive(Debug, Clone)]
pub struct Deck {
    pub(super) text: String,
    pub(super) settings: Settings,
    /// The states in order of their numbers, so the first fills the mesh.
    pub(super) states: Vec<State>,
    warnings: Vec<String>,
}

impl Deck {
    /// The longest deck that is read.
    pub const MAX_BYTES: usize = 16 << 20;

    /// Reads a deck: UTF-8, or UTF-16 with a byte-order mark.
    ///
    /// # Errors
    /// [`Error::Deck`](crate::Error::Deck) names the line and what is wrong with it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        check_length(bytes.len() as u64)?;
        // Bytes of other encodings become U+FFFD, which does no harm in a comment.
        let text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        if text.contains('\0') {
            let message = "the deck is not plain text: it holds NUL bytes. Save it as UTF-8, or as \
                           UTF-16 with a byte-order mark";
            return Err(deck_error(None, message));
        }
        let (settings, states, warnings) = reader::read(&text)?;
        Ok(Self { text, settings, states, warnings })
    }

    /// Lets a caller refuse a file by its size, without reading it.
    ///
    /// # Errors
    /// [`Error::Deck`](crate::Error::Deck) if `bytes` passes [`Deck::MAX_BYTES`].
    #[doc(hidden)]
    #[deprecated(note = "compare the size with `Deck::MAX_BYTES`")]
    pub fn check_size(bytes: u64) -> Result<()> {
        check_length(bytes)
    }

    /// What looks wrong but does not stop a run. Each names its line, where it has one.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The cells along x, y and, in a 3-D deck, z.
    pub fn extent(&self) -> &[usize] {
        &self.settings.mesh.cells[..self.settings.mesh.axes]
    }

    /// The coordinates of the mesh's low corner.
    pub fn origin(&self) -> &[f64] {
        &self.settings.mesh.low[..self.settings.mesh.axes]
    }

    /// The cells' size along each axis.
    pub fn spacing(&self) -> Vec<f64> {
        let mesh = &self.settings.mesh;
        (0..mesh.axes).map(|axis| mesh.spacing(axis)).collect()
    }

    /// The deck's lines, as they are numbered in messages.
    pub(super) fn lines(&self) -> impl Iterator<Item = &str> {
        words::lines(&self.text)
    }
}

fn check_length(bytes: u64) -> Result<()> {
    if bytes <= Deck::MAX_BYTES as u64 {
        return Ok(());
    }
    let most = Deck::MAX_BYTES;
    Err(deck_error(
        None,
        format!("the deck has {bytes} bytes, but the limit is {} MiB = {most} bytes", most >> 20),
    ))
}

#[cfg(test)]
mod tests;
