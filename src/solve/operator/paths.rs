//! Whether a flow leaves its problem singular.
//!
//! The matrix is regular if what enters any cell can get out, and if each cell's u follows from something that is
//! fixed. The device says where each cell's u goes, and each rank follows that through its own cells.

use std::collections::VecDeque;

use glam::USizeVec3;

use super::Discretisation;
use super::flags::{Outbox, neighbour, read_flags};
use crate::gpu::Kernel;
use crate::grid::{Grid, Part};
use crate::{Error, Result};

const PATHS: Kernel = Kernel("solve/operator/paths");

/// Bits 0 to 5 say that a cell gives to its neighbours, low x first. This one says that its column's sum is not zero.
const LEAKS: u16 = 64;
/// The sum of the cell's row is not zero.
const IS_TIED: u16 = 128;
/// Some face of the cell has a velocity.
const MOVES: u16 = 256;

/// Refuses a flow that leaves the matrix singular. `names` are those of the velocity's components.
pub(super) fn check_regular(discretisation: &Discretisation, names: &str) -> Result<()> {
    let (grid, mut paths) = (discretisation.grid(), Paths::read(discretisation)?);
    for mark in [LEAKS, IS_TIED] {
        paths.flood(mark)?;
        if let Some(cell) = paths.first_moving_without(mark)? {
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

/// This process's subdomains.
struct Paths<'a> {
    grid: &'a Grid,
    subdomains: Vec<Subdomain>,
}

/// One subdomain's bits, x fastest.
struct Subdomain {
    offset: USizeVec3,
    extent: USizeVec3,
    bits: Vec<u16>,
    /// The cells whose mark is still to be passed on.
    frontier: VecDeque<u32>,
}

impl<'a> Paths<'a> {
    fn read(discretisation: &'a Discretisation) -> Result<Self> {
        let grid = discretisation.grid();
        let subdomains = grid.local_parts().map(|(_, part)| Subdomain::new(part)).collect();
        let mut paths = Self { grid, subdomains };
        read_flags(
            grid,
            discretisation.shader(PATHS),
            "paths",
            discretisation.bindings(&[]),
            |cell, flags| {
                let (subdomain, first) = paths.locate(cell);
                let row = subdomain.bits[first..].iter_mut();
                row.zip(flags).for_each(|(bits, &word)| *bits = word as u16);
            },
        )?;
        Ok(paths)
    }

    /// The subdomain of one of this process's cells, and its index there.
    fn locate(&mut self, cell: [usize; 3]) -> (&mut Subdomain, usize) {
        let partition = self.grid.partition();
        let subdomain = &mut self.subdomains[partition.part_at(cell) - partition.local.start];
        let index = subdomain.index_of(cell).expect("a cell is in its subdomain");
        (subdomain, index)
    }

    /// Passes `mark` on: a leak to the cells that give to it, and a tie to those that it gives to. Each round takes it
    /// through the subdomains, and then across their cuts.
    fn flood(&mut self, mark: u16) -> Result<()> {
        for Subdomain { bits, frontier, .. } in &mut self.subdomains {
            frontier.extend((0..).zip(bits).filter(|(_, bits)| **bits & mark != 0).map(|it| it.0));
        }
        let grid = self.grid;
        while grid.gpus().all_gather(self.has_frontier())?.contains(&true) {
            let mut outbox = Outbox::new(grid);
            self.subdomains
                .iter_mut()
                .for_each(|subdomain| subdomain.flood(grid, mark, &mut outbox));
            for [cell, needed] in outbox.deliver()? {
                let (subdomain, index) = self.locate(grid.cell_at(cell as usize));
                subdomain.offer(index, mark, needed as u16);
            }
        }
        Ok(())
    }

    fn has_frontier(&self) -> bool {
        self.subdomains.iter().any(|subdomain| !subdomain.frontier.is_empty())
    }

    /// The first of all ranks' cells that has a velocity and lacks `mark`, as an index of the host's arrays.
    fn first_moving_without(&self, mark: u16) -> Result<Option<usize>> {
        let first_in = |subdomain: &Subdomain| {
            let index = subdomain.bits.iter().position(|bits| bits & (mark | MOVES) == MOVES)?;
            Some(self.grid.index_of(subdomain.cell_at(index)))
        };
        let own = self.subdomains.iter().filter_map(first_in).min();
        Ok(self.grid.gpus().all_gather(own)?.into_iter().flatten().min())
    }
}

impl Subdomain {
    fn new(part: &Part) -> Self {
        let (offset, extent) = (part.offset, part.layout.extent);
        Self { offset, extent, bits: vec![0; extent.element_product()], frontier: VecDeque::new() }
    }

    fn index_of(&self, cell: [usize; 3]) -> Option<usize> {
        let (place, extent) = (USizeVec3::from(cell).wrapping_sub(self.offset), self.extent);
        place.cmplt(extent).all().then(|| place.x + extent.x * (place.y + extent.y * place.z))
    }

    fn cell_at(&self, index: usize) -> [usize; 3] {
        let [nx, ny, _] = self.extent.to_array();
        (self.offset + USizeVec3::new(index % nx, index / nx % ny, index / nx / ny)).into()
    }

    /// Marks a cell if it has the bits that are `needed`.
    fn offer(&mut self, index: usize, mark: u16, needed: u16) {
        if self.bits[index] & (mark | needed) == needed {
            self.bits[index] |= mark;
            self.frontier.push_back(index as u32);
        }
    }

    /// Offers to other subdomains' cells go in the `outbox`, each with the bits that are needed.
    fn flood(&mut self, grid: &Grid, mark: u16, outbox: &mut Outbox<'_, [u64; 2]>) {
        while let Some(index) = self.frontier.pop_front() {
            let (cell, bits) = (self.cell_at(index as usize), self.bits[index as usize]);
            for face in 0..2 * grid.axes() {
                let needed = match mark {
                    LEAKS => 1 << (face ^ 1),
                    _ if bits >> face & 1 == 1 => 0,
                    _ => continue,
                };
                let other = neighbour(grid, cell, face / 2, face % 2);
                match self.index_of(other) {
                    Some(index) => self.offer(index, mark, needed),
                    None => outbox.post(other, [grid.index_of(other) as u64, needed.into()]),
                }
            }
        }
    }
}
