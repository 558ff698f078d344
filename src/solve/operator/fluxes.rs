//! Values on faces: conductivities that the caller gives, and the fluxes of a solution.

use super::Diffusion;
use super::coefficient::Sign;
use crate::exchange::Plan;
use crate::gpu::Kernel;
use crate::gpu::lock;
use crate::grid::{Axis, Field, Grid, Sweep, Tiling};
use crate::{Error, Result};

const FLUXES: Kernel = Kernel("solve/operator/fluxes");

/// The faces across one axis, as the host holds them: x fastest, and one more than the cells along it.
#[derive(Clone, Copy)]
pub(super) struct Faces<'a> {
    grid: &'a Grid,
    axis: usize,
}

impl<'a> Faces<'a> {
    pub fn across(grid: &'a Grid, axis: usize) -> Self {
        Self { grid, axis }
    }

    fn extent(self) -> [usize; 3] {
        let mut extent = self.grid.extent();
        extent[self.axis] += 1;
        extent
    }

    pub fn index_of(self, [x, y, z]: [usize; 3]) -> usize {
        let [nx, ny, _] = self.extent();
        x + nx * (y + ny * z)
    }

    /// Those from `first` on along the axis, in the host's order.
    fn from(self, first: usize) -> impl Iterator<Item = [usize; 3]> {
        let start = move |axis: usize| if axis == self.axis { first } else { 0 };
        let [nx, ny, nz] = self.extent();
        let rows = (start(2)..nz).flat_map(move |z| (start(1)..ny).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| (start(0)..nx).map(move |x| [x, y, z]))
    }

    fn high_side(self) -> impl Iterator<Item = [usize; 3]> {
        self.from(self.grid.extent()[self.axis])
    }

    pub fn on_high_side(self, values: &[f64]) -> Vec<f64> {
        self.high_side().map(|face| values[self.index_of(face)]).collect()
    }

    /// Names the first face whose conductivity cannot be used.
    pub fn check(self, k: &[f64], is_periodic: bool) -> Result<()> {
        let (grid, name) = (self.grid, Axis::ALL[self.axis]);
        let count = self.extent().into_iter().fold(1, usize::saturating_mul);
        let refuse = |face, rule: &str| {
            let (value, face) = (k[self.index_of(face)], grid.name_of(face));
            Err(Error::Invalid(format!(
                "the conductivity on face {face} across {name} is {value}; it must be {rule}"
            )))
        };
        if k.len() != count {
            let message =
                format!("a grid of {grid} has {count} faces across {name}, not {}", k.len());
            return Err(Error::Invalid(message));
        }
        if let Some((face, _)) = self.from(0).zip(k).find(|(_, k)| !Sign::NotNegative.admits(**k)) {
            return refuse(face, "finite and not negative");
        }
        let largest = |a: f64, b: f64| a.abs().max(b.abs());
        let differs_from_first = |&last: &[usize; 3]| {
            let mut first = last;
            first[self.axis] = 0;
            let [first, last] = [first, last].map(|face| k[self.index_of(face)]);
            (first - last).abs() > f64::from(f32::EPSILON) * largest(first, last)
        };
        match self.high_side().take_while(|_| is_periodic).find(differs_from_first) {
            Some(face) => refuse(face, "that of the first face, as the axis is periodic"),
            None => Ok(()),
        }
    }
}

/// What [`Diffusion::cell_fluxes`] keeps between calls.
pub(super) type FluxKernels = [Option<(Sweep, Plan)>; 3];

impl Diffusion {
    /// The flux k·∂u/∂x, or the same along another `axis`, on every face across that axis. Faces are in
    /// the order of cells, with one more along `axis`. Heat flows the opposite way.
    ///
    /// These are the operator's own fluxes, with the values on the sides, so those of a solution balance
    /// f − s·u in every cell. Every rank gets all of them.
    ///
    /// # Errors
    /// As [`Diffusion::cell_fluxes`] and [`Grid::zeros`].
    pub fn fluxes(&self, u: &Field, axis: Axis) -> Result<Vec<f64>> {
        let grid = self.grid();
        let (mut low, mut high) = (grid.zeros()?, grid.zeros()?);
        self.cell_fluxes(u, axis, [&mut low, &mut high])?;
        let (low, high, axis) = (low.download()?, high.download()?, axis as usize);
        let flux = |mut face: [usize; 3]| {
            if face[axis] < grid.extent()[axis] {
                return low[grid.index_of(face)];
            }
            face[axis] -= 1;
            high[grid.index_of(face)]
        };
        Ok(Faces::across(grid, axis).from(0).map(flux).collect())
    }

    /// Queues the same fluxes, on each cell's low face and on its high face, without leaving the device.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an axis that the grid lacks or a field of another grid, or if the device
    /// fails.
    pub fn cell_fluxes(&self, u: &Field, axis: Axis, [low, high]: [&mut Field; 2]) -> Result<()> {
        let grid = self.grid();
        if axis as usize >= grid.axes() {
            return Err(Error::Invalid(format!("a grid of {grid} has no axis {axis}")));
        }
        grid.check_owns(u, "u")?;
        [&low, &high].iter().try_for_each(|field| grid.check_owns(field, "a field of fluxes"))?;
        let mut kept = lock(&self.flux_kernels);
        let (sweep, halo) = match &mut kept[axis as usize] {
            Some(kept) => kept,
            none => {
                let shader = FLUXES.shader(grid.number_type());
                let shader = shader.constant("AXIS", axis as usize);
                none.insert((Sweep::new(grid, shader, Tiling::default_for(grid))?, self.halos(1)?))
            }
        };
        let bindings = self.bindings(&[("solution", u), ("low", low), ("high", high)]);
        grid.gpus().submit(&[halo.of([u])?.whole(), sweep.bind(&bindings)?].concat())
    }
}
