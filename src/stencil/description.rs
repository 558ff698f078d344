//! A user's scheme, before it meets a grid.

use crate::kernel::{Parameters, check_count, position_of};
use crate::{Boundary, Corners, Error, Result, Sides, Tuner};

const MOST_VARIABLES: usize = 16;
const MOST_COEFFICIENTS: usize = 32;
const MOST_SUBSTEPS: u32 = 16;
const MOST_DEPTH: usize = 64;

/// An explicit scheme: WGSL for one cell, as [the module](super) describes it, and what that needs.
#[derive(Debug, Clone)]
#[must_use]
pub struct Stencil {
    pub(super) wgsl: String,
    /// The WGSL with its loops kept, for emulated doubles, where each copy of the arithmetic takes long to compile.
    pub(super) compact_wgsl: Option<String>,
    pub(super) needs_even_cells: bool,
    pub(super) variables: Vec<(String, Sides<Boundary<f64>>)>,
    pub(super) coefficients: Vec<(String, Sides<Boundary<f64>>)>,
    pub(super) non_negative: Vec<String>,
    pub(super) parameters: Parameters,
    pub(super) depth: Option<Vec<usize>>,
    pub(super) corners: Corners,
    pub(super) substeps: u32,
    pub(super) safety: f64,
    pub(super) tuner: Option<Tuner>,
    pub(super) expected_steps: u64,
}

impl Stencil {
    /// A scheme of one substep that reads its nearest neighbours, diagonal ones included.
    pub fn new(wgsl: &str) -> Self {
        Self {
            wgsl: wgsl.trim_start_matches('\u{feff}').to_owned(),
            compact_wgsl: None,
            needs_even_cells: false,
            variables: Vec::new(),
            coefficients: Vec::new(),
            non_negative: Vec::new(),
            parameters: Parameters::default(),
            depth: None,
            corners: Corners::Filled,
            substeps: 1,
            safety: 0.9,
            tuner: None,
            expected_steps: 1000,
        }
    }

    /// Adds the next component of `State`, with its values beyond the grid. There can be 16.
    ///
    /// [`Boundary::Dirichlet`] sets the ghost cells, and [`Boundary::FaceValue`] the side itself, as a wall needs.
    /// [`Boundary::Untouched`] reads as zero.
    pub fn variable(mut self, name: &str, sides: Sides<Boundary<f64>>) -> Self {
        self.variables.push((name.to_owned(), sides));
        self
    }

    /// Adds a field that the WGSL reads as `name(x, y)`, and that steps neither change nor copy. There can be 32.
    /// It starts as zeros, and is written as a variable is.
    pub fn coefficient(mut self, name: &str, sides: Sides<Boundary<f64>>) -> Self {
        self.coefficients.push((name.to_owned(), sides));
        self
    }

    /// Makes [`Simulator::check`](super::Simulator::check) fail where this variable is below zero.
    pub fn non_negative(mut self, name: &str) -> Self {
        self.non_negative.push(name.to_owned());
        self
    }

    /// Adds `params.name`, or replaces its value. There can be 256.
    pub fn parameter(self, name: &str, value: f64) -> Self {
        Self { parameters: self.parameters.with(name, value), ..self }
    }

    /// How far a substep reads along each axis, x first: 0 to 64 cells. Reading further is an error.
    pub fn halo_depth(self, depth: impl AsRef<[usize]>) -> Self {
        Self { depth: Some(depth.as_ref().to_vec()), ..self }
    }

    /// [`Corners::Untouched`] promises to read only along the axes, which spares some messages.
    pub fn corners(self, corners: Corners) -> Self {
        Self { corners, ..self }
    }

    /// How often `update` runs in a step: 1 to 16 times. Halos are exchanged before each.
    pub fn substeps(self, substeps: u32) -> Self {
        Self { substeps, ..self }
    }

    /// What the least `dt_limit` is multiplied by. It is 0.9 by default.
    pub fn safety(self, safety: f64) -> Self {
        Self { safety, ..self }
    }

    /// How workgroups are chosen, before the first step. One can win only if its first substep gives
    /// the default's bits. The default is quick tuning, or none on a borrowed device.
    pub fn tuner(self, tuner: Tuner) -> Self {
        Self { tuner: Some(tuner), ..self }
    }

    /// Says how many steps will be taken (1,000 by default), which decides whether quick tuning pays.
    pub fn expected_steps(self, expected_steps: u64) -> Self {
        Self { expected_steps, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let deepest = self.depth.iter().flatten().copied().max().unwrap_or_default();
        for (what, given, range) in [
            ("variables", self.variables.len(), 1..=MOST_VARIABLES),
            ("substeps", self.substeps as usize, 1..=MOST_SUBSTEPS as usize),
            ("coefficients", self.coefficients.len(), 0..=MOST_COEFFICIENTS),
            ("cells of depth", deepest, 0..=MOST_DEPTH),
        ] {
            check_count("a stencil", what, given, range)?;
        }
        for (index, (name, _)) in self.arrays().enumerate() {
            if self.arrays().take(index).any(|(earlier, _)| earlier == name) {
                return Err(Error::Invalid(format!(
                    "two variables or coefficients are named `{name}`"
                )));
            }
        }
        self.non_negative.iter().try_for_each(|name| self.plane_of(name).map(drop))
    }

    /// The variables, and then the coefficients.
    pub(super) fn arrays(&self) -> impl Iterator<Item = &(String, Sides<Boundary<f64>>)> {
        self.variables.iter().chain(&self.coefficients)
    }

    pub(super) fn plane_of(&self, variable: &str) -> Result<usize> {
        position_of("the stencil", "variable", variable, &self.variables)
    }
}
