//! A user's scheme, before it meets a grid.

use super::Simulator;
use crate::gpu::user_text::{MOST_PARAMETERS, MOST_WGSL_BYTES};
use crate::{Boundary, Corners, Error, Grid, Result, Sides, Tuner};

const MOST_VARIABLES: usize = 16;
const MOST_SUBSTEPS: u32 = 16;
const MOST_DEPTH: usize = 64;

/// An explicit scheme: WGSL for one cell, as [the module](super) describes it, and what that needs.
#[derive(Debug, Clone)]
#[must_use]
pub struct Stencil {
    pub(super) wgsl: String,
    pub(super) variables: Vec<(String, Sides<Boundary<f64>>)>,
    pub(super) non_negative: Vec<String>,
    pub(super) parameters: Vec<(String, f64)>,
    depth: Option<Vec<usize>>,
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
            variables: Vec::new(),
            non_negative: Vec::new(),
            parameters: Vec::new(),
            depth: None,
            corners: Corners::Filled,
            substeps: 1,
            safety: 0.9,
            tuner: None,
            expected_steps: 1000,
        }
    }

    /// Adds the next component of `State`, with its values beyond the grid. There can be 16. The name
    /// is for the host alone, and [`Boundary::Untouched`] reads as zero.
    pub fn variable(mut self, name: &str, sides: Sides<Boundary<f64>>) -> Self {
        self.variables.push((name.to_owned(), sides));
        self
    }

    /// Makes [`Simulator::check`] fail where this variable is below zero.
    pub fn non_negative(mut self, name: &str) -> Self {
        self.non_negative.push(name.to_owned());
        self
    }

    /// Adds `params.name`, or replaces its value. There can be 256.
    pub fn parameter(mut self, name: &str, value: f64) -> Self {
        self.parameters.retain(|(known, _)| known != name);
        self.parameters.push((name.to_owned(), value));
        self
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

    /// Validates and compiles the scheme, and allocates its variables as zeros.
    ///
    /// # Errors
    /// [`Error::Wgsl`] names the line at fault. [`Error::Invalid`] is for a setting out of its range,
    /// or subdomains thinner than the depth. Otherwise as for [`Grid::zeros`].
    pub fn build(&self, grid: &Grid) -> Result<Simulator> {
        self.check()?;
        if grid.is_emulated() {
            return Err(Error::NoDoubles);
        }
        let depth = self.depth.clone().unwrap_or(vec![1; grid.axes()]);
        let depth = grid.for_each_axis(&depth, 0, "the stencil's depth")?;
        let cell_bytes = self.variables.len() * grid.number_type().bytes();
        Simulator::new(self.clone(), &grid.cut_for(cell_bytes, depth)?)
    }

    fn check(&self) -> Result<()> {
        let deepest = self.depth.iter().flatten().copied().max().unwrap_or_default();
        for (what, given, range) in [
            ("variables", self.variables.len(), 1..=MOST_VARIABLES),
            ("substeps", self.substeps as usize, 1..=MOST_SUBSTEPS as usize),
            ("parameters", self.parameters.len(), 0..=MOST_PARAMETERS),
            ("cells of depth", deepest, 0..=MOST_DEPTH),
            ("bytes of WGSL", self.wgsl.len(), 0..=MOST_WGSL_BYTES),
        ] {
            if !range.contains(&given) {
                let (least, most) = range.into_inner();
                let message = format!("a stencil can have {least} to {most} {what}, not {given}");
                return Err(Error::Invalid(message));
            }
        }
        for (index, (name, _)) in self.variables.iter().enumerate() {
            if self.plane_of(name)? != index {
                return Err(Error::Invalid(format!("two variables are named `{name}`")));
            }
        }
        self.non_negative.iter().try_for_each(|name| self.plane_of(name).map(drop))
    }

    pub(super) fn plane_of(&self, variable: &str) -> Result<usize> {
        position_of("variable", variable, &self.variables)
    }
}

pub(super) fn position_of<T>(kind: &str, name: &str, among: &[(String, T)]) -> Result<usize> {
    among.iter().position(|(known, _)| known == name).ok_or_else(|| {
        let known: Vec<_> = among.iter().map(|(known, _)| known).collect();
        Error::Invalid(format!("there is no {kind} `{name}`; the stencil has {known:?}"))
    })
}
