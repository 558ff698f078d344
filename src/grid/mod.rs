//! Grids, their subdomains, and the kernels that sweep those.

mod axis;
mod boundary;
mod geometry;
mod kept;
mod layout;
mod memory;
mod partition;
mod placement;
mod related;
mod split;
mod sweep;
mod tiles;
mod totals;
mod volumes;
mod widths;

use std::sync::Arc;

pub use axis::Axis;
pub use boundary::{Boundary, Sides};
pub(crate) use kept::Kept;
use layout::Layout;
pub(crate) use partition::{Part, Partition};
pub(crate) use placement::Placement;
pub(crate) use split::{Layers, RUN, is_weighted};
pub(crate) use sweep::{Bind, Reduction, Sweep};
pub(crate) use tiles::{Corners, TileGrid, Tiling, Window};
pub(crate) use totals::Totals;
pub(crate) use volumes::Volumes;

use crate::gpu::{Gpus, Precision};
use crate::{Error, Result};
use split::Constraints;
use widths::Widths;

/// An operator's rows are found by trying every cell within its reach.
const MOST_REACH: usize = 4;

/// A box of cells in one, two or three dimensions, and the devices that hold it.
///
/// Arrays on the host have x fastest and no halo: cell (x, y, z) is at `x + nx * (y + ny * z)`.
///
/// The grid is cut into subdomains by itself, if it has several devices or is too large for one buffer.
///
/// ```
/// use halocline::{Gpus, Grid, Precision};
///
/// let grid = Grid::new(&Gpus::all()?, [3, 2])?.spacing([0.5, 0.5]).precision(Precision::Single);
/// let field = grid.upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// assert_eq!((field.sum()?, field.download()?[3]), (21.0, 4.0));
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Grid {
    gpus: Gpus,
    constraints: Constraints,
    partition: Arc<Partition>,
    spacing: Vec<f64>,
    /// The cells' widths, which replace the spacing along the axes that have them.
    widths: [Option<Arc<Widths>>; 3],
    precision: Precision,
    /// The axes along which its entries lie on the faces of another grid's cells.
    staggered: [bool; 3],
    kept: Kept,
}

/// One box of a grid's cells, and where it is held.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Subdomain {
    /// Its place in [`Grid::parts`].
    pub index: usize,
    /// The grid's index of its first cell, along x, y and z.
    pub offset: [usize; 3],
    /// Its cells along x, y and z.
    pub extent: [usize; 3],
    /// Its low and high coordinates along x, y and z, counted from the grid's first face.
    pub bounds: [[f64; 2]; 3],
    /// Its device, in the order of [`Gpus::adapters`].
    pub device: usize,
    /// The MPI rank that has that device.
    pub rank: usize,
}

impl Grid {
    /// A grid with `cells` along each axis, x first, spacing 1 and double precision.
    ///
    /// No device memory is allocated.
    ///
    /// # Errors
    /// [`Error::Invalid`] if an axis has no cells.
    pub fn new<const AXES: usize>(gpus: &Gpus, cells: [usize; AXES]) -> Result<Self> {
        const { assert!(AXES >= 1 && AXES <= 3, "a grid has one, two or three axes") };
        Self::with_extent(gpus, &cells)
    }

    /// As [`Grid::new`], where the number of axes is not known beforehand.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there are one to three axes, and each has cells.
    pub fn with_extent(gpus: &Gpus, cells: &[usize]) -> Result<Self> {
        let axes = cells.len();
        if !(1..=3).contains(&axes) {
            return Err(Error::Invalid(format!("a grid has one, two or three axes, not {axes}")));
        }
        if cells.contains(&0) {
            return Err(Error::Invalid(format!("a grid of {cells:?} has no cells")));
        }
        let extent = std::array::from_fn(|axis| cells.get(axis).copied().unwrap_or(1));
        let constraints = Constraints::new(extent.into(), axes);
        constraints.partition(gpus).map(|partition| Self::of(gpus, constraints, partition))
    }

    fn of(gpus: &Gpus, constraints: Constraints, partition: Partition) -> Self {
        Self {
            gpus: gpus.clone(),
            partition: Arc::new(partition),
            spacing: vec![1.0; constraints.axes],
            constraints,
            widths: Default::default(),
            precision: Precision::Double,
            staggered: [false; 3],
            kept: Kept::default(),
        }
    }

    fn repartitioned(
        &self,
        constraints: Constraints,
        partition: impl Into<Arc<Partition>>,
    ) -> Self {
        Self { constraints, partition: partition.into(), kept: Kept::default(), ..self.clone() }
    }

    /// Sets the cells' size along each axis, x first. Operators check it when they are built. An axis with
    /// [widths](Grid::widths) keeps those.
    #[must_use]
    pub fn spacing(mut self, spacing: impl AsRef<[f64]>) -> Self {
        self.spacing = spacing.as_ref().to_vec();
        self
    }

    /// Sets the precision of the fields that are made from here on.
    #[must_use]
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// Cuts the grid into this many subdomains along each axis, x first. The last ones get the cells
    /// that are left over. A count of 0 is chosen for you, so `[1, 0, 0]` gives pencils along x.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there is a count for each axis, each subdomain gets a cell, and there
    /// are at most 4,096.
    pub fn subdomains(self, counts: impl AsRef<[usize]>) -> Result<Self> {
        let counts = self.for_each_axis(counts.as_ref(), 1, "the subdomains")?;
        self.constrained(Constraints {
            counts,
            starts: Default::default(),
            ..self.constraints.clone()
        })
    }

    /// Cuts `axis` just before these cells, as a code with a decomposition of its own needs. With none it stays whole.
    /// The other axes keep their cuts or their [count](Grid::subdomains).
    ///
    /// Subdomains are numbered x fastest. If there is one for each rank, and each has one device, rank r gets subdomain r.
    ///
    /// ```
    /// use halocline::{Axis, Gpus, Grid};
    ///
    /// let grid = Grid::new(&Gpus::best()?, [10, 4])?.cut_at(Axis::X, [1, 7])?.cut_at(Axis::Y, [])?;
    /// assert_eq!(grid.parts().iter().map(|part| part.extent[0]).collect::<Vec<_>>(), [1, 6, 3]);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the grid has that axis, and the cuts rise within it. Otherwise as [`Grid::subdomains`].
    pub fn cut_at(self, axis: Axis, cuts: impl AsRef<[usize]>) -> Result<Self> {
        self.check_axis(axis)?;
        let (mut constraints, starts) = (self.constraints.clone(), [&[0], cuts.as_ref()].concat());
        constraints.counts[axis as usize] = starts.len();
        constraints.starts[axis as usize] = Some(starts.into());
        self.constrained(constraints)
    }

    /// Lets cuts fall only on multiples of these, x first.
    /// [`Preconditioner::Block`](crate::Preconditioner::Block) needs `[1, 4]` once the subdomains along
    /// y are stated.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there is a positive number for each axis and the stated subdomains
    /// remain possible.
    pub fn cuts_on(self, multiples: impl AsRef<[usize]>) -> Result<Self> {
        let cuts_on = self.for_each_axis(multiples.as_ref(), 1, "the cuts")?;
        if cuts_on.contains(&0) {
            return Err(Error::Invalid("cuts cannot fall on multiples of 0".to_owned()));
        }
        self.constrained(Constraints { cuts_on, ..self.constraints.clone() })
    }

    /// Sets how many steps Chebyshev and PPCG make between exchanges, at most. Fields get that many
    /// layers of ghost cells, or as many as the thinnest subdomain has cells. It changes no answer.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a depth of 0.
    pub fn halo_depth(self, depth: usize) -> Result<Self> {
        if depth == 0 {
            return Err(Error::Invalid("the halo depth must be at least 1".to_owned()));
        }
        self.constrained(Constraints { halo_depth: Some(depth), ..self.constraints.clone() })
    }

    /// Lets a [`CustomOperator`](crate::CustomOperator) or a [`CellKernel`](crate::CellKernel) read this many
    /// cells away along each axis. The default is 1.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless it is 1 to 4 and the stated subdomains remain possible.
    pub fn reach(self, reach: usize) -> Result<Self> {
        if !(1..=MOST_REACH).contains(&reach) {
            let message = format!("the reach must be 1 to {MOST_REACH} cells, not {reach}");
            return Err(Error::Invalid(message));
        }
        self.constrained(Constraints { reach, ..self.constraints.clone() })
    }

    pub(crate) fn operator_reach(&self) -> usize {
        self.constraints.reach
    }

    /// A grid with exactly these `cuts`, whose parts are numbered by `steps`. Parts may be empty, and without a
    /// halo have no padding.
    pub(crate) fn of_pencils(
        gpus: &Gpus,
        axes: usize,
        cuts: [Vec<usize>; 3],
        steps: [usize; 3],
        halo: [usize; 3],
    ) -> Self {
        let extent = cuts.each_ref().map(|cuts| cuts[cuts.len() - 1]);
        let layout = |extent| match halo {
            [0, 0, 0] => Layout::dense(extent),
            _ => Layout::new(extent, halo.into()),
        };
        let partition = Partition::numbered(gpus, cuts, steps, halo.into(), layout);
        Self::of(gpus, Constraints::new(extent.into(), axes), partition)
    }

    fn constrained(&self, constraints: Constraints) -> Result<Self> {
        constraints
            .partition(&self.gpus)
            .map(|partition| self.repartitioned(constraints, partition))
    }

    /// `values` for x, y and z, with `absent` for the axes that the grid lacks.
    pub(crate) fn for_each_axis(
        &self,
        values: &[usize],
        absent: usize,
        role: &str,
    ) -> Result<[usize; 3]> {
        if values.len() != self.axes() {
            return Err(Error::Invalid(format!(
                "a grid of {self} needs one number for each axis for {role}, not {values:?}"
            )));
        }
        Ok(std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(absent)))
    }

    /// The same subdomains, for arrays with another halo.
    pub(crate) fn with_halo(&self, halo: [usize; 3]) -> Self {
        let partition = Partition::with_halo(&self.gpus, self.partition.cuts.clone(), halo.into());
        self.repartitioned(self.constraints.clone(), partition)
    }

    /// The same cells, cut anew for buffers of `cell_bytes` a cell with this halo.
    pub(crate) fn cut_for(&self, cell_bytes: usize, halo: [usize; 3]) -> Result<Self> {
        self.constrained(Constraints {
            cell_bytes,
            exact_halo: Some(halo),
            ..self.constraints.clone()
        })
    }

    /// The first subdomain as a grid of its own, with the same layout. Only rank 0 has it.
    pub(crate) fn first_part_alone(&self) -> Self {
        let (gpus, extent) = (self.gpus.first_alone(), self.partition.parts[0].layout.extent);
        let cuts = extent.to_array().map(|cells| vec![0, cells]);
        let partition = Partition::with_halo(&gpus, cuts, self.partition.halo);
        Self { gpus, ..self.repartitioned(Constraints::new(extent, self.axes()), partition) }
    }

    pub(crate) fn is_laid_out_as(&self, other: &Self) -> bool {
        let (own, theirs) = (self.partition(), other.partition());
        self.gpus.are(&other.gpus)
            && (&own.cuts, own.halo, own.steps) == (&theirs.cuts, theirs.halo, theirs.steps)
    }

    /// The cells along x, y and z. An axis that the grid lacks has one.
    pub fn extent(&self) -> [usize; 3] {
        self.constraints.extent.into()
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.extent().into_iter().fold(1, usize::saturating_mul)
    }

    /// The subdomains along x, y and z.
    pub fn split(&self) -> [usize; 3] {
        self.partition.counts()
    }

    pub(crate) fn check_axis(&self, axis: Axis) -> Result<()> {
        if (axis as usize) < self.axes() {
            return Ok(());
        }
        Err(Error::Invalid(format!("a grid of {self} has no axis {axis}")))
    }

    pub(crate) fn check_len(&self, given: usize) -> Result<()> {
        match self.cells() {
            cells if cells == given => Ok(()),
            cells => {
                Err(Error::Invalid(format!("a grid of {self} needs {cells} values, not {given}")))
            }
        }
    }

    /// Where `cell` is in the host's arrays.
    pub(crate) fn index_of(&self, [x, y, z]: [usize; 3]) -> usize {
        let [nx, ny, _] = self.extent();
        x + nx * (y + ny * z)
    }

    /// The cell at `index` of the host's arrays.
    pub(crate) fn cell_at(&self, index: usize) -> [usize; 3] {
        let [nx, ny, _] = self.extent();
        [index % nx, index / nx % ny, index / nx / ny]
    }

    /// A cell as messages show it, such as `(3, 7)`.
    pub(crate) fn name_of(&self, cell: [usize; 3]) -> String {
        let indices: Vec<_> = cell[..self.axes()].iter().map(usize::to_string).collect();
        format!("({})", indices.join(", "))
    }

    /// How many axes it has.
    pub fn axes(&self) -> usize {
        self.constraints.axes
    }

    pub(crate) fn is_staggered(&self, axis: usize) -> bool {
        self.staggered[axis]
    }

    pub(crate) fn kept(&self) -> &Kept {
        &self.kept
    }

    /// As [`Kept::with`]. `make` gets a grid that keeps nothing, so that what holds it does not hold itself.
    pub(crate) fn with_kept<T: std::any::Any + Send, R>(
        &self,
        name: kept::Name,
        make: impl FnOnce(&Grid) -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let make = || make(&Self { kept: Kept::default(), ..self.clone() });
        self.kept.with(name, self.precision, make, work)
    }

    /// The devices that hold it.
    pub(crate) fn gpus(&self) -> &Gpus {
        &self.gpus
    }

    pub(crate) fn partition(&self) -> &Partition {
        &self.partition
    }

    /// This process's subdomains, each with its device's index among this process's.
    pub(crate) fn local_parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        let first_site = self.gpus.local_sites().start;
        let parts = self.partition.parts[self.partition.local.clone()].iter();
        parts.map(move |part| (part.site - first_site, part))
    }

    /// Whether any device emulates its precision.
    pub(crate) fn is_emulated(&self) -> bool {
        self.gpus.arithmetic(self.precision) == Precision::Emulated
    }

    pub(crate) fn number_type(&self) -> Precision {
        self.precision
    }
}

/// Shows the extent, such as `640 x 480 cells`.
impl std::fmt::Display for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cells: Vec<_> = self.extent()[..self.axes()].iter().map(usize::to_string).collect();
        write!(
            f,
            "{} {}",
            cells.join(" x "),
            if self.staggered.contains(&true) { "faces" } else { "cells" }
        )
    }
}
