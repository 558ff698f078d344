//! Values on faces: conductivities that the caller gives, and the fluxes of a solution.

use super::Diffusion;
use super::coefficient::Sign;
use crate::array::Field;
use crate::gpu::{Buffer, Kernel, Shared, lock};
use crate::grid::{Axis, Bind, Grid, Placement, Sweep, Tiling};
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

/// What a grid keeps for the fluxes along one axis.
struct FluxKernel {
    sweep: Sweep,
    /// The uniform `faces` for each of this process's subdomains.
    layouts: Vec<Buffer>,
    /// Bound as `high` where that is not written.
    unused: Shared,
}

impl FluxKernel {
    /// It writes a field of `faces` if they are given, and otherwise two of the grid's cells.
    fn new(grid: &Grid, axis: Axis, faces: Option<&Grid>) -> Result<Self> {
        let shader = FLUXES.shader(grid.number_type()).constant("AXIS", axis as usize);
        let layouts = faces.unwrap_or(grid).local_parts().map(|(device, part)| {
            let Placement { start, strides: [x, y, z] } = Placement::of_plane(part, 0);
            grid.gpus().local()[device].buffer_of(&[x, y, z, start].map(|elements| elements as u32))
        });
        Ok(Self {
            sweep: Sweep::new(
                grid,
                shader.constant("ON_FACES", faces.is_some()),
                Tiling::default_for(grid),
            )?,
            layouts: layouts.collect::<Result<_>>()?,
            unused: grid.gpus().shared(16)?,
        })
    }
}

impl Diffusion {
    /// The flux k·∂u/∂x, or the same along another `axis`, on every face across that axis. Faces are in
    /// the order of cells, with one more along `axis`. Heat flows the opposite way.
    ///
    /// These are the operator's own fluxes, with the values on the sides, so those of a solution balance
    /// f − s·u in every cell. Every rank gets all of them.
    ///
    /// # Errors
    /// As [`Diffusion::face_fluxes`] and [`Grid::zeros`].
    pub fn fluxes(&self, u: &Field, axis: Axis) -> Result<Vec<f64>> {
        self.grid().check_axis(axis)?;
        let mut fluxes = self.grid().one_longer(axis).zeros()?;
        self.queue_fluxes(u, axis, &mut fluxes, None)?;
        fluxes.download()
    }

    /// Queues the same fluxes into a field on [`Grid::faces`], without leaving the device.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an axis that the grid lacks or a field of another grid, or if the device
    /// fails.
    pub fn face_fluxes(&self, u: &Field, axis: Axis, fluxes: &mut Field) -> Result<()> {
        self.grid().faces(axis)?.check_owns(fluxes, "the field of fluxes")?;
        self.queue_fluxes(u, axis, fluxes, None)
    }

    /// The same into two fields of cells: on each cell's low face, and on its high face.
    ///
    /// # Errors
    /// As [`Diffusion::face_fluxes`].
    pub fn cell_fluxes(&self, u: &Field, axis: Axis, [low, high]: [&mut Field; 2]) -> Result<()> {
        self.grid().check_axis(axis)?;
        [&low, &high]
            .iter()
            .try_for_each(|field| self.grid().check_owns(field, "a field of fluxes"))?;
        self.queue_fluxes(u, axis, low, Some(high))
    }

    /// Without `high`, `low` is a field of faces.
    fn queue_fluxes(
        &self,
        u: &Field,
        axis: Axis,
        low: &mut Field,
        high: Option<&Field>,
    ) -> Result<()> {
        let grid = self.grid();
        grid.check_owns(u, "u")?;
        let mut halo = lock(&self.flux_halo);
        let halo = match &mut *halo {
            Some(kept) => kept,
            none => none.insert(self.halos(1)?),
        };
        let names = [
            ["x cell fluxes", "y cell fluxes", "z cell fluxes"],
            ["x fluxes", "y fluxes", "z fluxes"],
        ];
        let make = |grid: &Grid| FluxKernel::new(grid, axis, high.is_none().then(|| low.grid()));
        grid.with_kept(names[usize::from(high.is_none())][axis as usize], make, |kernel| {
            let mut bindings = self.bindings(&[("solution", u), ("low", low)]);
            bindings.push(("faces", Bind::Parts(&kernel.layouts)));
            bindings.push(("high", high.map_or((&kernel.unused).into(), Into::into)));
            grid.gpus().enqueue(&[halo.of([u])?.whole(), kernel.sweep.bind(&bindings)?].concat())
        })
    }
}
