//! The general problem on the host, with its own discretisation and a direct solve.

use halocline::{
    Axis, Condition, Diffusion, DiffusionBuilder, Gpus, Grid, Method, Preconditioner, Report,
    Result, Sides, Solver, Stop,
};

use crate::direct::Matrix;
use crate::noise;
use crate::solvers::options;

pub const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Neumann,
    Dirichlet,
    Periodic,
}

#[derive(Debug, Clone)]
pub struct Problem {
    pub extent: Vec<usize>,
    pub spacing: Vec<f64>,
    pub k: Vec<f64>,
    pub shift: Vec<f64>,
    pub f: Vec<f64>,
    /// For each axis and end, with a value for each cell of the side.
    pub sides: Vec<[(Kind, Vec<f64>); 2]>,
}

/// A face, by the cells below and above it. Beyond a side there is none, but that side's value.
struct Face {
    cells: [Option<usize>; 2],
    kind: Kind,
    value: f64,
    /// k over the distance between the two values of u.
    conductance: f64,
}

impl Problem {
    /// Poisson's equation on unit cells, with noise for f and zeros on the sides.
    pub fn poisson(extent: &[usize], kinds: &[[Kind; 2]]) -> Self {
        let cells = extent.iter().product();
        let sides = extent.iter().zip(kinds.iter().cycle());
        Self {
            extent: extent.to_vec(),
            spacing: vec![1.0; extent.len()],
            k: vec![1.0; cells],
            shift: vec![0.0; cells],
            f: noise(3, cells).iter().map(|x| x - 0.5).collect(),
            sides: sides.map(|(n, ends)| ends.map(|kind| (kind, vec![0.0; cells / n]))).collect(),
        }
    }

    pub fn place(&self, cell: usize, axis: usize) -> usize {
        cell / self.extent[..axis].iter().product::<usize>() % self.extent[axis]
    }

    /// Those across `axis`, in the order of cells.
    fn faces(&self, axis: usize) -> Vec<Face> {
        let (n, stride) = (self.extent[axis], self.extent[..axis].iter().product::<usize>());
        let face = |index: usize| {
            let (fast, at, slow) =
                (index % stride, index / stride % (n + 1), index / stride / (n + 1));
            let cell = |at: usize| fast + stride * (at + n * slow);
            let (kind, values) = &self.sides[axis][usize::from(at > 0)];
            let wraps = *kind == Kind::Periodic;
            let below = (at > 0 || wraps).then(|| cell((at + n - 1) % n));
            let cells = [below, (at < n || wraps).then(|| cell(at % n))];
            let resistance: f64 = cells.iter().flatten().map(|&cell| 0.5 / self.k[cell]).sum();
            let conductance = 1.0 / (resistance * self.spacing[axis]);
            let value = if conductance > 0.0 { values[fast + stride * slow] } else { 0.0 };
            Face { cells, kind: *kind, value, conductance }
        };
        (0..self.f.len() / n * (n + 1)).map(face).collect()
    }

    /// The matrix, and for each cell f and what the sides add.
    fn system(&self) -> (Matrix, Vec<Vec<f64>>) {
        let (mut shift, mut links) = (self.shift.clone(), Vec::new());
        let mut b: Vec<_> = self.f.iter().map(|&f| vec![f]).collect();
        for (axis, h) in self.spacing.iter().enumerate() {
            for Face { cells, kind, value, conductance } in self.faces(axis) {
                match cells {
                    // A periodic axis has its first face twice.
                    [Some(below), Some(above)] if below > above => {
                        links.push((below, above, 0.5 * conductance / h));
                    }
                    [Some(below), Some(above)] => links.push((below, above, conductance / h)),
                    [Some(cell), _] | [_, Some(cell)] if kind == Kind::Dirichlet => {
                        shift[cell] += conductance / h;
                        b[cell].push(conductance / h * value);
                    }
                    [Some(cell), _] | [_, Some(cell)] => b[cell].push(value / h),
                    [None, None] => unreachable!(),
                }
            }
        }
        (Matrix::of_links(shift, &links), b)
    }

    /// Changes f so that there is an answer.
    pub fn balanced(mut self) -> Self {
        let (matrix, b) = self.system();
        let b: Vec<_> = b.iter().map(|terms| terms.iter().sum()).collect();
        self.f.iter_mut().zip(matrix.means(&b)).for_each(|(f, mean)| *f -= mean);
        self
    }

    pub fn answer(&self) -> Vec<f64> {
        let (matrix, b) = self.system();
        matrix.solve_exactly(b)
    }

    /// k·∂u/∂x, or the same along another axis.
    pub fn fluxes(&self, u: &[f64], axis: usize) -> Vec<f64> {
        let flux = |Face { cells, kind, value, conductance }| match (cells, kind) {
            ([None, _], Kind::Neumann) => -value,
            ([_, None], Kind::Neumann) => value,
            _ => {
                let [below, above] = cells.map(|cell| cell.map_or(value, |cell| u[cell]));
                conductance * (above - below)
            }
        };
        self.faces(axis).into_iter().map(flux).collect()
    }

    /// k on the faces across `axis`.
    pub fn face_conductivity(&self, axis: usize) -> Vec<f64> {
        let length = |face: &Face| 0.5 * face.cells.iter().flatten().count() as f64;
        let faces = self.faces(axis).into_iter();
        faces.map(|face| face.conductance * length(&face) * self.spacing[axis]).collect()
    }

    pub fn grid(&self, gpus: &Gpus) -> Grid {
        Grid::with_extent(gpus, &self.extent).unwrap().spacing(&self.spacing)
    }

    pub fn builder<'a>(&'a self, grid: &'a Grid) -> DiffusionBuilder<'a> {
        let mut sides = Sides::all(Condition::Neumann(0.0));
        for (ends, axis) in self.sides.iter().zip(AXES) {
            let [low, high] = ends.each_ref().map(|(kind, values)| match kind {
                Kind::Neumann => Condition::NeumannCells(values),
                Kind::Dirichlet => Condition::DirichletCells(values),
                Kind::Periodic => Condition::Periodic,
            });
            sides = sides.low(axis, low).high(axis, high);
        }
        let builder = Diffusion::new(grid).conductivity(&self.k).sides(sides);
        match self.shift.iter().all(|&s| s == self.shift[0]) {
            true => builder.shift(self.shift[0]),
            false => builder.shift(&self.shift),
        }
    }

    pub fn solve(&self, grid: &Grid, method: Method, tolerance: f64) -> Result<(Report, Vec<f64>)> {
        let operator = self.builder(grid).build()?;
        let mut solver = Solver::new(&operator, &options(method, Preconditioner::Diagonal))?;
        let mut u = grid.zeros()?;
        let stop = Stop::relative_to_rhs(tolerance);
        Ok((solver.solve(&grid.upload(&self.f)?, &mut u, stop)?, u.download()?))
    }
}
