//! Reductions whose results the host reads.

use super::{Bind, Field, Grid, Reduction, Sweep, Tiling};
use crate::Result;
use crate::gpu::{Command, Kernel, Number, Precision, Program, Shader, Shared, Stream};

const TOTALS: Kernel = Kernel("grid/totals");
const SUM_AND_DOT: Kernel = Kernel("grid/sum_and_dot");

/// A sweep that reduces to `N` numbers for the host.
#[derive(Debug)]
pub(crate) struct Totals<const N: usize> {
    sweep: Sweep,
    finish: Program,
    totals: Shared,
    precision: Precision,
}

impl<const N: usize> Totals<N> {
    /// `reduction` is [`Reduction::Sums`] or [`Reduction::Maxima`].
    pub fn new(
        grid: &Grid,
        shader: Shader,
        tiling: Tiling,
        reduction: fn(u32) -> Reduction,
    ) -> Result<Self> {
        Self::of(grid, Sweep::reducing(grid, shader, tiling, reduction(N as u32))?)
    }

    /// `sweep` must reduce `N` numbers.
    pub fn of(grid: &Grid, sweep: Sweep) -> Result<Self> {
        let totals = grid.gpus.shared(size_of::<[Number; N]>() as u64)?;
        let finish = sweep.finish(TOTALS.shader(grid.precision), &[("totals", &totals)])?;
        Ok(Self { sweep, finish, totals, precision: grid.precision })
    }

    /// For a pass whose results are not wanted.
    pub fn sweep(&self) -> &Sweep {
        &self.sweep
    }

    /// Runs `before` and then the reduction, and waits for the result.
    pub fn after(
        &self,
        before: &[Command],
        bindings: &[(&str, Bind<'_>)],
        stream: &mut Stream,
    ) -> Result<[f64; N]> {
        let sweep: Program = self.sweep.bind(bindings)?;
        stream.run(before.iter().chain(&sweep).chain(&self.finish), &self.totals, |bytes| {
            let numbers: [Number; N] = bytemuck::pod_read_unaligned(bytes);
            numbers.map(|number| self.precision.value(number))
        })
    }

    /// Runs a reduction that is needed only once.
    pub fn once(
        grid: &Grid,
        shader: Shader,
        reduction: fn(u32) -> Reduction,
        bindings: &[(&str, Bind<'_>)],
    ) -> Result<[f64; N]> {
        let totals = Self::new(grid, shader, Tiling::for_many_sums(grid), reduction)?;
        totals.after(&[], bindings, &mut Stream::new(&grid.gpus)?)
    }
}

impl Field {
    /// The sum over all cells, formed on the device in a fixed order.
    ///
    /// # Errors
    /// If the device fails.
    pub fn sum(&self) -> Result<f64> {
        Ok(self.sum_and_dot(self)?[0])
    }

    /// The sum of the two fields' products, formed on the device in a fixed order.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if `other` lies on another grid, or if the device fails.
    pub fn dot(&self, other: &Field) -> Result<f64> {
        self.grid().check_owns(other, "the other field")?;
        Ok(self.sum_and_dot(other)?[1])
    }

    fn sum_and_dot(&self, other: &Field) -> Result<[f64; 2]> {
        let shader = SUM_AND_DOT.shader(self.grid().precision);
        let bindings = [("left", self.into()), ("right", other.into())];
        Totals::once(self.grid(), shader, Reduction::Sums, &bindings)
    }
}
