//! The fluxes of a solution: on each face, and in all through the sides.

use super::{Diffusion, Discretisation};
use crate::Result;
use crate::array::Field;
use crate::exchange::ExchangePlan;
use crate::gpu::{Buffer, Kernel, Program, Shared, Stream, lock};
use crate::grid::{Axis, Bind, Grid, Placement, Reduction, Sides, Sweep, Tiling, Totals};

const FLUXES: Kernel = Kernel("solve/operator/fluxes");
const FLOW: Kernel = Kernel("solve/operator/flow");

/// What leaves the cells that are not held: each face's flux times its area, added up. For a solution, the
/// [total](Flow::total) is the integral of f − s·u over those cells.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Flow {
    /// Outwards through each side. The two ends of a periodic axis cancel.
    pub sides: Sides<f64>,
    /// Into the held cells, through all their faces. That includes those on a side.
    pub held: f64,
}

impl Flow {
    /// Outwards through the low side of `axis`.
    pub fn low(&self, axis: Axis) -> f64 {
        self.sides.of(axis)[0]
    }

    /// Outwards through the high side of `axis`.
    pub fn high(&self, axis: Axis) -> f64 {
        self.sides.of(axis)[1]
    }

    /// Through all the sides, and into the held cells.
    pub fn total(&self) -> f64 {
        self.sides.0.as_flattened().iter().sum::<f64>() + self.held
    }
}

/// What a grid keeps for the fluxes along one axis.
struct FluxKernel {
    sweep: Sweep,
    /// The uniform `faces` for each of this process's subdomains.
    layouts: Vec<Buffer>,
    /// Bound as `high` where that is not written.
    unwritten: Shared,
}

impl FluxKernel {
    /// The kernel writes a field of `faces` if they are given, and otherwise two of the grid's cells.
    fn new(
        grid: &Grid,
        discretisation: &Discretisation,
        axis: Axis,
        faces: Option<&Grid>,
    ) -> Result<Self> {
        let shader = discretisation.shader(FLUXES).constant("AXIS", axis as usize);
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
            unwritten: grid.gpus().shared(16)?,
        })
    }
}

impl Diffusion {
    /// The flux k·∂u/∂x, or the same along another `axis`, on every face across that axis. Faces are in
    /// the order of cells, with one more along `axis`. Heat flows the opposite way. With a velocity it is
    /// k·∂u/∂x − v·u.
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

    /// Queues the [fluxes](Diffusion::fluxes) into a field on [`Grid::faces`], without leaving the device.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for an axis that the grid lacks or a field of another grid, or if the device
    /// fails.
    pub fn face_fluxes(&self, u: &Field, axis: Axis, fluxes: &mut Field) -> Result<()> {
        self.grid().faces(axis)?.check_owns(fluxes, "the field of fluxes")?;
        self.queue_fluxes(u, axis, fluxes, None)
    }

    /// Queues the [fluxes](Diffusion::fluxes) into two fields of cells: on each cell's low face, and on its high face.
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
        let (grid, discretisation, mut plan) =
            (self.grid(), self.discretisation(), lock(&self.flux_halo));
        let halo = self.halo_of(u, &mut plan)?;
        let make = |grid: &Grid| {
            FluxKernel::new(grid, discretisation, axis, high.is_none().then(|| low.grid()))
        };
        let variant =
            discretisation.variant() << 3 | usize::from(high.is_none()) << 2 | axis as usize;
        grid.with_kept((FLUXES.0, variant), make, |kernel| {
            let mut bindings = discretisation.bindings(&[("solution", u), ("low", low)]);
            bindings.push(("faces", Bind::Parts(&kernel.layouts)));
            bindings.push(("high", high.map_or((&kernel.unwritten).into(), Into::into)));
            grid.gpus().enqueue(&[halo, kernel.sweep.bind(&bindings)?].concat())
        })
    }

    /// The total flow through each side, and into the held cells. It blocks until that is formed on the device.
    ///
    /// ```
    /// use halocline::{Axis, Condition, Diffusion, Gpus, Grid, Sides, Solver, Stop};
    ///
    /// // A rod that makes 3 W, and is cooled at one end.
    /// let grid = Grid::new(&Gpus::best()?, [3])?;
    /// let cooled = Condition::Robin { transfer: 2.0, ambient: 20.0 };
    /// let rod = Diffusion::new(&grid).sides(Sides::all(Condition::Neumann(0.0)).high(Axis::X, cooled)).build()?;
    /// let mut u = grid.zeros()?;
    /// Solver::auto(&rod)?.solve(&grid.upload(&[1.0; 3])?, &mut u, Stop::error(1e-10))?;
    /// assert!((rod.flow(&u)?.high(Axis::X) - 3.0).abs() < 1e-7);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for a field of another grid, or if the device fails.
    pub fn flow(&self, u: &Field) -> Result<Flow> {
        let (grid, discretisation, mut plan) =
            (self.grid(), self.discretisation(), lock(&self.flux_halo));
        let halo = self.halo_of(u, &mut plan)?;
        let make = |grid: &Grid| {
            let totals = Totals::new(
                grid,
                discretisation.shader(FLOW),
                Tiling::for_many_sums(grid),
                Reduction::Sums,
            )?;
            Ok((totals, Stream::new(grid.gpus())?))
        };
        let sums: [f64; 7] =
            grid.with_kept((FLOW.0, discretisation.variant()), make, |(totals, stream)| {
                totals.after(&halo, &discretisation.bindings(&[("solution", u)]), stream)
            })?;
        let spacing = grid.checked_spacing()?;
        let area = |axis: usize| spacing[(axis + 1) % 3] * spacing[(axis + 2) % 3];
        let sides = [0, 1, 2].map(|axis| [0, 1].map(|end| sums[2 * axis + end] * area(axis)));
        Ok(Flow { sides: Sides(sides), held: sums[6] * spacing[0] * area(0) })
    }

    /// Threads take turns at `plan`, as they share its staging buffers.
    fn halo_of(&self, u: &Field, plan: &mut Option<ExchangePlan>) -> Result<Program> {
        self.grid().check_owns(u, "u")?;
        let plan = match plan {
            Some(kept) => kept,
            none => none.insert(self.halos(1)?),
        };
        Ok(plan.of([u])?.whole())
    }
}
