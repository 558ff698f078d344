//! The conditions on a diffusion problem's sides, on the host and on the device.

use bytemuck::{Pod, Zeroable};

use crate::array::{Arrangement, Block, ElementType, View, ViewMut};
use crate::gpu::{Number, Shared, Underflow, mirrors};
use crate::grid::{Axis, Bind, Grid, Placement, Sides};
use crate::{Error, Result};

/// What holds on one side of the grid.
///
/// Values along a side come one for each of its cells, in the order that those have in the grid's arrays.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Condition<'a> {
    /// The flux k·∂u/∂n along the outward normal. None crosses where k is zero.
    Neumann(f64),
    /// The same, cell by cell.
    NeumannCells(&'a [f64]),
    /// u on the face, half a cell from the centre. In a stencil or a kernel that is
    /// [`Boundary::FaceValue`](crate::Boundary::FaceValue), and not `Boundary::Dirichlet`.
    Dirichlet(f64),
    /// The same, cell by cell.
    DirichletCells(&'a [f64]),
    /// Both ends of the axis must be periodic.
    Periodic,
}

impl Condition<'_> {
    /// As shaders/solve/operator/sides.wgsl numbers it.
    fn kind(self) -> i32 {
        match self {
            Self::Neumann(_) | Self::NeumannCells(_) => 0,
            Self::Dirichlet(_) | Self::DirichletCells(_) => 1,
            Self::Periodic => 2,
        }
    }

    fn is_dirichlet(self) -> bool {
        matches!(self, Self::Dirichlet(_) | Self::DirichletCells(_))
    }

    /// One value for each of the side's `cells`, or none if all are zero.
    fn values(self, cells: usize) -> Vec<f64> {
        match self {
            Self::Periodic | Self::Neumann(0.0) | Self::Dirichlet(0.0) => Vec::new(),
            Self::Neumann(value) | Self::Dirichlet(value) => vec![value; cells],
            Self::NeumannCells(values) | Self::DirichletCells(values) => values.to_vec(),
        }
    }

    fn check(self, grid: &Grid, side: &str, cells: usize) -> Result<()> {
        let (precision, what) = (grid.number_type(), format!("the value on {side}"));
        match self {
            Self::Periodic => Ok(()),
            Self::Neumann(value) | Self::Dirichlet(value) => {
                precision.finite(&what, value).map(drop)
            }
            Self::NeumannCells(values) | Self::DirichletCells(values) if values.len() != cells => {
                let given = values.len();
                Err(Error::Invalid(format!("{side} of {grid} needs {cells} values, not {given}")))
            }
            Self::NeumannCells(values) | Self::DirichletCells(values) => {
                let place =
                    values.iter().position(|&value| precision.finite(&what, value).is_err());
                let refuse =
                    |place| precision.finite(&format!("value {place} on {side}"), values[place]);
                place.map(refuse).transpose().map(drop)
            }
        }
    }
}

/// Mirrors `Side` in shaders/solve/operator/sides.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    kind: i32,
    values: i32,
    conductivities: i32,
    unused: i32,
}
mirrors!(Side, "Side" in "solve/operator/sides": kind, values, conductivities);

/// Mirrors `Along` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Along {
    ends: [Side; 2],
    spacing: Number,
    per_spacing: Number,
    per_spacing_again: Number,
    cells: [i32; 2],
}
mirrors!(Along, "Along" in "solve/operator/sides": ends, spacing, per_spacing, per_spacing_again, cells);

/// Every device has all of it.
#[derive(Debug, Clone)]
pub(in crate::solve) struct SideData {
    axes: Shared,
    values: Shared,
    /// Where the conductivities on each axis's high side start in `values`, if they are there.
    high_faces: [usize; 3],
    /// How many ends of each axis are Dirichlet sides.
    pub dirichlet_ends: [usize; 3],
    /// The largest magnitude of a Dirichlet value.
    pub largest_value: f64,
    /// No less than the 2-norm of what the Neumann sides add to the right-hand side.
    pub inflow: f64,
}

impl SideData {
    pub fn has_dirichlet(&self) -> bool {
        self.dirichlet_ends != [0; 3]
    }

    /// Whether the sides add to the right-hand side.
    pub fn has_values(&self) -> bool {
        self.largest_value > 0.0 || self.inflow > 0.0
    }

    /// `high_faces` has the conductivities on each axis's high side, or none where they are the cells'.
    pub(super) fn new(
        grid: &Grid,
        conditions: Sides<Condition<'_>>,
        high_faces: &[Vec<f64>],
    ) -> Result<Self> {
        let (precision, spacing) = (grid.number_type(), grid.checked_spacing()?);
        let mut axes = [0, 1, 2].map(|axis| {
            let (width, power) = (spacing[axis], 2.0_f64.powi(-(spacing[axis].log2() as i32)));
            Along {
                spacing: precision.number(width),
                per_spacing: precision.number(power),
                per_spacing_again: precision.number(power / (width * power).powi(2)),
                cells: [grid.extent()[axis] as i32, 0],
                ..Along::zeroed()
            }
        });
        let mut values = Vec::new();
        let mut append = |more: &[f64]| {
            let start = if more.is_empty() { -1 } else { values.len() as i32 };
            values.extend_from_slice(more);
            start
        };
        let (mut dirichlet_ends, mut largest_value, mut inflow) = ([0; 3], 0.0, 0.0);
        for (axis, name) in Axis::ALL.into_iter().enumerate().take(grid.axes()) {
            let cells = grid.cells() / grid.extent()[axis];
            for (end, condition) in conditions.of(name).into_iter().enumerate() {
                let name = format!("{name}-{}", ["low", "high"][end]);
                condition.check(grid, &name, cells)?;
                let (side, given) = (&mut axes[axis].ends[end], condition.values(cells));
                (side.kind, side.values) = (condition.kind(), append(&given));
                let largest = given.iter().fold(0.0, |most, value| value.abs().max(most));
                if condition.is_dirichlet() {
                    dirichlet_ends[axis] += 1;
                    largest_value = largest.max(largest_value);
                } else {
                    Underflow::of(precision, &given).check(&format!("the flux on {name}"))?;
                    inflow += largest / spacing[axis] * (cells as f64).sqrt();
                }
            }
            axes[axis].ends[1].conductivities = high_faces.get(axis).map_or(-1, |k| append(k));
        }

        let (gpus, needed) = (grid.gpus(), (values.len() * precision.bytes()) as u64);
        if needed > gpus.binding_bytes() {
            return Err(Error::TooLarge {
                what: format!("the values on the sides of {grid}"),
                needed: needed.into(),
                limit: gpus.binding_bytes(),
                limit_name: "the largest buffer".to_owned(),
            });
        }
        let mut bytes = vec![0; needed as usize];
        precision.encode(&values, &mut bytes);
        let values = gpus.shared(needed.max(16))?;
        values.write(&bytes)?;
        let high_faces = axes.map(|along| along.ends[1].conductivities as usize);
        Ok(Self {
            axes: gpus.shared_of(&axes)?,
            values,
            high_faces,
            dirichlet_ends,
            largest_value,
            inflow,
        })
    }

    /// Every device's copy of the conductivities on the high side of `axis`.
    pub(super) fn high_faces<'a>(&'a self, grid: &'a Grid, axis: usize) -> ViewMut<'a> {
        let (gpus, mut extent) = (grid.gpus(), grid.extent());
        extent[axis] = 1;
        let placement = Placement::dense(self.high_faces[axis], extent, [0, 1, 2]);
        let blocks = (0..gpus.sites().len()).map(|site| Block {
            site,
            buffer: site.wrapping_sub(gpus.local_sites().start),
            first: [0; 3],
            extent,
            placement,
        });
        let (element, arrangement) = (
            ElementType::real(grid.number_type()),
            Arrangement { extent, blocks: blocks.collect() },
        );
        View::new(gpus, self.values.copies(), grid.kept(), element, arrangement)
    }

    pub(super) fn bindings(&self) -> [(&'static str, Bind<'_>); 2] {
        [("axes", (&self.axes).into()), ("side_values", (&self.values).into())]
    }
}

/// Which of the grid's axes wrap round.
pub(super) fn periodic_axes(grid: &Grid, conditions: Sides<Condition<'_>>) -> Result<[bool; 3]> {
    let mut periodic = [false; 3];
    for (wraps, axis) in periodic.iter_mut().zip(Axis::ALL).take(grid.axes()) {
        let [low, high] = conditions.of(axis).map(|condition| condition == Condition::Periodic);
        if low != high {
            let message = format!("both ends of {axis} must be periodic, or neither");
            return Err(Error::Invalid(message));
        }
        let is_flux = |side| matches!(side, Condition::Neumann(_) | Condition::NeumannCells(_));
        if !conditions.of(axis).into_iter().all(is_flux) {
            grid.check_unstaggered(axis, "a periodic or Dirichlet side")?;
        }
        *wraps = low;
    }
    Ok(periodic)
}
