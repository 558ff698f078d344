//! A stencil of your own on all adapters: heat in a periodic cube, against the exact decay of a wave.

use std::f64::consts::TAU;

use halocline::stencil::Stencil;
use halocline::{Boundary, CellKernel, Corners, Gpus, Grid, Precision, Sides, copy};

const WAVE: &str = "
    fn update() -> Real {
        let sines = sin(6.283185307179586 * position);
        return sines.x * sines.y * sines.z;
    }";

const HEAT: &str = "
    fn update() -> State {
        var laplacian: State;
        for (var axis = 0; axis < 3; axis++) {
            let curvature = along(axis, -1) - 2.0 * u(0, 0, 0) + along(axis, 1);
            laplacian += curvature / (spacing[axis] * spacing[axis]);
        }
        return u(0, 0, 0) + dt * params.diffusivity * laplacian;
    }

    fn dt_limit(q: State) -> Real {
        return 0.5 / (params.diffusivity * dot(1.0 / spacing, 1.0 / spacing));
    }";

fn main() -> halocline::Result<()> {
    let (n, diffusivity, end) = (64, 0.01, 0.5);
    let gpus = Gpus::all()?;
    let grid = Grid::new(&gpus, [n; 3])?.spacing([1.0 / n as f64; 3]).precision(Precision::Single);
    let mut heat = Stencil::new(HEAT)
        .variable("u", Sides::all(Boundary::Periodic))
        .parameter("diffusivity", diffusivity)
        .corners(Corners::Untouched)
        .build(&grid)?;
    for part in heat.parts() {
        println!("{:?} on {}", part.bounds, gpus.adapters()[part.device]);
    }

    let (mut wave, mut u) = (grid.zeros()?, grid.zeros()?);
    CellKernel::new(WAVE).build(&grid)?.run(&[], &mut [&mut wave])?;
    copy(&wave, heat.view_mut("u")?)?;
    heat.run_until(end)?;
    heat.check()?;

    let decay = (-3.0 * TAU * TAU * diffusivity * end).exp();
    copy(heat.view("u")?, &mut u)?;
    u.axpy(-decay, &wave)?;
    let error = u.norm_max()?;
    println!("{} steps left {decay:.4} of the wave, with an error of {error:.1e}", heat.steps());
    Ok(())
}
