//! Cells whose width varies along an axis, on the host and on the device.

use std::sync::Arc;

use super::{Axis, Bind, Grid, Kept};
use crate::gpu::{Shader, Shared};
use crate::{Error, Result};

/// The cells along one axis. A grid of faces keeps those of its cells.
#[derive(Debug, PartialEq)]
pub(super) struct Widths {
    each: Vec<f64>,
    /// The faces' coordinates, from 0.
    edges: Vec<f64>,
    is_even: bool,
}

impl Widths {
    fn new(each: &[f64]) -> Self {
        // Compensated, so that the far end of a long axis keeps its digits.
        let sums = each.iter().scan((0.0, 0.0), |(sum, lost), width| {
            let (step, before) = (width + *lost, *sum);
            *sum += step;
            *lost = step - (*sum - before);
            Some(*sum)
        });
        let is_even = each.iter().all(|&width| width == each[0]);
        Self { edges: [0.0].into_iter().chain(sums).collect(), each: each.to_vec(), is_even }
    }

    fn mean(&self) -> f64 {
        if self.is_even {
            self.each[0]
        } else {
            self.edges[self.each.len()] / self.each.len() as f64
        }
    }
}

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

    pub(super) fn edge(&self, axis: usize, face: usize) -> f64 {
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

    pub(super) fn mean_width(&self, axis: usize) -> f64 {
        let spacing = self.spacing.get(axis).copied().unwrap_or(1.0);
        self.widths[axis].as_deref().map_or(spacing, Widths::mean)
    }

    pub(crate) fn has_widths_of(&self, other: &Self, axis: usize) -> bool {
        self.uneven(axis) == other.uneven(axis) && self.mean_width(axis) == other.mean_width(axis)
    }

    /// As that, along each axis that either has widths for. Grids that differ in their spacing alone share fields.
    pub(super) fn has_given_widths_of(&self, other: &Self) -> bool {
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

    /// The same without what lies beyond the sides, which is half of a face that is on one.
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

    /// Every device's copy of `values`, which are called `what`.
    pub(crate) fn table(&self, what: &str, values: &[f64]) -> Result<Shared> {
        self.table_of_bytes(what, &self.number_type().encoded(values))
    }

    pub(crate) fn table_of_bytes(&self, what: &str, bytes: &[u8]) -> Result<Shared> {
        let (gpus, needed) = (self.gpus(), bytes.len() as u64);
        if needed > gpus.binding_bytes() {
            return Err(Error::TooLarge {
                what: format!("{what} of {self}"),
                needed: needed.into(),
                limit: gpus.binding_bytes(),
                limit_name: "the largest buffer".to_owned(),
            });
        }
        let table = gpus.shared(needed.max(16))?;
        table.write(bytes).map(|()| table)
    }
}

/// What shaders/grid/volumes.wgsl reads. Even cells need nothing.
#[derive(Debug, Clone)]
pub(crate) struct Volumes(Option<Shared>);

impl Volumes {
    pub fn of(grid: &Grid) -> Result<Self> {
        if !grid.is_uneven() {
            return Ok(Self(None));
        }
        Self::with(grid, [0, 1, 2].map(|axis| grid.relative_widths(axis)))
    }

    /// Without what lies beyond the sides.
    pub fn inside(grid: &Grid) -> Result<Self> {
        Self::with(grid, [0, 1, 2].map(|axis| grid.relative_widths_inside(axis)))
    }

    fn with(grid: &Grid, widths: [Vec<f64>; 3]) -> Result<Self> {
        let thinnest = (0..3).map(|axis| grid.relative_range(axis)[0]).product();
        grid.number_type().normal("the least volume of a cell over the mean", thinnest)?;
        let rows = 0..grid.extent().into_iter().fold(0, usize::max) + 2;
        let row = |row: usize| widths.each_ref().map(|all| all[(row + all.len() - 1) % all.len()]);
        grid.table("the widths", &rows.flat_map(row).collect::<Vec<_>>()).map(|it| Self(Some(it)))
    }

    pub fn added_to(&self, shader: Shader) -> Shader {
        shader.import(if self.0.is_some() { "grid/uneven" } else { "grid/even" })
    }

    pub fn binding(&self) -> Option<(&'static str, Bind<'_>)> {
        self.0.as_ref().map(|table| ("relative_widths", table.into()))
    }
}
