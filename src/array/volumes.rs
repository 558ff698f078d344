//! Fields weighted by their cells' volumes.

use super::Field;
use crate::Result;
use crate::gpu::{Kernel, Stream};
use crate::grid::{Grid, Reduction, Sweep, Tiling, Totals, Volumes};

const INTEGRAL: Kernel = Kernel("array/integral");
const WEIGH: Kernel = Kernel("array/weigh");

impl Field {
    /// The sum of each value times its cell's volume. On a [grid of faces](Grid::faces) a face has half of each
    /// cell beside it, so those on the sides count half.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for a spacing that cannot be used, or if the device fails.
    pub fn integral(&self) -> Result<f64> {
        let sum = self.weighted_sum()?;
        Ok(self.grid().checked_spacing()?.into_iter().fold(sum, |sum, width| sum * width))
    }

    /// The mean, weighted as the [integral](Field::integral) is.
    ///
    /// # Errors
    /// If the device fails.
    pub fn mean(&self) -> Result<f64> {
        let grid = self.grid();
        let length = |axis| match grid.has_unequal_volumes_along(axis) {
            true => grid.relative_widths_inside(axis).iter().sum(),
            false => grid.extent()[axis] as f64,
        };
        Ok(self.weighted_sum()? / (0..3).map(length).product::<f64>())
    }

    fn weighted_sum(&self) -> Result<f64> {
        if !(0..3).any(|axis| self.grid().has_unequal_volumes_along(axis)) {
            return self.sum();
        }
        let make = |grid: &Grid| {
            let volumes = Volumes::inside(grid)?;
            let shader = volumes.added_to(INTEGRAL.shader(grid.number_type()));
            let totals = Totals::new(grid, shader, Tiling::for_many_sums(grid), Reduction::Sums)?;
            Ok((totals, volumes, Stream::new(grid.gpus())?))
        };
        self.grid().with_kept(
            (INTEGRAL.0, 0),
            make,
            |(totals, volumes, stream): &mut (Totals<1>, Volumes, _)| {
                let bindings: Vec<_> =
                    volumes.binding().into_iter().chain([("x", self.into())]).collect();
                Ok(totals.after(&[], &bindings, stream)?[0])
            },
        )
    }
}

impl Grid {
    fn has_unequal_volumes_along(&self, axis: usize) -> bool {
        self.is_uneven_along(axis) || self.is_staggered(axis)
    }

    /// Queues the multiplication of `field` by this grid's volumes over their mean, or its division by them.
    pub(crate) fn weigh(&self, field: &Field, divides: bool) -> Result<()> {
        if !self.is_uneven() {
            return Ok(());
        }
        let make = |grid: &Grid| {
            let volumes = Volumes::of(grid)?;
            let shader =
                volumes.added_to(WEIGH.shader(grid.number_type()).constant("DIVIDES", divides));
            Ok((Sweep::new(grid, shader, Tiling::default_for(grid))?, volumes))
        };
        self.with_kept(
            (WEIGH.0, divides.into()),
            make,
            |(sweep, volumes): &mut (Sweep, Volumes)| {
                let bindings: Vec<_> =
                    volumes.binding().into_iter().chain([("x", field.into())]).collect();
                self.gpus().submit(&sweep.bind(&bindings)?)
            },
        )
    }
}
