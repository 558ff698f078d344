//! Heat in a cube with cold walls, by alternating directions on all adapters, against the exact decay of a
//! wave. Along each axis in turn, a step is Crank and Nicolson's: (1 − r δ²) u′ = (1 + r δ²) u.

use std::f64::consts::PI;

use halocline::column::ColumnSolver;
use halocline::{Axis, Boundary, CellKernel, Field, Gpus, Grid, Result, copy};

const N: usize = 64;
const DT: f64 = 1e-3;
const STEPS: u32 = 30;

const WAVE: &str = "
    fn update() -> Real {
        let sines = sin(3.141592653589793 * position);
        return sines.x * sines.y * sines.z;
    }";

/// Beyond a wall is the cell's own value with its sign changed, which adds to the diagonal.
const SYSTEM: &str = "
    fn update() -> Outputs {
        let step = vec3<i32>(vec3(AXIS) == vec3(0, 1, 2));
        let curvature = u(-step.x, -step.y, -step.z) - 2.0 * u(0, 0, 0) + u(step.x, step.y, step.z);
        let walls = Real(cell[AXIS] == 0) + Real(cell[AXIS] == cells[AXIS] - 1);
        return Outputs(u(0, 0, 0) + params.r * curvature, -params.r, 1.0 + params.r * (2.0 + walls));
    }";

/// The cube, cut so that its lines along one axis are whole.
struct Sweep {
    u: Field,
    /// The right-hand side, which becomes the answer; the off-diagonals; the diagonal.
    system: [Field; 3],
    kernel: CellKernel,
    solver: ColumnSolver,
}

impl Sweep {
    fn along(gpus: &Gpus, axis: Axis) -> Result<Self> {
        let counts = Axis::ALL.map(|other| usize::from(other == axis));
        let grid = Grid::new(gpus, [N; 3])?.spacing([1.0 / N as f64; 3]).subdomains(counts)?;
        let kernel = CellKernel::new(&format!("const AXIS = {};{SYSTEM}", axis as usize))
            .input("u", Boundary::FaceValue(0.0))
            .parameter("r", 0.5 * DT * (N * N) as f64);
        Ok(Self {
            u: grid.zeros()?,
            system: [grid.zeros()?, grid.zeros()?, grid.zeros()?],
            kernel: kernel.output("rhs").output("ties").output("diagonal").build(&grid)?,
            solver: ColumnSolver::new(&grid, axis)?,
        })
    }

    fn run(&mut self, before: &Field) -> Result<&Field> {
        copy(before, &mut self.u)?;
        self.kernel.run(&[&self.u], &mut self.system.each_mut())?;
        let [values, ties, diagonal] = &mut self.system;
        self.solver.solve([ties, diagonal, ties], values)?;
        Ok(values)
    }
}

fn main() -> Result<()> {
    let gpus = Gpus::all()?;
    let [x, y, z] = Axis::ALL.map(|axis| Sweep::along(&gpus, axis));
    let (mut x, mut y, mut z) = (x?, y?, z?);
    let grid = z.u.grid().clone();
    let (mut wave, mut u) = (grid.zeros()?, grid.zeros()?);
    CellKernel::new(WAVE).build(&grid)?.run(&[], &mut [&mut wave])?;

    u.copy_from(&wave)?;
    for _ in 0..STEPS {
        let next = z.run(y.run(x.run(&u)?)?)?;
        u.copy_from(next)?;
    }

    let decay = (-3.0 * PI * PI * DT * f64::from(STEPS)).exp();
    u.axpy(-decay, &wave)?;
    println!("{STEPS} steps left {decay:.4} of the wave, with an error of {:.1e}", u.norm_max()?);
    Ok(())
}
