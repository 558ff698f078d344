//! Whether a flow leaves its problem singular.
//!
//! The matrix is regular if what enters any cell can get out, and if each cell's u follows from something that is
//! fixed. The device says where each cell's u goes, and the host follows that. Every rank holds all cells meanwhile.

use std::collections::VecDeque;

use super::Discretisation;
use crate::array::{Host, Store};
use crate::gpu::Kernel;
use crate::grid::{Bind, Grid, Sweep, Tiling};
use crate::{Error, Result};

const PATHS: Kernel = Kernel("solve/operator/paths");

/// Bits 0 to 5 say that a cell gives to its neighbours, low x first. This one says that its column's sum is not zero.
const LEAKS: u16 = 64;
/// The same for its row.
const IS_TIED: u16 = 128;
/// Some face of it has a velocity.
const MOVES: u16 = 256;

/// `names` are those of the velocity's components.
pub(super) fn check_regular(of: &Discretisation, names: &str) -> Result<()> {
    let (grid, mut paths) = (of.grid(), download(of)?);
    for mark in [LEAKS, IS_TIED] {
        spread(grid, &mut paths, mark);
        if let Some(cell) = paths.iter().position(|bits| bits & (mark | MOVES) == MOVES) {
            let cell = grid.name_of(grid.cell_at(cell));
            let reason = match mark {
                LEAKS => format!("what enters cell {cell} has no way out; add an outflow"),
                _ => format!(
                    "nothing upstream fixes u in cell {cell}; add a Dirichlet side at the inflow"
                ),
            };
            return Err(Error::Invalid(format!(
                "the velocity {names} leaves the problem singular: {reason}, a shift or a held cell"
            )));
        }
    }
    Ok(())
}

fn download(of: &Discretisation) -> Result<Vec<u16>> {
    let (grid, paths) = (of.grid(), Store::new(of.grid(), size_of::<u32>(), 1)?);
    let mut bindings = of.bindings(&[]);
    bindings.push(("paths", Bind::Parts(&paths.buffers)));
    let sweep = Sweep::new(grid, of.shader(PATHS), Tiling::default_for(grid))?;
    grid.gpus().submit(&sweep.bind(&bindings)?)?;
    let all = paths.read(0, Host::Every, |bytes, cells: &mut [u16]| {
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word));
        cells.iter_mut().zip(words).for_each(|(bits, word)| *bits = word as u16);
    })?;
    Ok(all.unwrap_or_default())
}

/// Passes `mark` on: a leak to the cells that give to it, and a tie to those that it gives to.
fn spread(grid: &Grid, paths: &mut [u16], mark: u16) {
    let [nx, ny, nz] = grid.extent();
    let mut waiting: VecDeque<_> =
        (0..paths.len()).filter(|&cell| paths[cell] & mark != 0).collect();
    while let Some(cell) = waiting.pop_front() {
        let (place, axes) = (grid.cell_at(cell), [(1, nx), (nx, ny), (nx * ny, nz)]);
        for (axis, (stride, count)) in axes.into_iter().enumerate().take(grid.axes()) {
            // Nothing is given across a side that is not periodic.
            let below = if place[axis] > 0 { cell - stride } else { cell + (count - 1) * stride };
            let above =
                if place[axis] + 1 < count { cell + stride } else { cell - (count - 1) * stride };
            for (end, other) in [below, above].into_iter().enumerate() {
                let (giver, face) = if mark == LEAKS { (other, 1 - end) } else { (cell, end) };
                if paths[giver] >> (2 * axis + face) & 1 == 1 && paths[other] & mark == 0 {
                    paths[other] |= mark;
                    waiting.push_back(other);
                }
            }
        }
    }
}
