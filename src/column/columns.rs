//! A set of columns, and the chunks that it is cut into.

use std::ops::Range;
use std::sync::Arc;

use crate::gpu::{Buffer, Gpus, Precision, Real};
use crate::transpose::PencilArray;
use crate::tune::Tuner;
use crate::{Element, Error, Result};

/// The most arrays that share a buffer.
const MOST_PLANES: usize = 8;
/// A bad pivot's column and level must fit in 32 bits together.
const MOST_CHUNK_CELLS: usize = (1 << 22) - 1;
/// Planes start at multiples of this many values.
const PLANE_ALIGNMENT: usize = 64;

/// A device, and a stretch of columns that it has.
type Share = (usize, Range<usize>);

/// Which index is fastest in memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    /// Level k of column i is at `i * levels + k`, as in MPAS.
    #[default]
    LevelFastest,
    /// Level k of column i is at `k * cells + i`.
    ColumnFastest,
}

/// A number of columns with the same levels, and the devices that work on them.
///
/// The columns are dealt over the devices by their weights. Each MPI rank has columns of its own.
#[derive(Debug, Clone)]
pub struct Columns {
    pub(super) gpus: Gpus,
    pub(super) levels: usize,
    pub(super) cells: usize,
    pub(super) range: Range<usize>,
    pub(super) precision: Precision,
    pub(super) tuner: Tuner,
    pub(super) expected_calls: u64,
    /// The device and the columns of each pencil, if they are those of a [`PencilArray`].
    pencils: Option<Arc<[Share]>>,
}

/// Columns that share their buffers. A buffer may be no larger than a binding, so there can be many.
#[derive(Debug, Clone)]
pub(super) struct Chunk {
    pub device: usize,
    pub cells: Range<usize>,
    /// The values between the starts of two arrays in one buffer.
    pub plane: usize,
}

impl Columns {
    /// The levels that a column may have.
    pub const LEVELS: std::ops::RangeInclusive<usize> = 2..=1024;

    /// `cells` columns of `levels` layers, in double precision. It allocates nothing.
    ///
    /// `cells` counts every column of the host's arrays, halo and dummy columns too.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `levels` is within [`Columns::LEVELS`].
    pub fn new(gpus: &Gpus, levels: usize, cells: usize) -> Result<Self> {
        if !Self::LEVELS.contains(&levels) {
            return Err(Error::Invalid(format!("a column has 2 to 1,024 levels, not {levels}")));
        }
        if cells.checked_mul(8 * (levels + 1)).is_none() {
            return Err(Error::Invalid(format!("no array can hold {cells} columns")));
        }
        Ok(Self {
            gpus: gpus.without_ranks(),
            levels,
            cells,
            range: 0..cells,
            precision: Precision::Double,
            tuner: Tuner::default_for(gpus),
            expected_calls: 10_000,
            pencils: None,
        })
    }

    /// The lines of this process's pencils, each a column, in the precision of `T`.
    /// [`Tridiagonal::view`](super::Tridiagonal::view) then works on such arrays where they lie.
    ///
    /// Columns are counted pencil by pencil, and within one as they lie in its buffer.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the pencils have a halo, or a length outside [`Columns::LEVELS`].
    pub fn of_pencils<T: Real + Element>(array: &PencilArray<T>) -> Result<Self> {
        let grid = &array.store().grid;
        if array.stored().halo_depth() != [0; 3] {
            return Err(Error::Invalid(
                "columns have no gaps, so their pencils can have no halo".to_owned(),
            ));
        }
        let mut cells = 0;
        let pencils = grid.local_parts().map(|(device, part)| {
            cells += part.layout.rows();
            (device, cells - part.layout.rows()..cells)
        });
        let pencils = Some(pencils.collect());
        let precision = if size_of::<T>() == 4 { Precision::Single } else { Precision::Double };
        Ok(Self { pencils, precision, ..Self::new(grid.gpus(), grid.extent()[0], cells)? })
    }

    /// Works on these columns only, counted from 0. The others are never read or written.
    ///
    /// MPAS's `cellSolveStart` and `cellSolveEnd` make `cellSolveStart - 1..cellSolveEnd`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the range passes the columns, or they are those of pencils.
    pub fn solve_range(self, range: Range<usize>) -> Result<Self> {
        if self.pencils.is_some() {
            return Err(Error::Invalid("the columns of pencils are all solved".to_owned()));
        }
        if range.start > range.end || range.end > self.cells {
            let cells = self.cells;
            return Err(Error::Invalid(format!(
                "the solve range {range:?} is not within 0..{cells}"
            )));
        }
        Ok(Self { range, ..self })
    }

    /// Sets the precision on the device. The host's arrays may be `f32` or `f64` either way.
    #[must_use]
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Sets the tuner, as [`SolverOptions::tuner`](crate::SolverOptions::tuner) does.
    #[must_use]
    pub fn tuner(self, tuner: Tuner) -> Self {
        Self { tuner, ..self }
    }

    /// Says how often each kernel will run (10,000 by default), which decides whether quick tuning pays.
    #[must_use]
    pub fn expected_calls(self, expected_calls: u64) -> Self {
        Self { expected_calls, ..self }
    }

    /// Refuses, before anything is allocated, a job of so many arrays that the device cannot hold.
    ///
    /// # Errors
    /// [`Error::TooLarge`], where the device's memory is known.
    pub fn check_room(&self, arrays: usize) -> Result<()> {
        let shares = self.shares();
        self.gpus.local().iter().enumerate().try_for_each(|(device, gpu)| {
            let own = shares.iter().filter(|(owner, _)| *owner == device);
            let cells: usize = own.map(|(_, share)| share.len()).sum();
            let needed =
                (cells * (self.levels + 1) * self.precision.bytes()) as u128 * arrays as u128;
            gpu.adapter.check_memory(needed, || format!("a job of {arrays} arrays of {self}"))
        })
    }

    pub(super) fn cells_a_device(&self) -> usize {
        self.range.len().div_ceil(self.gpus.local().len())
    }

    fn shares(&self) -> Vec<Share> {
        if let Some(pencils) = &self.pencils {
            return pencils.to_vec();
        }
        let (sites, Range { start, end }) = (self.gpus.sites(), self.range.clone());
        let weight_before = |site: usize| sites[..site].iter().map(|site| site.weight).sum::<f64>();
        let first_of = move |site: usize| match weight_before(site) / weight_before(sites.len()) {
            1.0.. => end,
            share => end.min(start + (share * (end - start) as f64) as usize),
        };
        (0..sites.len()).map(|site| (site, first_of(site)..first_of(site + 1))).collect()
    }

    /// Other columns of the same levels on the first of `gpus`, for the tuner to try a kernel on.
    pub(super) fn resized(&self, gpus: &Gpus, cells: usize) -> Self {
        Self { gpus: gpus.first_alone(), cells, range: 0..cells, pencils: None, ..self.clone() }
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = Chunk> {
        let per_column = self.levels + 1;
        self.shares().into_iter().flat_map(move |(device, share)| {
            let value_bytes = self.precision.bytes();
            let values = self.gpus.local()[device].adapter.binding_bytes / value_bytes as u64;
            let plane = values as usize / MOST_PLANES / PLANE_ALIGNMENT * PLANE_ALIGNMENT;
            let most = (plane / per_column).clamp(1, MOST_CHUNK_CELLS);
            // A window on a pencil must start on a binding's alignment.
            let most = if most > PLANE_ALIGNMENT { most - most % PLANE_ALIGNMENT } else { most };
            share.clone().step_by(most).map(move |first| {
                let cells = first..share.end.min(first + most);
                let plane = (cells.len() * per_column).next_multiple_of(PLANE_ALIGNMENT);
                Chunk { device, plane, cells }
            })
        })
    }

    /// Each chunk's window on an array that has these columns.
    pub(super) fn windows<T: Real + Element>(&self, array: &PencilArray<T>) -> Result<Vec<Buffer>> {
        let (theirs, bytes) = (Self::of_pencils(array)?, (self.levels * size_of::<T>()) as u64);
        // Emulated doubles are stored as others are.
        let is_alike = theirs.precision.bytes() == self.precision.bytes();
        let theirs = if is_alike { theirs.precision(self.precision) } else { theirs };
        self.check_same(&theirs, "the array")?;
        let shares = self.shares();
        let window = |chunk: Chunk| {
            let pencil = shares.partition_point(|(_, share)| share.end <= chunk.cells.start);
            let offset = |column: usize| (column - shares[pencil].1.start) as u64 * bytes;
            array.store().buffers[pencil].window(offset(chunk.cells.start)..offset(chunk.cells.end))
        };
        Ok(self.chunks().map(window).collect())
    }

    /// Refuses something that was made for other columns.
    pub(super) fn check_same(&self, other: &Self, role: &str) -> Result<()> {
        let key = |c: &Self| (c.shares(), c.levels, c.cells, c.precision);
        if self.gpus.are(&other.gpus) && key(self) == key(other) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{role} is for other columns or another device: {other}, not {self}"
        )))
    }
}

/// Shows the size, such as `56 levels x 163842 columns in single precision`.
impl std::fmt::Display for Columns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { levels, cells, range, precision, .. } = self;
        write!(f, "{levels} levels x {cells} columns")?;
        if range.len() < *cells {
            write!(f, " ({range:?} solved)")?;
        }
        write!(f, " in {precision} precision")
    }
}
