//! The conditions on a diffusion problem's sides, on the host and on the device.

use bytemuck::{Pod, Zeroable};

use super::Coefficient;
use super::coefficient::Sign;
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
    /// [`Condition::Neumann`], cell by cell.
    NeumannCells(&'a [f64]),
    /// u on the face, half a cell from the centre. In a stencil or a kernel that is
    /// [`Boundary::FaceValue`](crate::Boundary::FaceValue), and not `Boundary::Dirichlet`.
    Dirichlet(f64),
    /// [`Condition::Dirichlet`], cell by cell.
    DirichletCells(&'a [f64]),
    /// Both ends of the axis must be periodic.
    Periodic,
    /// A convective side: k·∂u/∂n = `transfer`·(`ambient` − u) on the face.
    Robin {
        /// The transfer coefficient, which may not be negative.
        transfer: f64,
        /// The value that u is drawn to.
        ambient: f64,
    },
    /// [`Condition::Robin`], cell by cell.
    RobinCells {
        /// The transfer coefficients. A face with 0 is insulated.
        transfer: &'a [f64],
        /// The values that u is drawn to.
        ambient: &'a [f64],
    },
}

/// As shaders/solve/operator/sides.wgsl numbers them.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Neumann,
    Dirichlet,
    Periodic,
    Robin,
}

impl<'a> Condition<'a> {
    /// The condition's kind, values and transfer coefficients.
    fn parts(self) -> (Kind, Coefficient<'a>, Coefficient<'a>) {
        let none = Coefficient::Uniform(0.0);
        match self {
            Self::Neumann(flux) => (Kind::Neumann, flux.into(), none),
            Self::NeumannCells(fluxes) => (Kind::Neumann, fluxes.into(), none),
            Self::Dirichlet(value) => (Kind::Dirichlet, value.into(), none),
            Self::DirichletCells(values) => (Kind::Dirichlet, values.into(), none),
            Self::Periodic => (Kind::Periodic, none, none),
            Self::Robin { transfer: 0.0, ambient } if ambient.is_finite() => {
                (Kind::Neumann, none, none)
            }
            Self::Robin { transfer, ambient } => (Kind::Robin, ambient.into(), transfer.into()),
            Self::RobinCells { transfer, ambient } => {
                (Kind::Robin, ambient.into(), transfer.into())
            }
        }
    }
}

/// One number for each cell of a side, or none if all are zero. Each is a `what`, such as "value".
fn checked_side_values(
    grid: &Grid,
    side: &str,
    cells: usize,
    what: &str,
    sign: Sign,
    given: Coefficient<'_>,
) -> Result<Vec<f64>> {
    let precision = grid.number_type();
    let check = |name: &dyn Fn() -> String, value: f64| match value {
        _ if !precision.value(precision.number(value)).is_finite() => {
            precision.finite(&name(), value).map(drop)
        }
        _ if !sign.admits(value) => {
            Err(Error::Invalid(format!("{} is {value}; it must be finite{}", name(), sign.rule())))
        }
        _ => Ok(()),
    };
    match given {
        Coefficient::Cells(values) if values.len() != cells => Err(Error::Invalid(format!(
            "{side} of {grid} needs {cells} {what}s, not {}",
            values.len()
        ))),
        Coefficient::Cells(values) => {
            let check = |(place, &value)| check(&|| format!("{what} {place} on {side}"), value);
            values.iter().enumerate().try_for_each(check).map(|()| values.to_vec())
        }
        Coefficient::Uniform(value) if value != 0.0 => {
            check(&|| format!("the {what} on {side}"), value).map(|()| vec![value; cells])
        }
        _ => Ok(Vec::new()),
    }
}

/// What the caller can give on the faces of a high side, which no cell holds.
#[derive(Clone, Copy)]
pub(super) enum HighFaces {
    Conductivities,
    Velocities,
}

/// Mirrors `Side` in shaders/solve/operator/sides.wgsl, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Side {
    kind: i32,
    values: i32,
    conductivities: i32,
    velocities: i32,
    transfers: i32,
    unused: [i32; 3],
}
mirrors!(Side, "Side" in "solve/operator/sides": kind, values, conductivities, velocities, transfers);

/// Mirrors `Along` in shaders/solve/operator/sides.wgsl.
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

/// The conditions on all sides, and their values. Every device has a whole copy.
#[derive(Debug, Clone)]
pub(in crate::solve) struct SideData {
    axes: Shared,
    values: Shared,
    /// Where each axis's [`HighFaces`] start in `values`, if they are there.
    high_faces: [[usize; 2]; 3],
    /// How many ends of each axis are Dirichlet sides.
    pub dirichlet_ends: [usize; 3],
    /// Which sides are Robin sides.
    pub robin: [[bool; 2]; 3],
    /// The largest magnitude of a Dirichlet or an ambient value.
    pub largest_value: f64,
    /// No less than the 2-norm of what the Neumann sides add to the right-hand side.
    pub inflow: f64,
}

impl SideData {
    pub fn has_robin(&self) -> bool {
        self.robin.as_flattened().contains(&true)
    }

    /// Whether some side draws u to a value.
    pub fn has_anchor(&self) -> bool {
        self.dirichlet_ends != [0; 3] || self.has_robin()
    }

    /// Whether the sides add to the right-hand side.
    pub fn has_values(&self) -> bool {
        self.largest_value > 0.0 || self.inflow > 0.0
    }

    /// For each of [`HighFaces`], `high_faces` has what is given along each axis.
    pub(super) fn new(
        grid: &Grid,
        conditions: Sides<Condition<'_>>,
        high_faces: [&[Vec<f64>]; 2],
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
        let mut robin = [[false; 2]; 3];
        for (axis, name) in Axis::ALL.into_iter().enumerate().take(grid.axes()) {
            let cells = grid.cells() / grid.extent()[axis];
            for (end, condition) in conditions.of(name).into_iter().enumerate() {
                let name = format!("{name}-{}", ["low", "high"][end]);
                let (kind, given, transfers) = condition.parts();
                let given = checked_side_values(grid, &name, cells, "value", Sign::Any, given)?;
                let transfers = checked_side_values(
                    grid,
                    &name,
                    cells,
                    "transfer coefficient",
                    Sign::NotNegative,
                    transfers,
                )?;
                Underflow::of(precision, &transfers)
                    .check(&format!("the transfer coefficient on {name}"))?;
                let side = &mut axes[axis].ends[end];
                (side.kind, side.values, side.transfers) =
                    (kind as i32, append(&given), append(&transfers));
                dirichlet_ends[axis] += usize::from(kind == Kind::Dirichlet);
                robin[axis][end] = kind == Kind::Robin;
                let largest = given.iter().fold(0.0, |most, value| value.abs().max(most));
                if kind == Kind::Neumann {
                    Underflow::of(precision, &given).check(&format!("the flux on {name}"))?;
                    let area = [1, 2].map(|next| grid.relative_range((axis + next) % 3)[1]);
                    inflow += largest * area[0] * area[1] / spacing[axis] * (cells as f64).sqrt();
                } else {
                    largest_value = largest.max(largest_value);
                }
            }
            let high = &mut axes[axis].ends[1];
            [high.conductivities, high.velocities] =
                high_faces.map(|given| given.get(axis).map_or(-1, |values| append(values)));
        }
        let high_faces = axes.map(|Along { ends: [_, high], .. }| {
            [high.conductivities as usize, high.velocities as usize]
        });
        Ok(Self {
            values: grid.table("the values on the sides", &values)?,
            axes: grid.gpus().shared_of(&axes)?,
            high_faces,
            dirichlet_ends,
            robin,
            largest_value,
            inflow,
        })
    }

    /// Every device's copy of `what` is on the high side of `axis`.
    pub(super) fn high_faces<'a>(
        &'a self,
        grid: &'a Grid,
        what: HighFaces,
        axis: usize,
    ) -> ViewMut<'a> {
        let (gpus, mut extent) = (grid.gpus(), grid.extent());
        extent[axis] = 1;
        let placement = Placement::dense(self.high_faces[axis][what as usize], extent, [0, 1, 2]);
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
        let kinds = conditions.of(axis).map(|side| side.parts().0);
        if kinds.contains(&Kind::Robin) {
            grid.check_unstaggered(axis, "a Robin side")?;
        } else if kinds != [Kind::Neumann; 2] {
            grid.check_unstaggered(axis, "a periodic or Dirichlet side")?;
        }
        *wraps = low;
    }
    Ok(periodic)
}
