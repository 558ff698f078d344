//! Tridiagonal systems along one axis of a grid, solved where the fields lie.

use crate::gpu::{Buffer, Flags, Kernel};
use crate::grid::{Bind, Sweep, Tiling, Window};
use crate::{Axis, Error, Field, Grid, Result};

const KERNEL: Kernel = Kernel("column/in_fields");
/// Some software drivers end all of a thread's loops after 65,535 trips in all.
const MOST_LEVELS: usize = 16_384;
/// Few enough that even a small grid gives every multiprocessor a workgroup.
const THREADS: usize = 64;

/// Solves lowerₖ·xₖ₋₁ + diagonalₖ·xₖ + upperₖ·xₖ₊₁ = rhsₖ in every column along one axis of a grid, in place.
///
/// There is no pivoting, which is safe for diagonally dominant or positive definite systems.
///
/// ```
/// use halocline::column::ColumnSolver;
/// use halocline::{Axis, Gpus, Grid};
///
/// let grid = Grid::new(&Gpus::all()?, [2, 3])?.subdomains([0, 1])?;
/// let (ties, diagonal) = (grid.upload(&[-1.0; 6])?, grid.upload(&[2.0; 6])?);
/// let mut x = grid.upload(&[1.0, 0.0, 0.0, 0.0, 1.0, 4.0])?;
/// ColumnSolver::new(&grid, Axis::Y)?.solve([&ties, &diagonal, &ties], &mut x)?;
/// assert!(x.download()?.iter().zip([1.0, 1.0, 1.0, 2.0, 1.0, 3.0]).all(|(x, exact)| (x - exact).abs() < 1e-14));
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug)]
pub struct ColumnSolver {
    axis: usize,
    levels: usize,
    sweep: Sweep,
    factors: Field,
    /// Each of this process's subdomains' place among them.
    parts: Vec<Buffer>,
    faults: Flags,
}

impl ColumnSolver {
    /// For columns with two ends: the first `lower` and the last `upper` of each play no part. It takes one field of
    /// memory, or two along x.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the grid is cut along `axis`, or has more than 16,384 cells along it. Otherwise as for
    /// [`Grid::zeros`].
    pub fn new(grid: &Grid, axis: Axis) -> Result<Self> {
        Self::with_ends(grid, axis, false)
    }

    /// For columns that are rings: the first `lower` weighs the last level, and the last `upper` the first. On faces
    /// across `axis`, the last face becomes a copy of the first. It takes one more field of memory.
    ///
    /// # Errors
    /// As [`ColumnSolver::new`].
    pub fn cyclic(grid: &Grid, axis: Axis) -> Result<Self> {
        Self::with_ends(grid, axis, true)
    }

    fn with_ends(grid: &Grid, axis: Axis, is_cyclic: bool) -> Result<Self> {
        grid.check_uncut(axis)?;
        let (axis, mut layer) = (axis as usize, grid.partition().largest());
        let repeats_first = is_cyclic && grid.is_staggered(axis);
        let levels = std::mem::replace(&mut layer[axis], 1) - usize::from(repeats_first);
        if levels > MOST_LEVELS {
            return Err(Error::Invalid(format!(
                "a grid's columns can have 16,384 levels, not {levels}"
            )));
        }
        let factors = grid.planes(1 + usize::from(is_cyclic) + usize::from(axis == 0))?;
        // Along x, a thread takes whole sectors of memory. Copies of emulated arithmetic gain nothing.
        let batch = match (grid.is_emulated(), axis) {
            (true, _) => 1,
            (false, 0) => 32 / grid.number_type().bytes(),
            (false, _) => 4,
        };
        let shader =
            KERNEL.shader(grid.number_type()).constant("AXIS", axis).constant("LEVELS", levels);
        let shader = shader
            .constant("CYCLIC", is_cyclic)
            .constant("BATCH", batch)
            .constant("REPEATS_FIRST", repeats_first);
        let width = layer[0].min(THREADS).next_power_of_two();
        let tiling = Tiling { width: width as u32, height: (THREADS / width) as u32, rows: 1 };
        let parts = (0_u32..).zip(grid.local_parts());
        let parts = parts.map(|(part, (device, _))| grid.gpus().local()[device].buffer_of(&part));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        Ok(Self {
            sweep: Sweep::over(grid, shader, tiling, Window::FirstLayer(axis), None)?,
            faults: Flags::new(grid.gpus(), parts.len())?,
            axis,
            levels,
            factors,
            parts,
        })
    }

    /// Replaces the right-hand side in `values` by the solution, and blocks until the pivots are checked. `matrix` is
    /// the lower, the main and the upper diagonal.
    ///
    /// # Errors
    /// As [`ColumnSolver::queue_solve`] and [`ColumnSolver::check_pivots`].
    pub fn solve(&mut self, matrix: [&Field; 3], values: &mut Field) -> Result<()> {
        self.queue_solve(matrix, values)?;
        self.check_pivots()
    }

    /// Queues the solve and does not wait. Call [`ColumnSolver::check_pivots`] before trusting the solutions.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a field of another grid or `values` that share a buffer, or a failure of a device.
    pub fn queue_solve(&mut self, matrix: [&Field; 3], values: &mut Field) -> Result<()> {
        let (grid, [lower, diagonal, upper]) = (self.factors.grid(), matrix);
        let fields =
            [("lower", lower), ("diagonal", diagonal), ("upper", upper), ("values", &*values)];
        fields.iter().try_for_each(|(name, field)| grid.check_owns(field, &format!("`{name}`")))?;
        if matrix.iter().any(|band| band.store.shares_memory_with(&values.store)) {
            return Err(Error::Invalid("the matrix and the values share a buffer".to_owned()));
        }
        let mut bindings = vec![
            ("part", Bind::Parts(&self.parts)),
            ("factors", (&self.factors).into()),
            ("faults", (&self.faults.words).into()),
        ];
        bindings.extend(fields.map(|(name, field)| (name, field.into())));
        grid.gpus().enqueue(&self.sweep.bind(&bindings)?)
    }

    /// Blocks until the queued solves are done, and reports on their pivots once. All ranks call it.
    ///
    /// # Errors
    /// [`Error::BadPivot`] names the first column that has had a pivot that is not finite, or is zero but for rounding.
    /// Columns are counted through the other axes, the lower one fastest. The rest are solved all the same.
    pub fn check_pivots(&mut self) -> Result<()> {
        let (grid, faults) = (self.factors.grid(), self.faults.take()?);
        let [fast, slow] = [[1, 2], [0, 2], [0, 1]][self.axis];
        let levels = self.levels;
        let reports = grid.local_parts().enumerate().filter_map(|(index, (device, part))| {
            let place = !Some(faults[device][index]).filter(|&fault| fault != 0)? as usize;
            let (column, width) = (place / levels, part.layout.extent[fast]);
            let [across, down] =
                [part.offset[fast] + column % width, part.offset[slow] + column / width];
            Some((across + grid.extent()[fast] * down, place % levels))
        });
        let first = grid.gpus().all_gather(reports.min())?.into_iter().flatten().min();
        first.map_or(Ok(()), |(column, level)| Err(Error::BadPivot { column, level }))
    }
}
