//! The benchmark problem: the first time step of TeaLeaf's benchmark, at any size.
//!
//! `benches/solvers.rs` includes this file, and `benches/peers/cupy_cg.py` builds the same matrix.

use halocline::{
    Diffusion, FaceMean, Field, Grid, Method, Norm, Precision, Report, Result, Solver,
    SolverOptions, Stop, Tuner,
};

const SIDE: f64 = 10.0;
const TIMESTEP: f64 = 0.004;
const TOLERANCE: f64 = 1e-15;
/// A light channel through dense material, as (x from, x to, y from, y to). Its first unit is hot.
const CHANNEL: [[f64; 4]; 3] = [[0.0, 6.0, 1.0, 2.0], [5.0, 6.0, 1.0, 8.0], [5.0, 10.0, 7.0, 8.0]];

pub struct Problem {
    size: [usize; 2],
    precision: Precision,
    conductivity: Vec<f64>,
    rhs: Vec<f64>,
    rhs_field: Field,
    solution: Field,
    pub solver: Solver,
}

impl Problem {
    pub fn new(grid: &Grid, precision: Precision, method: Method, tuner: Tuner) -> Result<Self> {
        let size = [grid.extent()[0], grid.extent()[1]];
        let spacing = size.map(|cells| SIDE / cells as f64 / TIMESTEP.sqrt());
        let grid = grid.clone().spacing(spacing).precision(precision);
        // First, so that a size too large for the device is refused before the host allocates for it.
        let solution = grid.zeros()?;
        let (conductivity, rhs): (Vec<_>, Vec<_>) = (0..grid.cells())
            .map(|index| {
                let centre = |at: usize, axis: usize| (at as f64 + 0.5) * SIDE / size[axis] as f64;
                let (x, y) = (centre(index % size[0], 0), centre(index / size[0], 1));
                let in_channel =
                    CHANNEL.iter().any(|b| b[0] <= x && x < b[1] && b[2] <= y && y < b[3]);
                (
                    if in_channel { 10.0 } else { 0.01 },
                    if in_channel && x < 1.0 { 2.5 } else { 0.01 },
                )
            })
            .unzip();
        let operator = Diffusion::new(&grid)
            .conductivity(&conductivity)
            .face_mean(FaceMean::Arithmetic)
            .shift(1.0)
            .build()?;
        let options = SolverOptions::new(method)
            .inner_steps(4 * (grid.cells() as f64).powf(0.25) as u32)
            .tuner(tuner)
            .expected_solves(u64::MAX);
        let solver = Solver::new(&operator, &options)?;
        Ok(Self {
            size,
            precision,
            rhs_field: grid.upload(&rhs)?,
            conductivity,
            rhs,
            solution,
            solver,
        })
    }

    /// Solves from the same first guess each time.
    pub fn solve(&mut self) -> Result<Report> {
        self.solution.copy_from(&self.rhs_field)?;
        let stop = Stop::relative_to_initial(TOLERANCE).norm(Norm::Method);
        self.solver.solve(&self.rhs_field, &mut self.solution, stop)
    }

    /// Whether the last answer satisfies the equations to rounding, by the host's own arithmetic.
    pub fn is_solved(&self) -> Result<bool> {
        let (u, k) = (self.solution.download()?, &self.conductivity);
        let [nx, ny] = self.size;
        let per_axis = self.size.map(|cells| TIMESTEP * (cells as f64 / SIDE).powi(2));
        let (mut residual, mut terms, mut imbalance, mut heat) = (0.0, 0.0, 0.0, 0.0);
        for (i, &b) in self.rhs.iter().enumerate() {
            let (x, y) = (i % nx, i / nx);
            let neighbours = [
                (x > 0).then(|| (i - 1, 0)),
                (x + 1 < nx).then_some((i + 1, 0)),
                (y > 0).then(|| (i - nx, 1)),
                (y + 1 < ny).then_some((i + nx, 1)),
            ];
            let (mut r, mut size) = (b - u[i], b + u[i].abs());
            for (j, axis) in neighbours.into_iter().flatten() {
                let weight = per_axis[axis] * (k[i] + k[j]) / 2.0;
                r -= weight * (u[i] - u[j]);
                size += weight * (u[i].abs() + u[j].abs());
            }
            (residual, terms) = (residual + r * r, terms + size * size);
            (imbalance, heat) = (imbalance + (u[i] - b), heat + b);
        }
        let epsilon = self.precision.epsilon();
        // The residual alone hardly sees a smooth error.
        let conserves = imbalance.abs() <= epsilon.sqrt() * heat;
        Ok(residual.sqrt() <= 100.0 * epsilon * terms.sqrt() && conserves)
    }
}
