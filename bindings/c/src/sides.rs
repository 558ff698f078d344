//! The conditions on a problem's sides, and what flows through those.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use halocline::{Axis, Condition, Region};
use halocline_common::boundary::SideName;
use halocline_common::problem::Side;

use crate::arguments::{self, one_of};
use crate::arrays::{Array, Layout, with_real};
use crate::grid::Grid;
use crate::handles;
use crate::solver::Solver;
use crate::status::{Result, invalid, status};

/// A side whose value is k du/dn along the outward normal. With 0 it is insulated.
pub const HALOCLINE_NEUMANN: i64 = 81;
/// A side whose value is u on its faces.
pub const HALOCLINE_DIRICHLET: i64 = 82;
/// A convective side: k du/dn = transfer (value - u).
pub const HALOCLINE_ROBIN: i64 = 83;
/// Both ends of the axis must be periodic.
pub const HALOCLINE_PERIODIC: i64 = 84;

fn condition(kind: i64, value: f64, transfer: f64) -> Result<Condition<'static>> {
    if kind == HALOCLINE_ROBIN && transfer < 0.0 {
        return Err(invalid("a Robin side needs a `transfer` that is not negative"));
    }
    let named = [
        (HALOCLINE_NEUMANN, Condition::Neumann(value)),
        (HALOCLINE_DIRICHLET, Condition::Dirichlet(value)),
        (HALOCLINE_ROBIN, Condition::Robin { transfer, ambient: value }),
        (HALOCLINE_PERIODIC, Condition::Periodic),
    ];
    one_of("kind", "HALOCLINE_NEUMANN, _DIRICHLET, _ROBIN and _PERIODIC", kind, &named)
}

fn sides_named(name: &str, grid: &Grid) -> Result<Vec<(Axis, usize)>> {
    Ok(name.parse::<SideName>()?.among(grid.cells.axes())?)
}

/// What a box has of one side, along the other axes in their order.
fn share_of_side(own: Region, grid: &Grid, axis: Axis, end: usize) -> Option<Region> {
    let across = axis as usize;
    let (first, last) =
        (own.first[across] as usize, own.first[across] as usize + own.extent[across]);
    let [a, b] = [[1, 2], [0, 2], [0, 1]][across];
    [first == 0, last == grid.cells.extent()[across]][end].then_some(Region {
        first: [own.first[a], own.first[b], 0],
        extent: [own.extent[a], own.extent[b], 1],
    })
}

/// The values on a whole side, from each rank's `own`. The operator keeps them all on every device.
fn gathered(grid: &Grid, axis: Axis, end: usize, own: &[f64]) -> Result<Vec<f64>> {
    let all = Region { first: [0; 3], extent: grid.cells.extent() };
    let [width, rows, _] = share_of_side(all, grid, axis, end).expect("it has every side").extent;
    let mut whole = vec![0.0; width * rows];
    for (&theirs, values) in grid.boxes.iter().zip(grid.ranks.all_gather_doubles(own)?) {
        let Some(Region { first, extent }) = share_of_side(theirs, grid, axis, end) else {
            continue;
        };
        for (row, values) in (first[1] as usize..).zip(values.chunks(extent[0])) {
            whole[row * width + first[0] as usize..][..extent[0]].copy_from_slice(values);
        }
    }
    Ok(whole)
}

/// Sets "x-low", "x-high" and so on, both ends as "x", or "all". `kind` is HALOCLINE_NEUMANN or the like, and only a
/// Robin side reads `transfer`. The next solve checks them. Ranks that do not touch the side call it too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_set_side(
    solver: *mut Solver,
    side: *const c_char,
    kind: i64,
    value: f64,
    transfer: f64,
) -> c_int {
    let set = |solver: &mut Solver| {
        // SAFETY: the header's terms.
        let checked = unsafe { arguments::text("side", side) }.and_then(|name| {
            let rule = (sides_named(&name, &solver.grid)?, condition(kind, value, transfer)?);
            Ok((rule.clone(), rule))
        });
        let (sides, condition) = solver.grid.ranks.agree("solver_set_side", checked)?;
        for (axis, end) in sides {
            solver.problem.sides[axis as usize][end] = Side::Uniform(condition);
        }
        solver.has_changed = true;
        Ok(())
    };
    status(|| handles::with(solver, set))
}

/// Sets one side, with a value for each of this rank's faces on it. The arrays have the grid's other axes, in
/// their order. Arrays that are not read may be NULL: `transfers` but on a Robin side, and all on a rank that does not
/// touch the side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_set_side_array(
    solver: *mut Solver,
    side: *const c_char,
    kind: i64,
    values: *const c_void,
    transfers: *const c_void,
    layout: *const Layout,
) -> c_int {
    let set = |solver: &mut Solver| {
        let grid = &solver.grid;
        let checked = || {
            // SAFETY: the header's terms.
            let name = unsafe { arguments::text("side", side) }?;
            let (&[side @ (axis, end)], false) =
                (&sides_named(&name, grid)?[..], kind == HALOCLINE_PERIODIC)
            else {
                return Err(invalid(
                    "an array needs one side, such as x-low, that is not periodic",
                ));
            };
            let own = |name, start| {
                let Some(share) = share_of_side(grid.own(), grid, axis, end) else {
                    return Ok(Vec::new());
                };
                // SAFETY: the header's terms.
                let array = unsafe { Array::real(name, start, layout) }?;
                array
                    .around(share)
                    .map(|_| with_real!(array, |Real| array.own_values::<Real>().collect()))
            };
            let transfers =
                if kind == HALOCLINE_ROBIN { own("transfers", transfers)? } else { Vec::new() };
            Ok(((side, own("values", values)?, transfers), (side, condition(kind, 0.0, 0.0)?)))
        };
        let ((axis, end), values, transfers) =
            grid.ranks.agree("solver_set_side_array", checked())?;
        let values = gathered(grid, axis, end, &values)?;
        solver.problem.sides[axis as usize][end] = match kind {
            HALOCLINE_NEUMANN => Side::Neumann(values),
            HALOCLINE_DIRICHLET => Side::Dirichlet(values),
            _ => Side::Robin { transfer: gathered(grid, axis, end, &transfers)?, ambient: values },
        };
        solver.has_changed = true;
        Ok(())
    };
    status(|| handles::with(solver, set))
}

/// The total that flows out of the latest answer through these sides of the whole grid, or into the "held" cells.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halocline_solver_flow(
    solver: *const Solver,
    side: *const c_char,
    flow: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    let read = |solver: &mut Solver| {
        // SAFETY: the header's terms.
        let checked = unsafe { arguments::text("side", side) }.and_then(|name| {
            let sides = (name != "held").then(|| sides_named(&name, &solver.grid)).transpose()?;
            Ok(((sides, solver.operator()?, flow.ok_or_else(|| invalid("`flow` is NULL"))?), name))
        });
        let (sides, operator, out) = solver.grid.ranks.agree("solver_flow", checked)?;
        let all = solver.grid.run(|| operator.flow(&solver.u))?;
        let through = |&(axis, end): &(Axis, usize)| all.sides.of(axis)[end];
        out.write(sides.map_or(all.held, |sides| sides.iter().map(through).sum()));
        Ok(())
    };
    status(|| handles::with(solver, read))
}
