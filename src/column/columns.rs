//! A set of columns, and the chunks that it is cut into.

use std::ops::Range;

use crate::gpu::{Gpus, Precision};
use crate::tune::Tuner;
use crate::{Error, Result};

/// The most arrays that share a buffer.
const MOST_PLANES: usize = 8;
/// A bad pivot's column and level must fit in 32 bits together.
const MOST_CHUNK_CELLS: usize = (1 << 22) - 1;
/// Planes start at multiples of this many values.
const PLANE_ALIGNMENT: usize = 64;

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
        })
    }

    /// Works on these columns only, counted from 0. The others are never read or written.
    ///
    /// MPAS's `cellSolveStart` and `cellSolveEnd` make `cellSolveStart - 1..cellSolveEnd`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the range passes the columns.
    pub fn solve_range(self, range: Range<usize>) -> Result<Self> {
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
        self.gpus.local().iter().zip(self.shares()).try_for_each(|(gpu, share)| {
            let needed =
                (share.len() * (self.levels + 1) * self.precision.bytes()) as u128 * arrays as u128;
            gpu.adapter.check_memory(needed, || format!("a job of {arrays} arrays of {self}"))
        })
    }

    pub(super) fn cells_a_device(&self) -> usize {
        self.range.len().div_ceil(self.gpus.local().len())
    }

    /// Each device's columns.
    fn shares(&self) -> impl Iterator<Item = Range<usize>> {
        let (sites, Range { start, end }) = (self.gpus.sites(), self.range.clone());
        let weight_before = |site: usize| sites[..site].iter().map(|site| site.weight).sum::<f64>();
        let first_of = move |site: usize| match weight_before(site) / weight_before(sites.len()) {
            1.0.. => end,
            share => end.min(start + (share * (end - start) as f64) as usize),
        };
        (0..sites.len()).map(move |site| first_of(site)..first_of(site + 1))
    }

    /// Other columns of the same levels on the first device, for the tuner to try a kernel on.
    pub(super) fn resized(&self, cells: usize) -> Self {
        Self { gpus: self.gpus.first_alone(), cells, range: 0..cells, ..self.clone() }
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = Chunk> {
        let per_column = self.levels + 1;
        self.shares().enumerate().flat_map(move |(device, share)| {
            let value_bytes = self.precision.bytes();
            let values =
                self.gpus.local()[device].adapter.buffer_bytes(value_bytes) / value_bytes as u64;
            let plane = values as usize / MOST_PLANES / PLANE_ALIGNMENT * PLANE_ALIGNMENT;
            let most = (plane / per_column).clamp(1, MOST_CHUNK_CELLS);
            share.clone().step_by(most).map(move |first| {
                let cells = first..share.end.min(first + most);
                let plane = (cells.len() * per_column).next_multiple_of(PLANE_ALIGNMENT);
                Chunk { device, plane, cells }
            })
        })
    }

    /// Refuses something that was made for other columns.
    pub(super) fn check_same(&self, other: &Self, role: &str) -> Result<()> {
        let key = |c: &Self| (c.shares().collect::<Vec<_>>(), c.levels, c.cells, c.precision);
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
