//! A kernel's inputs and outputs: where their cells lie, and what is beyond their sides.

use bytemuck::{Pod, Zeroable};

use crate::exchange::{BoxTransfer, BufferId, ExchangePlan, Place, Rule, Variable};
use crate::gpu::{Buffer, Number, Shared, mirrors};
use crate::grid::Placement;
use crate::{Axis, Boundary, Error, Grid, Result, Sides};

/// Mirrors `Operand` in shaders/kernel/operands.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operand {
    strides: [u32; 3],
    origin: u32,
    last: [u32; 3],
    unused: u32,
}
mirrors!(Operand, "Operand" in "kernel/operands": strides, origin, last);

/// Mirrors `Side` in shaders/kernel/operands.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    pivot: i32,
    slope: i32,
    factor: i32,
    is_in_halo: i32,
    fixed: Number,
    unused_words: [u32; 2],
}
mirrors!(Side, "Side" in "kernel/operands": pivot, slope, factor, is_in_halo, fixed);

#[derive(Debug)]
pub(super) struct Output {
    pub name: String,
    pub grid: Grid,
}

#[derive(Debug, Clone)]
pub(super) struct Input {
    pub name: String,
    pub grid: Grid,
    pub sides: Sides<Boundary<f64>>,
}

impl Input {
    pub fn is_periodic(&self, axis: usize) -> bool {
        axis < self.grid.axes() && self.sides.0[axis][0] == Boundary::Periodic
    }

    pub fn check(&self, reach: [usize; 3]) -> Result<()> {
        let Self { name, grid, sides } = self;
        sides.check_values(grid, name)?;
        for (axis, letter) in Axis::ALL.into_iter().enumerate().take(grid.axes()) {
            if self.is_periodic(axis) != (sides.0[axis][1] == Boundary::Periodic) {
                return Err(Error::Invalid(format!(
                    "both ends of {letter} must be periodic for `{name}`, or neither"
                )));
            }
            let (reach, most) = (reach[axis], grid.operator_reach());
            let cuts = &grid.partition().cuts[axis];
            let has_too_few =
                cuts.len() > 2 && cuts[cuts.len() - 1] - cuts[cuts.len() - 2] <= reach;
            if has_too_few && self.is_periodic(axis) && grid.is_staggered(axis) {
                return Err(Error::Invalid(format!(
                    "the last subdomain of `{name}` has too few faces for a periodic {letter}; cut the grid before \
                     you call `faces`"
                )));
            }
            if reach > most && grid.split()[axis] > 1 {
                return Err(Error::Invalid(format!(
                    "the kernel reads {reach} cells along {letter}, where the grid is cut and has a reach of {most}; \
                     raise that with `Grid::reach`, or leave the axis uncut"
                )));
            }
        }
        Ok(())
    }

    /// The plan that fills the input's halo between subdomains.
    pub fn halo_plan(&self, reach: [usize; 3]) -> Result<ExchangePlan> {
        let (grid, split) = (&self.grid, self.grid.split());
        let depth = [0, 1, 2].map(|axis| if split[axis] > 1 { reach[axis] } else { 0 });
        let rule = |axis: usize| match (self.is_periodic(axis), grid.is_staggered(axis)) {
            (true, true) => Rule::PeriodicFaces,
            (true, false) => Rule::Periodic,
            (false, _) => Rule::Untouched,
        };
        let variable =
            Variable { array: 0, plane: 0, sides: Sides([0, 1, 2].map(|axis| [rule(axis); 2])) };
        ExchangePlan::new(grid, grid.number_type().bytes(), depth, true, &[variable])
    }

    fn side(&self, axis: usize, is_high: bool) -> Side {
        let (grid, boundary) = (&self.grid, self.sides.0[axis][usize::from(is_high)]);
        let (is_staggered, last) =
            (i32::from(grid.is_staggered(axis)), grid.extent()[axis] as i32 - 1);
        let (end, outward) = if is_high { (last, 1) } else { (0, -1) };
        let is_in_halo = boundary == Boundary::Periodic && grid.split()[axis] > 1;
        let (pivot, slope) = match boundary {
            _ if is_in_halo => (0, 1),
            Boundary::Periodic => (-outward * (last + 1 - is_staggered), 1),
            // The mirror is on the last face, or half a cell beyond the last cell.
            Boundary::Reflective | Boundary::NegatedReflective | Boundary::FaceValue(_) => {
                (end.wrapping_add(end + outward * (1 - is_staggered)), -1)
            }
            Boundary::Dirichlet(_) | Boundary::Neumann | Boundary::Untouched => (end, 0),
        };
        let [factor, fixed] = boundary.ghost();
        Side {
            pivot,
            slope,
            factor: factor as i32,
            is_in_halo: is_in_halo.into(),
            fixed: grid.number_type().number(fixed),
            ..Side::zeroed()
        }
    }
}

/// The uniform `sides`.
pub(super) fn sides(grid: &Grid, inputs: &[Input]) -> Result<Shared> {
    let sides =
        inputs.iter().flat_map(|input| (0..6).map(|side| input.side(side / 2, side % 2 == 1)));
    let uniform = grid.gpus().shared((6 * inputs.len().max(1) * size_of::<Side>()) as u64)?;
    uniform.write(bytemuck::cast_slice(&sides.collect::<Vec<_>>())).map(|()| uniform)
}

/// The uniform `operands` for each of this process's subdomains. `start` gives the element at which an operand's
/// buffer for such a subdomain starts in its binding.
pub(super) fn layouts(
    grids: &[&Grid],
    start: impl Fn(usize, usize) -> usize,
) -> Result<Vec<Buffer>> {
    let of_part = |(part, (device, _)): (usize, (usize, _))| {
        let operand = |(operand, grid): (usize, &&Grid)| {
            let partition = grid.partition();
            let placement = Placement::of_plane(&partition.parts[partition.local.start + part], 0);
            Operand {
                strides: [0, 1, 2].map(|axis| {
                    if axis < grid.axes() { placement.strides[axis] as u32 } else { 0 }
                }),
                origin: (start(operand, part) + placement.start) as u32,
                last: grid.extent().map(|cells| cells as u32 - 1),
                unused: 0,
            }
        };
        grids[0].gpus().local()[device]
            .buffer_with(&grids.iter().enumerate().map(operand).collect::<Vec<_>>())
    };
    grids[0].local_parts().enumerate().map(of_part).collect()
}

/// What copies the first faces across `axis` to the last.
pub(super) fn periodic_copy_plan(faces: &Grid, axis: usize) -> Result<ExchangePlan> {
    let partition = faces.partition();
    let end = |index: usize, layer: usize| {
        let (part, mut cell) = (&partition.parts[index], [0; 3]);
        cell[axis] = layer;
        let buffer_id =
            BufferId::Array { array: 0, part: index.wrapping_sub(partition.local.start) };
        (part.site, Place { buffer_id, placement: Placement::of_plane(part, 0).starting_at(cell) })
    };
    let firsts = partition.parts.iter().enumerate().filter(|(_, part)| part.place[axis] == 0);
    let box_transfers = firsts.map(|(index, part)| {
        let (mut place, mut extent) = (part.place, part.layout.extent.to_array());
        (place[axis], extent[axis]) = (faces.split()[axis] - 1, 1);
        let last = partition.index_of(place);
        BoxTransfer::copy(
            extent,
            end(index, 0),
            end(last, partition.parts[last].layout.extent[axis] - 1),
        )
    });
    ExchangePlan::of_box_transfers(faces, faces.number_type().bytes(), box_transfers)
}
