//! Grids that are cut where another is: those of its faces, and that of its surface.

use std::sync::Arc;

use super::{Axis, Constraints, Grid, Partition};
use crate::{Error, Result};

impl Grid {
    /// The grid of the faces across `axis`, for staggered values. It has one more entry along that axis, and
    /// face i is the low face of cell i. Set the grid's spacing, widths, precision and subdomains first.
    ///
    /// ```
    /// use halocline::{Axis, Gpus, Grid};
    ///
    /// let grid = Grid::new(&Gpus::best()?, [4, 3])?;
    /// let x_velocity = grid.faces(Axis::X)?.zeros()?;
    /// assert_eq!(x_velocity.grid().extent(), [5, 3, 1]);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if the grid lacks that axis, or is of the faces across it already.
    pub fn faces(&self, axis: Axis) -> Result<Self> {
        self.check_axis(axis)?;
        if self.is_staggered(axis as usize) {
            return Err(Error::Invalid(format!("the grid is of faces across {axis} already")));
        }
        Ok(self.one_longer(axis))
    }

    /// As [`Grid::faces`], even of a grid of faces.
    pub(crate) fn one_longer(&self, axis: Axis) -> Self {
        let (mut constraints, mut staggered, along) =
            (self.constraints.clone(), self.staggered, axis as usize);
        staggered[along] = true;
        constraints.extent[along] = constraints.extent[along].saturating_add(1);
        let partition = self.partition.faces[along].get_or_init(|| {
            let mut cuts = self.partition.cuts.clone();
            *cuts[along].last_mut().expect("an axis has an end") = constraints.extent[along];
            Arc::new(Partition::with_halo(&self.gpus, cuts, self.partition.halo))
        });
        Self { staggered, ..self.repartitioned(constraints, partition.clone()) }
    }

    /// The grid without its last axis, with one entry for each column along that axis: a sea's surface, say.
    /// A [`CellKernel`](crate::CellKernel) can read fields of both.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the grid has one axis, or is cut along its last.
    pub fn surface(&self) -> Result<Self> {
        let (mut constraints, mut staggered, last) =
            (self.constraints.clone(), self.staggered, self.axes() - 1);
        if last == 0 {
            return Err(Error::Invalid("a grid of one axis has no surface".to_owned()));
        }
        self.check_uncut(Axis::ALL[last])?;
        (constraints.axes, constraints.extent[last], constraints.counts[last]) = (last, 1, 1);
        staggered[last] = false;
        let partition = self.partition.surface.get_or_init(|| {
            let mut cuts = self.partition.cuts.clone();
            cuts[last] = vec![0, 1];
            Arc::new(
                Constraints { exact_halo: None, ..constraints.clone() }
                    .partition_at(&self.gpus, cuts),
            )
        });
        let spacing = self.spacing.iter().copied().take(last).collect();
        let mut widths = self.widths.clone();
        widths[last] = None;
        Ok(Self {
            staggered,
            spacing,
            widths,
            ..self.repartitioned(constraints, partition.clone())
        })
    }

    pub(crate) fn check_uncut(&self, axis: Axis) -> Result<()> {
        self.check_axis(axis)?;
        let parts = self.split()[axis as usize];
        if parts == 1 {
            return Ok(());
        }
        let counts: Vec<_> = (0..self.axes()).map(|at| usize::from(at == axis as usize)).collect();
        Err(Error::Invalid(format!(
            "the grid is cut into {parts} subdomains along {axis}; keep its columns whole with \
             `subdomains({counts:?})`"
        )))
    }

    /// `what` takes the grid's entries for cells, with the sides half a cell beyond the last ones.
    pub(crate) fn check_unstaggered(&self, axis: Axis, what: &str) -> Result<()> {
        if !self.is_staggered(axis as usize) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{what} across {axis} would lie half a cell beyond the grid's last face; use a `CellKernel`, or `copy` the \
             faces that you need to a grid of their own"
        )))
    }

    /// Whether both have the same cells and spacing in the same subdomains, along the axes that both have.
    pub(crate) fn is_related_to(&self, other: &Self) -> bool {
        let cuts = |grid: &Self, axis: usize| {
            let mut cuts = grid.partition.cuts[axis].clone();
            *cuts.last_mut().expect("an axis has an end") -= usize::from(grid.staggered[axis]);
            cuts
        };
        let is_alike = |at| cuts(self, at) == cuts(other, at) && self.has_widths_of(other, at);
        let are_alike = (0..self.axes().min(other.axes())).all(is_alike);
        are_alike && self.split() == other.split() && self.gpus.are(&other.gpus)
    }
}
