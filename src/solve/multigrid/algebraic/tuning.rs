//! The sparse kernels' side of tuning: a made-up matrix to verify and time their variants on.

use super::blocks::{Block, Blocks, THREADS};
use super::cycle::{Commands, Teams};
use super::galerkin::{HostRow, upload};
use super::halo::{Ghosts, Halo};
use super::kernels::RELAX;
use super::level::{Level, Vectors};
use crate::Result;
use crate::gpu::{Command, Gpus, PerKind, Precision, Readback};
use crate::grid::Grid;
use crate::solve::control::Control;
use crate::solve::multigrid::levels::Smoother;
use crate::tune::{Subject, Trial, Tuner, Workgroup, Workload};

const VERIFIED_ROWS: u32 = 1237;
/// More than a GPU's cache holds, and no more than the host makes up in a moment.
const MOST_TIMED_ENTRIES: u64 = 12_000_000;
/// What a solve moves through the sparse kernels, for each cell and axis.
const BYTES_A_SOLVE: f64 = 2500.0;

/// The variant for `solves` solves on `grid`.
pub(in crate::solve) fn choose_teams(
    tuner: &Tuner,
    grid: &Grid,
    solves: u64,
) -> Result<PerKind<Teams>> {
    let cells = grid.partition().most_cells_per_site() as f64;
    let job_bytes = solves as f64 * cells * grid.axes() as f64 * BYTES_A_SOLVE;
    tuner.choose_for(grid.gpus(), |gpus, _| TeamsTrial { grid, gpus, timed: None }, job_bytes)
}

pub(super) struct TeamsTrial<'a> {
    pub grid: &'a Grid,
    /// The first of these devices runs the trial.
    pub gpus: Gpus,
    pub timed: Option<Sample>,
}

/// A matrix like the second level's, with no row sums and no right-hand side, and an x.
pub(super) struct Sample {
    level: Level,
}

impl TeamsTrial<'_> {
    fn entries_a_row(&self) -> u32 {
        if self.grid.axes() == 3 { 28 } else { 12 }
    }

    /// Rows of unequal lengths, whose columns lie in runs of three in nearby lines of a grid.
    fn rows(&self, count: u32) -> Vec<HostRow> {
        let (mean, line) = (self.entries_a_row(), count.isqrt());
        let row = |i: u32| {
            let entry =
                |k: u32| [(i + 1 + k % 3 + k / 3 * line) % count, (1.0 / (k + 1) as f32).to_bits()];
            (0..mean / 2 + i.wrapping_mul(2_654_435_761) % (mean + 1)).map(entry).collect()
        };
        (0..count).map(row).collect()
    }

    fn sample(&self, rows: &[HostRow]) -> Result<Sample> {
        let (grid, count) = (Grid::new(&self.gpus.first_alone(), [1])?, rows.len() as u32);
        let blocks = Blocks::new(&grid, vec![Block { site: 0, first: 0, count }], false);
        let vectors = Vectors::new(&blocks, &[count])?;
        let x: Vec<_> = (0..count).map(x_at).collect();
        blocks.gpu(0).write(&vectors.x[0][0], 0, bytemuck::cast_slice(&x))?;
        let (matrix, halo) = (upload(&blocks, rows)?, Halo::new(&Ghosts::none(&blocks)?)?);
        Ok(Sample { level: Level::sparse(blocks, matrix, halo, vectors)? })
    }
}

fn x_at(i: u32) -> f32 {
    (i % 97) as f32 / 97.0
}

impl Sample {
    fn residual(&self, teams: Teams) -> Result<Command> {
        let control = &self.level.blocks.gpus().shared_of(&Control::default())?;
        Commands { teams: teams.into(), smoother: Smoother::Damped, control }.relax(
            &self.level,
            0,
            0.0,
        )
    }
}

impl Trial for TeamsTrial<'_> {
    type Variant = Teams;

    fn subject(&self) -> Subject {
        let extent = self.grid.partition().largest();
        Subject::new("multigrid/sparse", &RELAX.shader().source(), Precision::Single, extent)
    }

    fn candidates(&self) -> Vec<(Teams, Workgroup)> {
        let mut all = [8, 4, 16, 2].map(|entries_a_thread| Teams { entries_a_thread }).to_vec();
        all.insert(if self.gpus.lead().is_software() { 0 } else { all.len() }, Teams::NONE);
        all.into_iter().map(|teams| (teams, Workgroup::new(THREADS, 4 * THREADS))).collect()
    }

    fn verify(&mut self, teams: Teams) -> Result<bool> {
        let rows = self.rows(VERIFIED_ROWS);
        let sample = self.sample(&rows)?;
        let (gpu, output) = (sample.level.blocks.gpu(0), &sample.level.vectors().x[1][0]);
        gpu.submit([&sample.residual(teams)?])?;
        let mut readback = Readback::new(gpu, output.bytes())?;
        readback.request(output, 0..output.bytes())?;
        let residuals: Vec<f32> = readback.receive(bytemuck::pod_collect_to_vec)?;
        Ok((0..).zip(&rows).zip(residuals).all(|((i, row), residual)| {
            let terms = row.iter().map(|&[j, weight]| f32::from_bits(weight) * (x_at(j) - x_at(i)));
            (terms.sum::<f32>() - residual).abs() < 1e-4
        }))
    }

    fn workload(&mut self, teams: Teams) -> Result<Workload> {
        let entries_a_row = u64::from(self.entries_a_row());
        let rows = (self.grid.partition().most_cells_per_site() / 3)
            .clamp(1, MOST_TIMED_ENTRIES / entries_a_row);
        let sample = match &self.timed {
            Some(sample) => sample,
            None => self.timed.insert(self.sample(&self.rows(rows as u32))?),
        };
        let bytes = rows * (32 + 8 * entries_a_row);
        Ok(Workload::repeating(vec![sample.residual(teams)?], 16, bytes as f64))
    }
}
