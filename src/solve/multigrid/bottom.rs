//! The coarsest level, which is solved exactly in one dispatch.

use crate::Result;
use crate::gpu::{Buffer, Command, Gpu, Kernel, Shader};

/// The most unknowns: a thread for each, in the largest workgroup that every device has.
pub(super) const MOST_UNKNOWNS: usize = 256;

/// The kernels that factor and solve. Each must import the file that describes the level.
pub(super) fn kernels(is_symmetric: bool) -> [Kernel; 2] {
    let factor = if is_symmetric {
        "solve/multigrid/bottom/factor"
    } else {
        "solve/multigrid/bottom/factor_flow"
    };
    [Kernel(factor), Kernel("solve/multigrid/bottom/solve")]
}

#[derive(Debug)]
pub(super) struct Bottom {
    /// Must run after the level's weights are formed.
    pub factor: Command,
    pub solve: Command,
}

impl Bottom {
    /// Each of the level's `copies` has a device, and the buffers that the `shaders` of its [`kernels`] name.
    pub fn new(copies: Vec<(&Gpu, Vec<(&str, Buffer)>)>, shaders: [Shader; 2]) -> Result<Self> {
        let entries = (MOST_UNKNOWNS * MOST_UNKNOWNS) as u64;
        let mut dispatches = [Vec::new(), Vec::new()];
        for (gpu, mut buffers) in copies {
            buffers.extend([
                ("columns", gpu.buffer(4 * entries)?),
                ("rows", gpu.buffer(4 * entries)?),
            ]);
            let buffers: Vec<_> = buffers.iter().map(|(name, buffer)| (*name, buffer)).collect();
            for (shader, dispatches) in shaders.iter().zip(&mut dispatches) {
                dispatches.push(gpu.dispatch(&gpu.pipeline(shader)?, &buffers, [1, 1])?);
            }
        }
        let [factor, solve] = dispatches;
        Ok(Self { factor: Command::new(factor, entries), solve: Command::new(solve, entries / 16) })
    }
}

/// The plain f64 twin of [`Bottom`]: solves A·x = `b` for the symmetric A that `apply` multiplies by.
pub(super) fn gauss_jordan(apply: impl Fn(&[f64]) -> Vec<f64>, b: &[f64]) -> Vec<f64> {
    let unit = |i: usize| (0..b.len()).map(|j| f64::from(i == j)).collect::<Vec<_>>();
    let mut rows: Vec<_> = (0..b.len()).map(|i| [apply(&unit(i)), vec![b[i]]].concat()).collect();
    for k in 0..b.len() {
        let pivot_row: Vec<_> = rows[k].iter().map(|entry| entry / rows[k][k]).collect();
        for row in &mut rows {
            let factor = row[k];
            row.iter_mut().zip(&pivot_row).for_each(|(entry, above)| *entry -= factor * above);
        }
        rows[k] = pivot_row;
    }
    rows.iter().map(|row| row[b.len()]).collect()
}
