//! A deck: what it says, once it has been read and checked.

mod keywords;
mod numbers;
mod reader;
mod words;

use super::mesh::Mesh;
use crate::{Error, Method, Preconditioner, Result};

/// A TeaLeaf input deck, in the reference's dialect or the C++ port's. `docs/decks.md` has the grammar.
#[derive(Debug, Clone)]
pub struct Deck {
    pub(super) text: String,
    pub(super) settings: Settings,
    /// In order of their numbers, so the first fills the mesh.
    pub(super) states: Vec<State>,
    warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Reference,
    Cpp,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Settings {
    pub dialect: Dialect,
    pub mesh: Mesh,
    pub timestep: f64,
    pub end_time: f64,
    pub end_step: u64,
    pub summary_frequency: u64,
    pub visit_frequency: u64,
    pub method: Method,
    pub max_iterations: u32,
    pub eps: f64,
    pub preconditioner: Preconditioner,
    pub presteps: u32,
    /// `None` unless the deck states it.
    pub epslim: Option<f64>,
    pub errswitch: bool,
    pub inner_steps: Option<u32>,
    pub halo_depth: Option<usize>,
    pub inverse_density: bool,
    pub reflective: bool,
    pub check_result: bool,
    pub verbose: bool,
    pub profiler: bool,
    /// 0 for none.
    pub test_problem: u64,
}

impl Settings {
    fn defaults(dialect: Dialect) -> Self {
        let reference = Self {
            dialect,
            mesh: Mesh { axes: 2, cells: [10; 3], low: [0.0; 3], high: [100.0; 3] },
            // The reference writes these two as single-precision literals.
            timestep: 0.1_f32.into(),
            eps: 1e-10_f32.into(),
            end_time: 10.0,
            end_step: 640_000,
            summary_frequency: 10,
            visit_frequency: 0,
            method: Method::Jacobi,
            max_iterations: 1000,
            preconditioner: Preconditioner::None,
            presteps: 25,
            epslim: None,
            errswitch: false,
            inner_steps: None,
            halo_depth: None,
            inverse_density: false,
            reflective: false,
            check_result: false,
            verbose: false,
            profiler: false,
            test_problem: 0,
        };
        match dialect {
            Dialect::Reference => reference,
            Dialect::Cpp => Self {
                timestep: 0.1,
                eps: 1e-15,
                end_step: i32::MAX as u64,
                method: Method::Cg,
                max_iterations: 10_000,
                presteps: 30,
                reflective: true,
                ..reference
            },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Geometry {
    Rectangle,
    Cuboid,
    Circle,
    Point,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct State {
    pub number: u64,
    pub line: usize,
    pub density: f64,
    pub energy: f64,
    /// `None` for state 1, which fills the mesh.
    pub geometry: Option<Geometry>,
    pub low: [f64; 3],
    pub high: [f64; 3],
    pub radius: f64,
}

impl Deck {
    /// The longest deck that is read.
    pub const MAX_BYTES: usize = 16 << 20;
    /// The most states in a deck.
    pub(crate) const MAX_STATES: usize = 10_000;

    /// Reads a deck: UTF-8, or UTF-16 with a byte-order mark.
    ///
    /// # Errors
    /// [`Error::Deck`] names the line and what is wrong with it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::check_size(bytes.len() as u64)?;
        // Bytes of other encodings become U+FFFD, which does no harm in a comment.
        let text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        if text.contains('\0') {
            let message = "the deck is not plain text: it holds NUL bytes. Save it as UTF-8, or as \
                           UTF-16 with a byte-order mark";
            return Err(fault(None, message));
        }
        let (settings, states, warnings) = reader::read(&text)?;
        Ok(Self { text, settings, states, warnings })
    }

    /// Lets a caller refuse a file by its size, without reading it.
    ///
    /// # Errors
    /// [`Error::Deck`] if `bytes` passes [`Deck::MAX_BYTES`].
    #[doc(hidden)]
    pub fn check_size(bytes: u64) -> Result<()> {
        if bytes <= Self::MAX_BYTES as u64 {
            return Ok(());
        }
        let most = Self::MAX_BYTES;
        Err(fault(
            None,
            format!("the deck has {bytes} bytes, but the limit is 16 MiB = {most} bytes"),
        ))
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

fn fault(line: impl Into<Option<usize>>, message: impl Into<String>) -> Error {
    Error::Deck { line: line.into(), message: message.into() }
}

#[cfg(test)]
mod tests;
