//! The general problem with widths, Robin sides, held cells and a velocity: its fluxes as the manual gives them, and
//! a direct solve with row exchanges.

use halocline::{
    Advection, Axis, Condition, Diffusion, DiffusionBuilder, Gpus, Grid, Report, Result, Sides,
    Solver, SolverOptions, Stop,
};

use crate::noise;

#[derive(Debug, Clone, PartialEq)]
pub enum Side {
    Neumann(Vec<f64>),
    Dirichlet(Vec<f64>),
    Robin(Vec<f64>, Vec<f64>),
    Periodic,
}

#[derive(Debug, Clone)]
pub struct Transport {
    pub widths: Vec<Vec<f64>>,
    pub k: Vec<f64>,
    pub shift: Vec<f64>,
    pub f: Vec<f64>,
    pub sides: Vec<[Side; 2]>,
    /// The mask and the values.
    pub held: Option<(Vec<bool>, Vec<f64>)>,
    /// On the faces across each axis, if there is one.
    pub velocity: Vec<Vec<f64>>,
    pub advection: Advection,
}

/// A flux, as the factors of some cells' u and a constant.
type Linear = (Vec<(usize, f64)>, f64);

/// Widths that add up to 1, and whose largest is `ratio` times those at both ends.
pub fn clustered(cells: usize, ratio: f64) -> Vec<f64> {
    let bump = |cell: usize| (std::f64::consts::PI * cell as f64 / (cells.max(2) - 1) as f64).sin();
    let widths: Vec<_> = (0..cells).map(|cell| ratio.powf(bump(cell))).collect();
    widths.iter().map(|width| width / widths.iter().sum::<f64>()).collect()
}

impl Transport {
    /// Poisson's equation with noise for f. `kinds` has a letter of `NDRP` for each side, whose values are noise.
    pub fn new(widths: &[Vec<f64>], kinds: &str) -> Self {
        let cells = widths.iter().map(Vec::len).product();
        let side = |index: usize| {
            let values = |seed| noise(seed + index as u64, cells / widths[index / 2].len());
            match kinds.as_bytes()[index % kinds.len()] {
                b'N' => Side::Neumann(values(10)),
                b'D' => Side::Dirichlet(values(10)),
                b'R' => Side::Robin(
                    values(20).iter().map(|x| 100_f64.powf(*x) / 10.0).collect(),
                    values(10),
                ),
                _ => Side::Periodic,
            }
        };
        Self {
            widths: widths.to_vec(),
            k: vec![1.0; cells],
            shift: vec![0.0; cells],
            f: noise(3, cells).iter().map(|x| x - 0.3).collect(),
            sides: (0..widths.len()).map(|axis| [side(2 * axis), side(2 * axis + 1)]).collect(),
            held: None,
            velocity: Vec::new(),
            advection: Advection::Exponential,
        }
    }

    pub fn extent(&self) -> Vec<usize> {
        self.widths.iter().map(Vec::len).collect()
    }

    fn stride(&self, axis: usize) -> usize {
        self.widths[..axis].iter().map(Vec::len).product()
    }

    pub fn place(&self, cell: usize, axis: usize) -> usize {
        cell / self.stride(axis) % self.widths[axis].len()
    }

    fn width(&self, cell: usize, axis: usize) -> f64 {
        self.widths[axis][self.place(cell, axis)]
    }

    pub fn volume(&self, cell: usize) -> f64 {
        (0..self.widths.len()).map(|axis| self.width(cell, axis)).product()
    }

    pub fn centre(&self, cell: usize) -> Vec<f64> {
        let along = |axis: usize| {
            self.widths[axis][..self.place(cell, axis)].iter().sum::<f64>()
                + 0.5 * self.width(cell, axis)
        };
        (0..self.widths.len()).map(along).collect()
    }

    pub fn each_cell(&self, value: impl Fn(&[f64]) -> f64) -> Vec<f64> {
        (0..self.f.len()).map(|cell| value(&self.centre(cell))).collect()
    }

    fn face_of(&self, cell: usize, axis: usize, end: usize) -> usize {
        let stride = self.stride(axis);
        cell + (cell / stride / self.widths[axis].len() + end) * stride
    }

    /// `value` gets a cell, an axis and an end of it.
    fn on_faces(&self, axis: usize, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut faces = vec![0.0; self.f.len() + self.f.len() / self.widths[axis].len()];
        for (cell, end) in
            [1, 0].into_iter().flat_map(|end| (0..self.f.len()).map(move |cell| (cell, end)))
        {
            faces[self.face_of(cell, axis, end)] = value(cell, end);
        }
        faces
    }

    /// Gives it the flow in x and y that a `stream` function has, which is free of divergence.
    pub fn streaming(mut self, stream: impl Fn(f64, f64) -> f64) -> Self {
        let edge = |cell: usize, axis: usize, end: usize| {
            self.widths[axis][..self.place(cell, axis) + end].iter().sum()
        };
        let at = |cell, x, y| stream(edge(cell, 0, x), edge(cell, 1, y));
        self.velocity = vec![
            self.on_faces(0, |cell, end| {
                (at(cell, end, 1) - at(cell, end, 0)) / self.width(cell, 1)
            }),
            self.on_faces(1, |cell, end| {
                (at(cell, 0, end) - at(cell, 1, end)) / self.width(cell, 0)
            }),
        ];
        self
    }

    /// Gives it a velocity of `mean` plus noise of this `spread`, which is the same at both ends of each axis.
    pub fn drifting(mut self, mean: f64, spread: f64) -> Self {
        let along = |axis: usize| {
            let (values, last) =
                (noise(30 + axis as u64, self.f.len()), self.widths[axis].len() - 1);
            self.on_faces(axis, |cell, end| {
                let first = cell - end * self.place(cell, axis).min(last) * self.stride(axis);
                mean + spread * (values[first] - 0.5)
            })
        };
        self.velocity = (0..self.widths.len()).map(along).collect();
        self
    }

    /// Holds the cells where `value` is not NaN.
    pub fn holding(self, values: Vec<f64>) -> Self {
        Self { held: Some((values.iter().map(|value| !value.is_nan()).collect(), values)), ..self }
    }

    pub fn is_held(&self, cell: usize) -> bool {
        self.held.as_ref().is_some_and(|(mask, _)| mask[cell])
    }

    fn outward_flux(&self, cell: usize, axis: usize, end: usize) -> Linear {
        let (n, stride, at) = (self.widths[axis].len(), self.stride(axis), self.place(cell, axis));
        let v = self.velocity.get(axis).map_or(0.0, |faces| faces[self.face_of(cell, axis, end)]);
        let v = if end == 1 { v } else { -v };
        let resistance = |cell: usize| self.width(cell, axis) / (2.0 * self.k[cell]);
        let w = |g: f64| match self.advection {
            Advection::Exponential if v != 0.0 && g > 0.0 => v / (v / g).exp_m1(),
            _ => g + (-v).max(0.0),
        };
        let (side, on_side) = (&self.sides[axis][end], cell % stride + cell / stride / n * stride);
        match side {
            _ if at != end * (n - 1) || *side == Side::Periodic => {
                let other = cell - at * stride + (at + n + 2 * end - 1) % n * stride;
                let w = w((resistance(cell) + resistance(other)).recip());
                (vec![(cell, w + v), (other, -w)], 0.0)
            }
            Side::Dirichlet(values) => {
                let w = w(resistance(cell).recip());
                (vec![(cell, w + v)], -w * values[on_side])
            }
            Side::Robin(transfers, values) => {
                let g = (resistance(cell) + transfers[on_side].recip()).recip();
                (vec![(cell, g + v)], -g * values[on_side])
            }
            Side::Neumann(fluxes) if self.k[cell] > 0.0 => (vec![(cell, v)], -fluxes[on_side]),
            _ => (vec![(cell, v)], 0.0),
        }
    }

    /// s·u and the divergence of the fluxes.
    fn row(&self, cell: usize) -> Linear {
        let mut row = (vec![(cell, self.shift[cell])], 0.0);
        for (axis, end) in (0..self.widths.len()).flat_map(|axis| [(axis, 0), (axis, 1)]) {
            let ((terms, constant), width) =
                (self.outward_flux(cell, axis, end), self.width(cell, axis));
            row.0.extend(terms.into_iter().map(|(other, factor)| (other, factor / width)));
            row.1 += constant / width;
        }
        row
    }

    /// The f whose answer is `u`.
    pub fn source_of(&self, u: &[f64]) -> Vec<f64> {
        (0..u.len()).map(|cell| value_of(self.row(cell), u)).collect()
    }

    /// Minus the flux along `axis`.
    pub fn fluxes(&self, u: &[f64], axis: usize) -> Vec<f64> {
        self.on_faces(axis, |cell, end| {
            (1.0 - 2.0 * end as f64) * value_of(self.outward_flux(cell, axis, end), u)
        })
    }

    /// Through each side, and then into the held cells.
    pub fn flow(&self, u: &[f64]) -> Vec<f64> {
        let mut flow = vec![0.0; 2 * self.widths.len() + 1];
        for (cell, side) in
            (0..u.len()).flat_map(|cell| (0..2 * self.widths.len()).map(move |side| (cell, side)))
        {
            let (axis, end) = (side / 2, side % 2);
            let out = value_of(self.outward_flux(cell, axis, end), u) * self.volume(cell)
                / self.width(cell, axis);
            flow[side] += if self.place(cell, axis) == end * (self.widths[axis].len() - 1) {
                out
            } else {
                0.0
            };
            flow[2 * self.widths.len()] -= if self.is_held(cell) { out } else { 0.0 };
        }
        flow
    }

    pub fn answer(&self) -> Vec<f64> {
        let equation = |cell: usize| match &self.held {
            Some((mask, values)) if mask[cell] => (vec![(cell, 1.0)], -values[cell]),
            _ => match self.row(cell) {
                // A cell that is joined to nothing gets zero.
                (terms, _) if terms.iter().all(|(_, factor)| *factor == 0.0) => {
                    (vec![(cell, 1.0)], 0.0)
                }
                (terms, constant) => (terms, constant - self.f[cell]),
            },
        };
        solve_directly(&(0..self.f.len()).map(equation).collect::<Vec<_>>())
    }

    pub fn grid(&self, gpus: &Gpus) -> Grid {
        let grid = Grid::with_extent(gpus, &self.extent()).unwrap();
        self.widths
            .iter()
            .zip(Axis::ALL)
            .fold(grid, |grid, (widths, axis)| grid.widths(axis, widths).unwrap())
    }

    pub fn builder<'a>(&'a self, grid: &'a Grid) -> DiffusionBuilder<'a> {
        let mut sides = Sides::all(Condition::Neumann(0.0));
        for (ends, axis) in self.sides.iter().zip(Axis::ALL) {
            let [low, high] = ends.each_ref().map(|side| match side {
                Side::Neumann(fluxes) => Condition::NeumannCells(fluxes),
                Side::Dirichlet(values) => Condition::DirichletCells(values),
                Side::Robin(transfer, ambient) => Condition::RobinCells { transfer, ambient },
                Side::Periodic => Condition::Periodic,
            });
            sides = sides.low(axis, low).high(axis, high);
        }
        let mut builder =
            Diffusion::new(grid).conductivity(&self.k).shift(&self.shift).sides(sides);
        if let Some((mask, values)) = &self.held {
            builder = builder.held(mask, values);
        }
        let components = self.velocity.iter().zip(Axis::ALL);
        components
            .fold(builder.advection(self.advection), |builder, (v, axis)| builder.velocity(axis, v))
    }

    /// From zero.
    pub fn solve(
        &self,
        grid: &Grid,
        options: &SolverOptions,
        stop: Stop,
    ) -> Result<(Report, Vec<f64>)> {
        let (mut solver, mut u) =
            (Solver::new(&self.builder(grid).build()?, options)?, grid.zeros()?);
        Ok((solver.solve(&grid.upload(&self.f)?, &mut u, stop)?, u.download()?))
    }
}

fn value_of((terms, constant): Linear, u: &[f64]) -> f64 {
    terms.into_iter().map(|(cell, factor)| factor * u[cell]).sum::<f64>() + constant
}

/// The u at which every equation is zero.
pub fn solve_directly(equations: &[Linear]) -> Vec<f64> {
    let count = equations.len();
    let reaches = equations
        .iter()
        .enumerate()
        .flat_map(|(i, (terms, _))| terms.iter().map(move |(j, _)| i.abs_diff(*j)));
    let band = reaches.max().unwrap_or(0);
    let mut rows = vec![vec![0.0; count + 1]; count];
    for (row, (terms, constant)) in rows.iter_mut().zip(equations) {
        let scale = terms.iter().map(|(_, factor)| factor.abs()).sum::<f64>();
        terms.iter().for_each(|&(cell, factor)| row[cell] += factor / scale);
        row[count] = -constant / scale;
    }
    let end = |i: usize, bands: usize| count.min(i + bands * band + 1);
    for i in 0..count {
        let best = (i..end(i, 1)).max_by(|&a, &b| rows[a][i].abs().total_cmp(&rows[b][i].abs()));
        rows.swap(i, best.unwrap());
        let (pivot, below) = rows[i..end(i, 1)].split_first_mut().unwrap();
        for row in below.iter_mut().filter(|row| row[i] != 0.0) {
            let factor = row[i] / pivot[i];
            row[count] -= factor * pivot[count];
            row[i..end(i, 2)]
                .iter_mut()
                .zip(&pivot[i..])
                .for_each(|(own, above)| *own -= factor * above);
        }
    }
    let mut u = vec![0.0; count];
    for i in (0..count).rev() {
        let known: f64 = (i + 1..end(i, 2)).map(|j| rows[i][j] * u[j]).sum();
        u[i] = (rows[i][count] - known) / rows[i][i];
    }
    u
}
