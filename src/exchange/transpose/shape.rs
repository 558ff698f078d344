//! How an array is cut into pencils, and what that takes.

use std::fmt;

use super::Schedule;
use crate::array::Arrangement;
use crate::gpu::{Gpus, TRANSFER_BYTES};
use crate::grid::{Grid, Layers, Part};
use crate::{Axis, Error, Result};

/// Each pair of pencils that meet costs a dispatch.
pub(super) const MOST_PENCILS_A_DEVICE: usize = 64;

/// What the tuner can choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Split {
    pub parts: [usize; 2],
    pub schedule: Schedule,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schedule = format!("{:?}", self.schedule).to_lowercase();
        write!(f, "{} x {}, {schedule}", self.parts[0], self.parts[1])
    }
}

/// Two or three numbers as three.
pub(super) fn padded(values: &[usize], absent: usize) -> Result<[usize; 3]> {
    match *values {
        [x, y] => Ok([x, y, absent]),
        [x, y, z] => Ok([x, y, z]),
        _ => {
            Err(Error::Invalid(format!("a transpose has two or three axes, not {}", values.len())))
        }
    }
}

/// The pencils along one axis.
#[derive(Debug, Clone)]
pub(super) struct Orientation {
    /// The array's axes from fastest to slowest.
    pub order: [usize; 3],
    /// A grid whose axes are in that order.
    pub grid: Grid,
}

impl Orientation {
    /// Reorders a number for each stored axis into one for each of x, y and z.
    pub fn unpermuted(&self, stored: [usize; 3]) -> [usize; 3] {
        let mut values = [0; 3];
        self.order.iter().zip(stored).for_each(|(&axis, value)| values[axis] = value);
        values
    }

    pub fn parts(&self) -> &[Part] {
        &self.grid.partition().parts
    }

    /// Where the cells lie, in terms of x, y and z.
    pub fn arrangement(&self) -> Arrangement {
        Arrangement::of(&self.grid, 0).unpermuted(self.order)
    }
}

/// An array's pencils along every axis, whatever its elements mean. Every rank has the same shape.
#[derive(Debug, Clone)]
pub(super) struct Shape {
    pub gpus: Gpus,
    pub extent: [usize; 3],
    pub element_bytes: usize,
    pub split: Split,
    /// One for each axis.
    pub orientations: Vec<Orientation>,
    /// The size of a pipelined message.
    pub message_bytes: usize,
}

impl Shape {
    /// Refuses pencils that no device could hold, and allocates nothing on one.
    pub fn new(
        gpus: &Gpus,
        extent: [usize; 3],
        axes: usize,
        halo: [usize; 3],
        element_bytes: usize,
        split: Split,
    ) -> Result<Self> {
        let [p, q] = split.parts;
        // With each order go the parts along its axes, and how far apart their indices are: pencil
        // (i, j) is number i + P j in all three, and so stays on its device.
        let in_space =
            [([0, 1, 2], [p, q], [1, p]), ([1, 2, 0], [q, p], [p, 1]), ([2, 0, 1], [p, q], [1, p])];
        let in_plane = [([0, 1, 2], [p, 1], [1, p]), ([1, 0, 2], [p, 1], [1, p])];
        let orientation =
            |&(order, [across, down], [next, below]): &([usize; 3], [usize; 2], [usize; 2])| {
                let cuts =
                    [(0, 1, 1), (1, across, next), (2, down, below)].map(|(at, count, stride)| {
                        let (cells, least) = (extent[order[at]], halo[order[at]].max(1));
                        let starts =
                            Layers { parts: p * q, count, stride }.starts(gpus, least, cells);
                        [starts, vec![cells]].concat()
                    });
                let grid = Grid::of_pencils(
                    gpus,
                    axes,
                    cuts,
                    [1, next, below],
                    order.map(|axis| halo[axis]),
                );
                Orientation { order, grid }
            };
        let orientations = if axes == 2 { &in_plane[..] } else { &in_space[..] };
        let orientations = orientations.iter().map(orientation).collect();
        let (gpus, message_bytes) = (gpus.clone(), TRANSFER_BYTES);
        let shape = Self { gpus, extent, element_bytes, split, orientations, message_bytes };
        shape.check_memory()?;
        shape.check_halo(halo)?;
        Ok(shape)
    }

    /// The least that a transpose needs: two arrays, and its mailboxes.
    fn check_memory(&self) -> Result<()> {
        let what = || format!("a transpose of {self}");
        for Orientation { grid, .. } in &self.orientations {
            grid.check_bytes(self.element_bytes, 1, 1, what)?;
        }
        let most = self.orientations.iter().map(|along| self.array_bytes(along)).max();
        let needed = 2 * u128::from(most.unwrap_or_default()) + u128::from(self.transpose_bytes());
        self.gpus.sites().iter().try_for_each(|site| {
            site.adapter.check_limit(
                (self.mailbox_len() * self.element_bytes) as u128,
                site.adapter.binding_bytes,
                "its largest buffer",
                what,
            )?;
            site.adapter.check_memory(needed, what)
        })
    }

    fn check_halo(&self, halo: [usize; 3]) -> Result<()> {
        let has_empty =
            |along: &Orientation| along.parts().iter().any(|part| part.layout.rows() == 0);
        if halo != [0; 3] && self.orientations.iter().any(has_empty) {
            return Err(Error::Invalid(format!(
                "{self} leaves pencils empty, which can have no halo"
            )));
        }
        Ok(())
    }

    pub fn along(&self, axis: Axis) -> Result<&Orientation> {
        let missing = || Error::Invalid(format!("{self} has no axis {axis:?}"));
        self.orientations.get(axis as usize).ok_or_else(missing)
    }

    /// The size of an array on the device that holds most of it.
    pub fn array_bytes(&self, along: &Orientation) -> u64 {
        let held = |parts: &[Part]| parts.iter().map(|part| part.layout.len as u64).sum::<u64>();
        along.grid.partition().by_site().map(held).max().unwrap_or_default()
            * self.element_bytes as u64
    }

    pub fn spans_devices(&self) -> bool {
        self.orientations[0].grid.partition().by_site().nth(1).is_some()
    }

    /// The elements of one outbox or inbox.
    pub fn mailbox_len(&self) -> usize {
        let cells =
            self.orientations.iter().map(|along| along.grid.partition().most_cells_per_site());
        let all = cells.max().unwrap_or_default() as usize;
        match self.split.schedule {
            _ if !self.spans_devices() => 0,
            Schedule::Pipelined => all.min(self.message_bytes / self.element_bytes),
            Schedule::Plain => all,
        }
    }

    pub fn transpose_bytes(&self) -> u64 {
        2 * self.split.schedule.mailbox_pairs() as u64
            * (self.mailbox_len() * self.element_bytes) as u64
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p, q] = self.split.parts;
        write!(f, "{} in {p} x {q} pencils", self.orientations[0].grid)
    }
}
