//! The box of a grid's cells that an array on the host covers.

use crate::grid::{Grid, Placement};
use crate::{Error, Result};

/// The box of a grid's cells that an array on the host covers, x fastest. It can reach beyond the grid, as ghost
/// layers do.
///
/// ```
/// use halocline::{Gpus, Grid, Region};
///
/// let grid = Grid::new(&Gpus::best()?, [3])?;
/// let with_ghosts = Region { first: [-1, 0, 0], extent: [5, 1, 1] };
/// let mut field = grid.zeros()?;
/// field.write_own(&[f64::NAN, 1.0, 2.0, 3.0, f64::NAN], with_ghosts)?;
/// field.scale(2.0)?;
///
/// let mut array = [9.0; 5];
/// field.read_own(&mut array, with_ghosts)?;
/// assert_eq!(array, [9.0, 2.0, 4.0, 6.0, 9.0]);
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    /// The grid's index of the array's first element, along x, y and z.
    pub first: [isize; 3],
    /// The array's elements along x, y and z.
    pub extent: [usize; 3],
}

impl Region {
    pub(crate) fn whole(grid: &Grid) -> Self {
        Self { first: [0; 3], extent: grid.extent() }
    }

    /// The array's element for `cell`, which it must cover. Its axes go from fastest to slowest as in `order`.
    pub(super) fn index_of(self, cell: [usize; 3], order: [usize; 3]) -> usize {
        let within = [0, 1, 2].map(|axis| (cell[axis] as isize).abs_diff(self.first[axis]));
        Placement::dense(0, self.extent, order).index(within)
    }

    /// Refuses an array of `len` elements that does not fill the region, or a region that lacks some of this
    /// process's cells.
    pub(super) fn check(self, grid: &Grid, len: usize) -> Result<()> {
        let (Self { first, extent }, own) = (self, grid.own_region());
        if extent.into_iter().try_fold(1, usize::checked_mul) != Some(len) {
            return Err(Error::Invalid(format!("{len} values do not fill a region of {extent:?}")));
        }
        let end = |it: Self, axis: usize| it.first[axis] as i128 + it.extent[axis] as i128;
        let covers = |axis| first[axis] <= own.first[axis] && end(own, axis) <= end(self, axis);
        if own.extent.contains(&0) || (0..3).all(covers) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the region of {extent:?} from {first:?} lacks some of this process's cells, which are {:?} from {:?}",
            own.extent, own.first
        )))
    }
}

impl Grid {
    /// The least box that has all of this process's cells. Without MPI it is the whole grid.
    pub fn own_region(&self) -> Region {
        let filled = self.local_parts().map(|(_, part)| (part.offset, part.layout.extent));
        let corners = filled.filter(|(_, extent)| extent.min_element() > 0);
        let (first, end) = corners
            .map(|(offset, extent)| (offset, offset + extent))
            .reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
            .unwrap_or_default();
        Region { first: first.to_array().map(|at| at as isize), extent: (end - first).into() }
    }
}
