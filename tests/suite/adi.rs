//! Heat in a cube with cold walls, by alternating directions on pencils. Along each axis in turn, a step is Crank and
//! Nicolson's: (1 − r δ²) u′ = (1 + r δ²) u.

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::transpose::{PencilArray, Pencils};
use halocline::{Axis, Result};

/// 1 + r δ² along the pencils of `array`, with zeros on the walls half a cell past the ends.
fn matrix(array: &PencilArray<f64>, cells: usize, r: f64) -> Result<Tridiagonal> {
    let own = array.stored().buffers();
    let count = own.iter().map(|pencil| pencil.subdomain.extent.iter().product::<usize>()).sum();
    let walls =
        |at: usize| f64::from(at.is_multiple_of(cells)) + f64::from((at + 1).is_multiple_of(cells));
    let diagonal: Vec<_> = (0..count).map(|at| 1.0 - r * (2.0 + walls(at))).collect();
    let mut matrix = Tridiagonal::new(&Columns::of_pencils(array)?, Order::LevelFastest)?;
    matrix.set_matrix(&vec![r; count], &diagonal, &vec![r; count])?;
    Ok(matrix)
}

/// Steps `initial` by `dt` so many times in the unit cube. Rank 0 gets the answer.
pub fn diffuse(
    pencils: &Pencils<f64>,
    initial: impl FnMut([usize; 3]) -> f64,
    (dt, steps): (f64, u32),
) -> Result<Option<Vec<f64>>> {
    let mut u = [pencils.zeros(Axis::X)?, pencils.zeros(Axis::Y)?, pencils.zeros(Axis::Z)?];
    u[0].write_with(initial)?;
    let mut sweeps = Vec::new();
    for (axis, cells) in pencils.extent().into_iter().enumerate() {
        let r = 0.5 * dt * (cells * cells) as f64;
        let (explicit, mut implicit) = (matrix(&u[axis], cells, r)?, matrix(&u[axis], cells, -r)?);
        implicit.factor()?;
        let (values, rhs) = (implicit.view(&u[axis])?, implicit.zeros()?);
        let onward = pencils.transpose(&u[axis], &u[(axis + 1) % 3])?;
        sweeps.push((explicit, implicit, values, rhs, onward));
    }
    for _ in 0..steps {
        for (explicit, implicit, values, rhs, onward) in &mut sweeps {
            explicit.multiply(values, rhs)?;
            implicit.solve(rhs, values)?;
            onward.run()?;
        }
    }
    u[0].gather()
}
