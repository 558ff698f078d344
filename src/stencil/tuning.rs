//! Times a stencil's first substep on the simulation's own state, as its code may depend on the values.

use super::kernels::Kernels;
use super::source::Pass;
use crate::Result;
use crate::array::{Field, Host};
use crate::gpu::{Gpus, PerKind, Program};
use crate::grid::{Tiling, Window};
use crate::tune::{Subject, Trial, Tuner, Workgroup, Workload};

/// Width, height and rows, likeliest first.
const SHAPES: [[u32; 3]; 12] = [
    [128, 1, 4],
    [32, 4, 4],
    [64, 2, 8],
    [128, 1, 1],
    [32, 8, 1],
    [64, 4, 2],
    [256, 1, 4],
    [128, 1, 8],
    [64, 1, 4],
    [32, 2, 8],
    [16, 8, 2],
    [32, 1, 8],
];
/// Substeps in one sample.
const REPEATS: usize = 4;
/// A user's kernel is taken to cost as much as moving its state this many times.
const PASSES: f64 = 4.0;

/// The clock must be set for a step, and `states[parity]` hold the state.
pub(super) fn choose(kernels: &Kernels, parity: usize) -> Result<PerKind<Tiling>> {
    let Kernels { stencil, grid, .. } = kernels;
    let tuner = stencil.tuner.clone().unwrap_or_else(|| Tuner::default_for(grid.gpus()));
    let cell_bytes = (stencil.variables.len() * grid.number_type().bytes()) as f64;
    let substeps = stencil.expected_steps as f64 * f64::from(stencil.substeps);
    let job_bytes = substeps * grid.partition().most_cells_per_site() as f64 * cell_bytes * PASSES;
    grid.gpus().submit(&kernels.exchange(parity)?)?;
    let trial = |gpus, lead: Option<Tiling>| StencilTrial {
        other_kind: lead.map(|lead| (gpus, lead)),
        ..StencilTrial::new(kernels, parity)
    };
    tuner.choose_for(grid.gpus(), trial, job_bytes)
}

pub(super) struct StencilTrial<'a> {
    kernels: &'a Kernels,
    parity: usize,
    /// The checksum of the default's output. A user's code has no twin, so every tiling must give those bits.
    checksum: Option<u64>,
    /// The device that runs the trial, and the lead's tiling, unless that device is the lead.
    other_kind: Option<(Gpus, Tiling)>,
}

impl<'a> StencilTrial<'a> {
    pub fn new(kernels: &'a Kernels, parity: usize) -> Self {
        Self { kernels, parity, checksum: None, other_kind: None }
    }

    /// The substep on the first subdomain, or for another kind of adapter on all, and where it writes.
    fn substep(&self, tiling: Tiling) -> Result<(Program, Field)> {
        let kernels = self.kernels;
        if let Some((gpus, lead)) = &self.other_kind {
            let (state, scratch) = (&kernels.states[self.parity], kernels.scratch(self.parity));
            let tiling = PerKind::from(*lead).with(gpus.first(), tiling);
            let sweep = kernels.sweep(&kernels.grid, Pass::Substep(0), tiling, Window::WHOLE)?;
            return Ok((
                kernels.bind(&sweep, [state, state, scratch], kernels.coefficients())?,
                scratch.alias(),
            ));
        }
        let [state, scratch] = [&kernels.states[self.parity], kernels.scratch(self.parity)]
            .map(Field::first_part_alone);
        let sweep = kernels.sweep(state.grid(), Pass::Substep(0), tiling, Window::WHOLE)?;
        let coefficients = kernels.coefficients().map(Field::first_part_alone);
        Ok((kernels.bind(&sweep, [&state, &state, &scratch], coefficients.as_ref())?, scratch))
    }

    fn checksum_of(&self, tiling: Tiling) -> Result<u64> {
        let (substep, output) = self.substep(tiling)?;
        output.grid().gpus().submit(output.clear()?.iter().chain(&substep))?;
        let mut checksum = 0_u64;
        for plane in 0..self.kernels.stencil.variables.len() {
            output.store.read_rows(plane, Host::Owner, |_, bytes| {
                for word in bytes.as_chunks().0 {
                    let mixed = checksum.rotate_left(5) ^ u64::from(u32::from_ne_bytes(*word));
                    checksum = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
                }
            })?;
        }
        Ok(checksum)
    }
}

impl Trial for StencilTrial<'_> {
    type Variant = Tiling;

    fn subject(&self) -> Subject {
        let grid = &self.kernels.grid;
        Subject {
            kernel: "stencil".to_owned(),
            source: self.kernels.shader(Pass::Substep(0)).source(),
            precision: grid.number_type(),
            extent: grid.partition().largest(),
        }
    }

    fn candidates(&self) -> Vec<(Tiling, Workgroup)> {
        let (default, grid) = (self.kernels.default_tiling(), &self.kernels.grid);
        let [nx, ny, _] = grid.partition().largest().map(usize::next_power_of_two);
        let shapes = SHAPES.map(|[width, height, rows]| Tiling { width, height, rows });
        let others = shapes.into_iter().filter(|tiling| {
            *tiling != default
                && tiling.width as usize <= nx
                && (tiling.height * tiling.rows) as usize <= ny
        });
        let findings_bytes = 2 * grid.number_type().bytes() as u32;
        let needs =
            |tiling: Tiling| Workgroup::new(tiling.threads(), tiling.threads() * findings_bytes);
        [default].into_iter().chain(others).map(|tiling| (tiling, needs(tiling))).collect()
    }

    fn verify(&mut self, tiling: Tiling) -> Result<bool> {
        let default = self.kernels.default_tiling();
        let expected = match self.checksum {
            Some(checksum) => checksum,
            None => *self.checksum.insert(self.checksum_of(default)?),
        };
        Ok(tiling == default || self.checksum_of(tiling)? == expected)
    }

    fn workload(&mut self, tiling: Tiling) -> Result<Workload> {
        let (substep, output) = self.substep(tiling)?;
        let bytes = 2 * self.kernels.stencil.variables.len() * output.grid().number_type().bytes();
        Ok(Workload::repeating(substep, REPEATS, bytes as f64 * output.grid().cells() as f64))
    }
}
