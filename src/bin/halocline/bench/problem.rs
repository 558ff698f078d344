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

/// A cell's conductivity and right-hand side.
fn material(size: [usize; 3], axes: usize, cell: [usize; 3]) -> [f64; 2] {
    let centre = [0, 1, 2].map(|axis| (cell[axis] as f64 + 0.5) * SIDE / size[axis] as f64);
    let holds = |spans: &&[[f64; 2]]| {
        spans.iter().zip(centre).all(|(&[from, to], at)| (from..to).contains(&at))
    };
    match if axes == 3 { CHANNEL_3D } else { CHANNEL }.iter().position(holds) {
        Some(0) => [10.0, 2.5],
        Some(_) => [10.0, 0.01],
        None => [0.01, 0.01],
    }
}

pub struct Problem {
    precision: Precision,
    rhs: Field,
    solution: Field,
    pub solver: Solver,
}

impl Problem {
    pub fn new(
        grid: &Grid,
        precision: Precision,
        method: Method,
        cycle: Cycle,
        tuner: Tuner,
    ) -> Result<Self> {
        let (size, axes) = (grid.extent(), grid.axes());
        let spacing = size.map(|cells| SIDE / cells as f64 / TIMESTEP.sqrt());
        let grid = grid.clone().spacing(&spacing[..axes]).precision(precision);
        let solution = grid.zeros()?;
        let painted = |which: usize| {
            let mut field = grid.zeros()?;
            let paint = |[first, y, z]: [usize; 3], row: &mut [f64]| {
                (first..)
                    .zip(row)
                    .for_each(|(x, value)| *value = material(size, axes, [x, y, z])[which]);
            };
            field.write_rows(paint).map(|()| field)
        };
        let operator = Diffusion::new(&grid)
            .conductivity(&painted(0)?)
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
        Ok(Self { precision, rhs: painted(1)?, solution, solver })
    }

    /// Solves from the same first guess each time.
    pub fn solve(&mut self) -> Result<Report> {
        self.solution.copy_from(&self.rhs)?;
        // A deck's rule, which the other libraries are timed by too.
        let stop = Stop::relative_to_initial(TOLERANCE).norm(Norm::Method).whatever_the_error();
        self.solver.solve(&self.rhs, &mut self.solution, stop)
    }

    /// Whether the last answer satisfies the equations to rounding, by the host's own arithmetic. Only rank 0 looks.
    pub fn is_solved(&self) -> Result<bool> {
        let Some(u) = self.solution.gather()? else { return Ok(true) };
        let (size, axes) = (self.rhs.grid().extent(), self.rhs.grid().axes());
        let materials = (0..u.len()).map(|index| material(size, axes, cell_at(size, index)));
        let (k, rhs): (Vec<_>, Vec<_>) = materials.map(<(f64, f64)>::from).unzip();
        let strides = [1, size[0], size[0] * size[1]];
        let per_axis = size.map(|cells| TIMESTEP * (cells as f64 / SIDE).powi(2));
        let (mut residual, mut terms, mut imbalance, mut heat) = (0.0, 0.0, 0.0, 0.0);
        for (i, &b) in rhs.iter().enumerate() {
            let cell = cell_at(size, i);
            let neighbours = (0..3).flat_map(|axis| {
                let below = (cell[axis] > 0).then(|| (i - strides[axis], axis));
                [below, (cell[axis] + 1 < size[axis]).then_some((i + strides[axis], axis))]
            });
            let (mut r, mut term) = (b - u[i], b + u[i].abs());
            for (j, axis) in neighbours.flatten() {
                let weight = per_axis[axis] * (k[i] + k[j]) / 2.0;
                r -= weight * (u[i] - u[j]);
                term += weight * (u[i].abs() + u[j].abs());
            }
            (residual, terms) = (residual + r * r, terms + term * term);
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
