//! Reductions whose results the host reads.

use super::{Bind, Grid, Reduction, Sweep, Tiling};
use crate::Result;
use crate::gpu::{Command, Kernel, Number, Precision, Program, Shader, Shared, Stream};

const TOTALS: Kernel = Kernel("grid/totals");

/// A sweep that reduces to `N` numbers for the host.
#[derive(Debug)]
pub(crate) struct Totals<const N: usize> {
    sweep: Sweep,
    finish: Program,
    totals: Shared,
    precision: Precision,
}

impl<const N: usize> Totals<N> {
    /// `reduction` is a variant of [`Reduction`].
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
