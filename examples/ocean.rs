//! Wind over a stratified basin with a coast: an implicit free surface, advection, and implicit vertical mixing that
//! grows where the water is unstable. No array leaves the device, and heat and volume are kept to rounding.
//!
//! z points up. The layers of a column are equally thick, and stretch with its surface.

use halocline::Axis::{X, Y, Z};
use halocline::column::ColumnSolver;
use halocline::{Boundary, CellKernel, Diffusion, Field, Gpus, Grid, Result, Solver, Stop};

/// In metres and seconds. A surface wave crosses the basin in five steps.
const SIZE: [f64; 3] = [400e3, 300e3, 200.0];
const GRAVITY: f64 = 9.81;
const DT: f64 = 1800.0;

/// 1 at sea. The land is a wavy shore in the east, and an island.
const COAST: &str = "
    fn update() -> Real {
        let km = position.xy / 1e3;
        return Real(km.x < 350.0 + 30.0 * sin(km.y / 30.0) && distance(km, vec2(140.0, 170.0)) > 35.0);
    }";

const THERMOCLINE: &str = "
    fn update() -> Real { return 12.0 + 6.0 * tanh(position.z / 30.0 - 5.0) - position.y / 100e3; }";

/// Wind, the Coriolis force and drag.
const FORCES: &str = "
    fn update() -> Outputs {
        let own = vec2(u(0, 0, 0), v(0, 0, 0));
        let turned = 0.25 * vec2(
            v(0, 0, 0) + v(-1, 0, 0) + v(0, 1, 0) + v(-1, 1, 0),
            -u(0, 0, 0) - u(0, -1, 0) - u(1, 0, 0) - u(1, -1, 0),
        );
        let wind = Real(cell.z == cells.z - 1) / spacing.z * vec2<Real>(0.0, -1e-4);
        let is_open = wet(0, 0) * vec2(wet(-1, 0), wet(0, -1));
        let next = is_open * (own + params.dt * (wind + 5e-5 * turned - 2e-5 * own));
        return Outputs(next.x, next.y);
    }";

/// What leaves a layer of this column sideways, in metres a second.
const OUTFLOW: &str = "
    fn outflow(z: i32) -> Real {
        return spacing.z * ((u(1, 0, z) - u(0, 0, z)) / spacing.x + (v(0, 1, z) - v(0, 0, z)) / spacing.y);
    }";

const CONTINUITY: &str = "
    fn update() -> Real {
        var total: Real;
        for (var z = 0; z < cells.z; z++) { total += outflow(z); }
        return eta(0, 0) - params.dt * total;
    }";

const PRESSURE: &str = "
    fn update() -> Outputs {
        let slope = (eta(0, 0) - vec2(eta(-1, 0), eta(0, -1))) / spacing.xy;
        let kick = params.dt * params.gravity * slope * wet(0, 0) * vec2(wet(-1, 0), wet(0, -1));
        return Outputs(u(0, 0, 0) - kick.x, v(0, 0, 0) - kick.y);
    }";

/// Advects the temperature upwind, and forms the matrix that then mixes it.
const TRANSPORT: &str = "
    fn carried(speed: Real, low: Real, high: Real) -> Real { return speed * select(high, low, speed > 0.0); }
    fn across_x(x: i32) -> Real { return carried(u(x, 0, 0), t(x - 1, 0, 0), t(x, 0, 0)) / spacing.x; }
    fn across_y(y: i32) -> Real { return carried(v(0, y, 0), t(0, y - 1, 0), t(0, y, 0)) / spacing.y; }
    fn is_inner(z: i32) -> Real { return Real(cell.z + z > 0 && cell.z + z < cells.z); }

    // Water rises through a face by as much as the layers under it neither lose nor keep.
    fn across_z(z: i32) -> Real {
        let swelling = (eta(0, 0) - old_eta(0, 0)) / (params.dt * Real(cells.z));
        var w: Real;
        for (var below = -cell.z; below < z; below++) { w -= outflow(below) + swelling; }
        return is_inner(z) * carried(w, t(0, 0, z - 1), t(0, 0, z));
    }

    fn diffusivity(z: i32) -> Real {
        let stability = (t(0, 0, z) - t(0, 0, z - 1)) / spacing.z;
        return is_inner(z) * (1e-5 + 0.1 * (1.0 - tanh(200.0 * stability)));
    }

    fn update() -> Outputs {
        let thickness = spacing.z + vec2(old_eta(0, 0), eta(0, 0)) / Real(cells.z);
        let loss = spacing.z * (across_x(1) - across_x(0) + across_y(1) - across_y(0)) + across_z(1) - across_z(0);
        let heat = thickness[0] * t(0, 0, 0) - params.dt * loss;
        let ties = params.dt * vec2(diffusivity(0), diffusivity(1)) / (thickness[1] * thickness[1]);
        return Outputs(heat / thickness[1], -ties[0], 1.0 + ties[0] + ties[1], -ties[1]);
    }";

/// The heat of a column.
const HEAT: &str = "
    fn update() -> Real {
        var total: Real;
        for (var z = 0; z < cells.z; z++) { total += t(0, 0, z); }
        return wet(0, 0) * total * (spacing.z + eta(0, 0) / Real(cells.z));
    }";

pub struct Ocean {
    pub wet: Field,
    /// Each of these three is the present one, and then one to work in.
    pub velocity: [[Field; 2]; 2],
    pub elevation: [Field; 2],
    pub temperature: [Field; 2],
    rhs: Field,
    matrix: [Field; 3],
    forces: CellKernel,
    continuity: CellKernel,
    pressure: CellKernel,
    transport: CellKernel,
    heat: CellKernel,
    waves: Solver,
    mixing: ColumnSolver,
}

impl Ocean {
    pub fn new(gpus: &Gpus, cells: [usize; 3]) -> Result<Self> {
        let spacing = [0, 1, 2].map(|axis| SIZE[axis] / cells[axis] as f64);
        let grid = Grid::new(gpus, cells)?.spacing(spacing).subdomains([0, 0, 1])?;
        let (surface, x_faces, y_faces) = (grid.surface()?, grid.faces(X)?, grid.faces(Y)?);
        let (mut wet, mut temperature) = (surface.zeros()?, grid.zeros()?);
        CellKernel::new(COAST).build(&surface)?.run(&[], &mut [&mut wet])?;
        CellKernel::new(THERMOCLINE).build(&grid)?.run(&[], &mut [&mut temperature])?;

        // Land lies beyond the sides.
        let land = Boundary::Dirichlet(0.0);
        let of_flow = |wgsl: &str, on_surface: &[&str]| {
            let kernel = CellKernel::new(&[OUTFLOW, wgsl].concat())
                .parameter("dt", DT)
                .parameter("gravity", GRAVITY);
            let kernel = kernel.input_on("u", &x_faces, land).input_on("v", &y_faces, land);
            on_surface.iter().fold(kernel, |kernel, name| kernel.input_on(name, &surface, land))
        };
        let to_flow = |wgsl, on_surface| {
            of_flow(wgsl, on_surface).output_on("u", &x_faces).output_on("v", &y_faces)
        };
        let transport =
            of_flow(TRANSPORT, &["old_eta", "eta"]).input("t", land).reach([1, 1, cells[2]]);
        let transport = transport.output("t").output("lower").output("diagonal").output("upper");
        let heat =
            CellKernel::new(HEAT).input_on("t", &grid, land).input("eta", land).input("wet", land);

        // η/dt² − ∇·(gH∇η) is known from the step's other terms.
        let mut wave_speed_squared = surface.zeros()?;
        wave_speed_squared.axpy(GRAVITY * SIZE[2], &wet)?;
        let waves = Diffusion::new(&surface).conductivity(&wave_speed_squared).shift(DT.powi(-2));
        Ok(Self {
            wet,
            velocity: [[x_faces.zeros()?, y_faces.zeros()?], [x_faces.zeros()?, y_faces.zeros()?]],
            elevation: [surface.zeros()?, surface.zeros()?],
            temperature: [temperature, grid.zeros()?],
            rhs: surface.zeros()?,
            matrix: [grid.zeros()?, grid.zeros()?, grid.zeros()?],
            forces: to_flow(FORCES, &["wet"]).build(&grid)?,
            continuity: of_flow(CONTINUITY, &["eta"]).build(&surface)?,
            pressure: to_flow(PRESSURE, &["wet", "eta"]).build(&grid)?,
            transport: transport.build(&grid)?,
            heat: heat.build(&surface)?,
            waves: Solver::auto(&waves.build()?)?,
            mixing: ColumnSolver::new(&grid, Z)?,
        })
    }

    pub fn step(&mut self) -> Result<()> {
        let [[u, v], [forced_u, forced_v]] = &mut self.velocity;
        let ([old_eta, eta], [old_t, t]) = (&mut self.elevation, &mut self.temperature);
        self.forces.run(&[u, v, &self.wet], &mut [forced_u, forced_v])?;

        self.continuity.run(&[forced_u, forced_v, old_eta], &mut [&mut self.rhs])?;
        self.rhs.scale(DT.powi(-2))?;
        self.waves.solve(&self.rhs, eta, Stop::relative_to_rhs(1e-12))?;
        self.pressure.run(&[forced_u, forced_v, &self.wet, eta], &mut [u, v])?;
        // The surface that the final flow leaves, so that the volume does not depend on the tolerance.
        self.continuity.run(&[u, v, old_eta], &mut [eta])?;

        let [lower, diagonal, upper] = &mut self.matrix;
        self.transport.run(&[u, v, old_eta, eta, old_t], &mut [t, lower, diagonal, upper])?;
        self.mixing.solve([lower, diagonal, upper], t)?;
        self.elevation.swap(0, 1);
        self.temperature.swap(0, 1);
        Ok(())
    }

    /// The sea's volume and heat, for each unit of a cell's area.
    pub fn totals(&mut self) -> Result<[f64; 2]> {
        let (eta, t) = (&self.elevation[0], &self.temperature[0]);
        self.heat.run(&[t, eta, &self.wet], &mut [&mut self.rhs])?;
        Ok([SIZE[2] * self.wet.sum()? + eta.sum()?, self.rhs.sum()?])
    }
}

fn main() -> Result<()> {
    let mut ocean = Ocean::new(&Gpus::all()?, [80, 60, 16])?;
    let [first_volume, first_heat] = ocean.totals()?;
    for day in 1..=5 {
        (0..48).try_for_each(|_| ocean.step())?;
        let (speed, rise) = (ocean.velocity[0][1].norm_max()?, ocean.elevation[0].max()?);
        let [volume, heat] = ocean.totals()?;
        println!(
            "day {day}: up to {speed:.2} m/s and {rise:.3} m; volume is off by {:.0e}, and heat by {:.0e}",
            volume / first_volume - 1.0,
            heat / first_heat - 1.0
        );
    }
    Ok(())
}
