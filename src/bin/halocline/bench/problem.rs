//! The benchmark problem: the first time step of TeaLeaf's benchmark, at any size.
//!
//! `benches/solvers.rs` includes this file, and `benches/peers/problem.py` builds the same matrix.

use halocline::{
    Cycle, Diffusion, FaceMean, Field, Grid, Method, Norm, Precision, Report, Result, Solver,
    SolverOptions, Stop, Tuner,
};

const SIDE: f64 = 10.0;
const TIMESTEP: f64 = 0.004;
const TOLERANCE: f64 = 1e-15;
/// A light channel through dense material, as boxes with a span along each axis. The first is hot.
const CHANNEL: &[&[[f64; 2]]] = &[
    &[[0.0, 1.0], [1.0, 2.0]],
    &[[1.0, 6.0], [1.0, 2.0]],
    &[[5.0, 6.0], [1.0, 8.0]],
    &[[5.0, 10.0], [7.0, 8.0]],
];
const CHANNEL_3D: &[&[[f64; 2]]] = &[
    &[[1.0, 2.0], [1.0, 2.0], [0.0, 1.0]],
    &[[1.0, 2.0], [1.0, 2.0], [1.0, 6.0]],
    &[[2.0, 6.0], [1.0, 2.0], [5.0, 6.0]],
    &[[5.0, 6.0], [1.0, 8.0], [5.0, 6.0]],
    &[[5.0, 9.0], [7.0, 8.0], [5.0, 6.0]],
    &[[8.0, 9.0], [7.0, 8.0], [5.0, 10.0]],
];

pub struct Problem {
    size: [usize; 3],
    precision: Precision,
    conductivity: Vec<f64>,
    rhs: Vec<f64>,
    rhs_field: Field,
    solution: Field,
    pub solver: Solver,
}

impl Problem {
    pub fn new(
        grid: &Grid,
        precision: Precision,
        (method, cycle): (Method, Cycle),
        tuner: Tuner,
    ) -> Result<Self> {
        let (size, axes) = (grid.extent(), grid.axes());
        let spacing = size.map(|cells| SIDE / cells as f64 / TIMESTEP.sqrt());
        let grid = grid.clone().spacing(&spacing[..axes]).precision(precision);
        // First, so that a size too large for the device is refused before the host allocates for it.
        let solution = grid.zeros()?;
        let (conductivity, rhs): (Vec<_>, Vec<_>) = (0..grid.cells())
            .map(|index| {
                let cell = cell_at(size, index);
                let centre =
                    [0, 1, 2].map(|axis| (cell[axis] as f64 + 0.5) * SIDE / size[axis] as f64);
                let holds = |spans: &&[[f64; 2]]| {
                    spans.iter().zip(centre).all(|(&[from, to], at)| (from..to).contains(&at))
                };
                match if axes == 3 { CHANNEL_3D } else { CHANNEL }.iter().position(holds) {
                    Some(0) => (10.0, 2.5),
                    Some(_) => (10.0, 0.01),
                    None => (0.01, 0.01),
                }
            })
            .unzip();
        let operator = Diffusion::new(&grid)
            .conductivity(&conductivity)
            .face_mean(FaceMean::Arithmetic)
            .shift(1.0)
            .build()?;
        let options = SolverOptions::new(method)
            .inner_steps(
                4 * (grid.cells() as f64).powf(if axes == 3 { 0.125 } else { 0.25 }) as u32,
            )
            .cycle(cycle)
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
        // A deck's rule, which the other libraries are timed by too.
        let stop = Stop::relative_to_initial(TOLERANCE).norm(Norm::Method).whatever_the_error();
        self.solver.solve(&self.rhs_field, &mut self.solution, stop)
    }

    /// Whether the last answer satisfies the equations to rounding, by the host's own arithmetic.
    pub fn is_solved(&self) -> Result<bool> {
        let (u, k) = (self.solution.download()?, &self.conductivity);
        let strides = [1, self.size[0], self.size[0] * self.size[1]];
        let per_axis = self.size.map(|cells| TIMESTEP * (cells as f64 / SIDE).powi(2));
        let (mut residual, mut terms, mut imbalance, mut heat) = (0.0, 0.0, 0.0, 0.0);
        for (i, &b) in self.rhs.iter().enumerate() {
            let cell = cell_at(self.size, i);
            let neighbours = (0..3).flat_map(|axis| {
                let below = (cell[axis] > 0).then(|| (i - strides[axis], axis));
                [below, (cell[axis] + 1 < self.size[axis]).then_some((i + strides[axis], axis))]
            });
            let (mut r, mut size) = (b - u[i], b + u[i].abs());
            for (j, axis) in neighbours.flatten() {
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

fn cell_at([nx, ny, _]: [usize; 3], index: usize) -> [usize; 3] {
    [index % nx, index / nx % ny, index / nx / ny]
}
