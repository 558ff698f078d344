//! The widths and coordinates of a grid's cells and subdomains.

use std::sync::Arc;

use glam::USizeVec3;

use super::widths::Widths;
use super::{Axis, Grid, Kept, Part, Subdomain};
use crate::{Error, Result};

impl Grid {
    /// Gives each cell along `axis` a width of its own, in place of the [spacing](Grid::spacing). Set the widths
    /// before you make fields or [grids of faces](Grid::faces): earlier ones belong to another grid.
    ///
    /// ```
    /// use halocline::{Axis, Gpus, Grid};
    ///
    /// let grid = Grid::new(&Gpus::best()?, [2, 3])?.widths(Axis::Y, [1.0, 2.0, 5.0])?;
    /// assert_eq!(grid.centres(Axis::Y), [0.5, 2.0, 5.5]);
    /// assert_eq!(grid.upload(&[8.0, 8.0, 0.0, 0.0, 0.0, 0.0])?.integral()?.round(), 16.0);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the grid has cells along that axis, and there is a positive width for each.
    pub fn widths(mut self, axis: Axis, widths: impl AsRef<[f64]>) -> Result<Self> {
        self.check_axis(axis)?;
        let (given, cells) = (widths.as_ref(), self.extent()[axis as usize]);
        let fault = if self.is_staggered(axis as usize) {
            "belong to the grid of cells; set them before you call `faces`".to_owned()
        } else if given.len() != cells {
            format!("must be {cells} numbers on a grid of {self}, not {}", given.len())
        } else if let Some(cell) = given.iter().position(|h| !(h.is_finite() && *h > 0.0)) {
            format!("must be finite and positive, but that of cell {cell} is {}", given[cell])
        } else if given.iter().sum::<f64>().is_infinite() {
            "add up to more than a double holds".to_owned()
        } else {
            self.widths[axis as usize] = Some(Arc::new(Widths::new(given)));
            return Ok(Self { kept: Kept::default(), ..self });
        };
        Err(Error::Invalid(format!("the widths along {axis} {fault}")))
    }

    /// The coordinates of the cells' centres along `axis`. On a grid of faces across it they are the faces' own.
    pub fn centres(&self, axis: Axis) -> Vec<f64> {
        let (along, is_staggered) = (axis as usize, self.is_staggered(axis as usize));
        (0..self.extent()[along]).map(|at| self.entry(along, at, is_staggered)[1]).collect()
    }

    /// The coordinates of the faces between and beyond those cells, of which there is one more.
    pub fn edges(&self, axis: Axis) -> Vec<f64> {
        (0..=self.extent()[axis as usize]).map(|face| self.edge(axis as usize, face)).collect()
    }

    /// Every rank's subdomains, x fastest.
    pub fn parts(&self) -> Vec<Subdomain> {
        (0..self.partition.parts.len()).map(|index| self.subdomain(index)).collect()
    }

    /// The low and high coordinates of the whole grid, as in [`Subdomain::bounds`].
    pub fn bounds(&self) -> [[f64; 2]; 3] {
        self.bounds_of(USizeVec3::ZERO, self.constraints.extent)
    }

    pub(crate) fn subdomain(&self, index: usize) -> Subdomain {
        let Part { site, offset, layout, .. } = self.partition.parts[index];
        Subdomain {
            index,
            offset: offset.into(),
            extent: layout.extent.into(),
            bounds: self.bounds_of(offset, layout.extent),
            device: site,
            rank: self.gpus.sites()[site].rank,
        }
    }

    fn bounds_of(&self, offset: USizeVec3, cells: USizeVec3) -> [[f64; 2]; 3] {
        [0, 1, 2].map(|axis| [0, cells[axis]].map(|face| self.edge(axis, offset[axis] + face)))
    }

    /// Whether fields of the one are fields of the other.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.partition, &other.partition)
            && self.precision == other.precision
            && self.has_given_widths_of(other)
    }

    /// The spacing along x, y and z, which is the mean of widths that vary.
    pub(crate) fn checked_spacing(&self) -> Result<[f64; 3]> {
        let (spacing, axes) = (&self.spacing, self.axes());
        if spacing.len() != axes || !spacing.iter().all(|h| h.is_finite() && *h > 0.0) {
            return Err(Error::Invalid(format!(
                "the spacing must be {axes} positive numbers, one for each axis, not {spacing:?}"
            )));
        }
        Ok([0, 1, 2].map(|axis| self.mean_width(axis)))
    }

    /// Where the grid starts along `axis`, in cells. A face's control volume is centred on the face.
    pub(crate) fn first_face(&self, axis: usize) -> f64 {
        if self.staggered[axis] { -0.5 } else { 0.0 }
    }

    fn edge(&self, axis: usize, face: usize) -> f64 {
        match self.uneven(axis) {
            None => (face as f64 + self.first_face(axis)) * self.mean_width(axis),
            Some(widths) if !self.is_staggered(axis) => widths.edges[face],
            Some(widths) if face == 0 => -0.5 * widths.each[0],
            Some(_) => self.entry(axis, face - 1, false)[1],
        }
    }

    /// The width and the centre of a cell, or of the volume round a face. Beyond the high side lies a mirror image.
    pub(crate) fn entry(&self, axis: usize, index: usize, is_face: bool) -> [f64; 2] {
        let Some(Widths { each, edges, .. }) = self.uneven(axis) else {
            let width = self.mean_width(axis);
            return [width, (index as f64 + if is_face { 0.0 } else { 0.5 }) * width];
        };
        let width = |cell: usize| each[cell.min(each.len() - 1)];
        let edge = edges[index.min(each.len())];
        match is_face {
            true => [width(index).midpoint(width(index.saturating_sub(1))), edge],
            false => [width(index), edge + 0.5 * width(index)],
        }
    }

    fn uneven(&self, axis: usize) -> Option<&Widths> {
        self.widths[axis].as_deref().filter(|widths| !widths.is_even)
    }

    fn mean_width(&self, axis: usize) -> f64 {
        let spacing = self.spacing.get(axis).copied().unwrap_or(1.0);
        self.widths[axis].as_deref().map_or(spacing, Widths::mean)
    }

    pub(crate) fn has_widths_of(&self, other: &Self, axis: usize) -> bool {
        self.uneven(axis) == other.uneven(axis) && self.mean_width(axis) == other.mean_width(axis)
    }

    /// As [`Grid::has_widths_of`], along each axis that either grid has widths for. Grids that differ in their
    /// spacing alone share fields.
    fn has_given_widths_of(&self, other: &Self) -> bool {
        let address = |grid: &Self, axis: usize| grid.widths[axis].as_ref().map(Arc::as_ptr);
        (0..3).all(|at| address(self, at) == address(other, at) || self.has_widths_of(other, at))
    }

    pub(crate) fn is_uneven_along(&self, axis: usize) -> bool {
        self.uneven(axis).is_some()
    }

    pub(crate) fn is_uneven(&self) -> bool {
        (0..3).any(|axis| self.is_uneven_along(axis))
    }

    /// The greatest ratio between the widths of two neighbours.
    pub(crate) fn steepest_grading(&self) -> f64 {
        let pairs = (0..3).filter_map(|axis| self.uneven(axis)).flat_map(|it| it.each.windows(2));
        pairs.fold(1.0, |most, pair| (pair[0] / pair[1]).max(pair[1] / pair[0]).max(most))
    }

    /// Each width along `axis`, over the mean.
    pub(crate) fn relative_widths(&self, axis: usize) -> Vec<f64> {
        let (mean, is_face) = (self.mean_width(axis), self.is_staggered(axis));
        (0..self.extent()[axis]).map(|at| self.entry(axis, at, is_face)[0] / mean).collect()
    }

    /// As [`Grid::relative_widths`], but a face on a side keeps only the half of its width that is inside.
    pub(crate) fn relative_widths_inside(&self, axis: usize) -> Vec<f64> {
        let mut widths = self.relative_widths(axis);
        if let (true, [first, .., last]) = (self.is_staggered(axis), &mut widths[..]) {
            (*first, *last) = (0.5 * *first, 0.5 * *last);
        }
        widths
    }

    /// The least and the greatest relative width.
    pub(crate) fn relative_range(&self, axis: usize) -> [f64; 2] {
        let Some(widths) = self.uneven(axis) else { return [1.0; 2] };
        let extreme = |pick| widths.each.iter().copied().fold(widths.each[0], pick) / widths.mean();
        [extreme(f64::min as fn(f64, f64) -> f64), extreme(f64::max)]
    }
}
