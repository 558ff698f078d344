//! Arithmetic and reductions on fields. The grid keeps their kernels, so only the first call of each allocates.

use super::Field;
use crate::gpu::{Kernel, Number, Shared, Stream};
use crate::grid::{Grid, Reduction, Sweep, Tiling, Totals};
use crate::{Error, Result};

const UPDATE: Kernel = Kernel("array/update");
const SUM_AND_DOT: Kernel = Kernel("array/sum_and_dot");
const RANGE: Kernel = Kernel("array/range");
const NORMS: Kernel = Kernel("array/norms");

impl Field {
    /// Queues the setting of every cell to `value`.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the grid's precision holds `value` as a finite number, or if the device fails.
    pub fn fill(&mut self, value: f64) -> Result<()> {
        self.update("fill", value, None)
    }

    /// Queues the multiplication of every cell by `factor`.
    ///
    /// # Errors
    /// As [`Field::fill`].
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        self.update("scale", factor, None)
    }

    /// Queues the replacement of this field y by a·x + y.
    ///
    /// ```
    /// use halocline::{Gpus, Grid};
    ///
    /// let grid = Grid::new(&Gpus::best()?, [2])?;
    /// let (x, mut y) = (grid.upload(&[1.0, -2.5])?, grid.zeros()?);
    /// y.fill(1.0)?;
    /// y.axpy(2.0, &x)?;
    /// assert_eq!([y.min()?, y.max()?, y.norm_2()?], [-4.0, 3.0, 5.0]);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Field::fill`], and [`Error::Invalid`] if `x` lies on another grid.
    pub fn axpy(&mut self, a: f64, x: &Field) -> Result<()> {
        self.grid().check_owns(x, "x")?;
        if x.store.shares_memory_with(&self.store) {
            return Err(Error::Invalid("x and y share a buffer".to_owned()));
        }
        self.update("axpy", a, Some(x))
    }

    /// The sum over all cells, formed on the device in a fixed order.
    ///
    /// # Errors
    /// If the device fails.
    pub fn sum(&self) -> Result<f64> {
        Ok(self.reduce::<2>(SUM_AND_DOT, Reduction::Sums, self, 1.0)?[0])
    }

    /// The sum of the two fields' products, formed on the device in a fixed order.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `other` lies on another grid, or if the device fails.
    pub fn dot(&self, other: &Field) -> Result<f64> {
        self.grid().check_owns(other, "the other field")?;
        Ok(self.reduce::<2>(SUM_AND_DOT, Reduction::Sums, other, 1.0)?[1])
    }

    /// The least value. Like [`Field::max`] and the norms, it is NaN if some value is not finite.
    ///
    /// # Errors
    /// If the device fails.
    pub fn min(&self) -> Result<f64> {
        Ok(self.range()?[0])
    }

    /// The greatest value.
    ///
    /// # Errors
    /// If the device fails.
    pub fn max(&self) -> Result<f64> {
        Ok(self.range()?[1])
    }

    /// The greatest magnitude.
    ///
    /// # Errors
    /// If the device fails.
    pub fn norm_max(&self) -> Result<f64> {
        self.range().map(|[least, most]| most.abs().max(least.abs()))
    }

    /// The sum of the magnitudes.
    ///
    /// # Errors
    /// If the device fails.
    pub fn norm_1(&self) -> Result<f64> {
        Ok(self.norms()?[0])
    }

    /// The root of the sum of the squares, even where those would overflow or underflow.
    ///
    /// # Errors
    /// If the device fails.
    pub fn norm_2(&self) -> Result<f64> {
        Ok(self.norms()?[1])
    }

    fn range(&self) -> Result<[f64; 2]> {
        let [most, most_negated, has_zero, has_non_finite] =
            self.reduce(RANGE, Reduction::NonzeroMaxima, self, 1.0)?;
        let with_zeros = |most: f64| if has_zero == 0.0 { most } else { most.max(0.0) };
        Ok(if has_non_finite == 0.0 {
            [0.0 - with_zeros(most_negated), with_zeros(most)]
        } else {
            [f64::NAN; 2]
        })
    }

    fn norms(&self) -> Result<[f64; 2]> {
        let precision = self.precision();
        let [magnitudes, squares] = self.reduce(NORMS, Reduction::Sums, self, 1.0)?;
        let least = self.grid().cells() as f64 * precision.least_normal() / precision.epsilon();
        if (least..f64::INFINITY).contains(&squares) {
            return Ok([magnitudes, squares.sqrt()]);
        }
        let (largest, most) = (self.norm_max()?, precision.safe_exponent());
        if largest == 0.0 || largest.is_nan() {
            return Ok([largest; 2]);
        }
        let scale = 2_f64.powi(-(largest.log2() as i32).clamp(-most, most));
        let [magnitudes, squares] = self.reduce(NORMS, Reduction::Sums, self, scale)?;
        Ok([magnitudes / scale, squares.sqrt() / scale])
    }

    fn update(&self, name: &'static str, a: f64, x: Option<&Field>) -> Result<()> {
        let number = self.precision().normal(&format!("the number for `{name}`"), a)?;
        self.update_plane(name, number, 0, x)
    }

    /// Queues the setting of one plane's cells to `value`, whatever that becomes on the device.
    pub(crate) fn fill_plane(&self, plane: usize, value: f64) -> Result<()> {
        self.update_plane("fill", self.precision().number(value), plane as u32, None)
    }

    fn update_plane(
        &self,
        name: &'static str,
        number: Number,
        plane: u32,
        x: Option<&Field>,
    ) -> Result<()> {
        let (grid, precision) = (self.grid(), self.precision());
        let make = |grid: &Grid| {
            let shader = UPDATE.shader(precision).constant("KEEPS", name != "fill");
            let shader = shader.constant("READS", x.is_some());
            let sweep = Sweep::new(grid, shader, Tiling::default_for(grid))?;
            Ok((sweep, grid.gpus().shared_of(&number)?, grid.gpus().shared(16)?))
        };
        grid.with_kept((name, 0), make, |(sweep, factor, no_x): &mut (Sweep, Shared, Shared)| {
            factor.write(&[bytemuck::bytes_of(&number), &plane.to_ne_bytes()].concat())?;
            let x = x.map_or((&*no_x).into(), Into::into);
            grid.gpus().enqueue(&sweep.bind(&[
                ("factor", (&*factor).into()),
                ("x", x),
                ("y", self.into()),
            ])?)
        })
    }

    /// Runs `kernel` with this field as x, `y` and the factor `a`, as far as it reads them.
    fn reduce<const N: usize>(
        &self,
        kernel: Kernel,
        reduction: fn(u32) -> Reduction,
        y: &Field,
        a: f64,
    ) -> Result<[f64; N]> {
        self.grid().with_reduction(kernel, reduction, |(totals, stream, factor)| {
            factor.write(bytemuck::bytes_of(&self.precision().number(a)))?;
            totals.after(
                &[],
                &[("factor", (&*factor).into()), ("x", self.into()), ("y", y.into())],
                stream,
            )
        })
    }
}

impl Grid {
    /// Compiles the kernels of [`Field::sum`] and [`Field::dot`] ahead of their first use.
    #[cfg(feature = "tealeaf")]
    pub(crate) fn prepare_sums(&self) -> Result<()> {
        self.with_reduction::<2, _>(SUM_AND_DOT, Reduction::Sums, |_| Ok(()))
    }

    /// Runs `work` with the grid's kept reduction by `kernel`, its stream and the buffer of its factor.
    fn with_reduction<const N: usize, T>(
        &self,
        kernel: Kernel,
        reduction: fn(u32) -> Reduction,
        work: impl FnOnce(&mut (Totals<N>, Stream, Shared)) -> Result<T>,
    ) -> Result<T> {
        let make = |grid: &Grid| {
            let (shader, tiling) = (kernel.shader(grid.number_type()), Tiling::for_many_sums(grid));
            let totals = Totals::new(grid, shader, tiling, reduction)?;
            Ok((totals, Stream::new(grid.gpus())?, grid.gpus().shared(16)?))
        };
        self.with_kept((kernel.0, 0), make, work)
    }
}
