//! The lid-driven cavity at Re = 100 on a staggered grid: explicit momentum, and a projection by multigrid.
//! No array leaves the device until the flow is steady.

mod picture;

use std::path::PathBuf;

use clap::Parser;
use halocline::Axis::{X, Y};
use halocline::{
    Boundary, CellKernel, Diffusion, Field, Gpus, Grid, Precision, Report, Result, Sides, Solver,
    Stop,
};

const VISCOSITY: f64 = 0.01;

/// u(0, 0) lies on the cell's west face, and v(0, 0) on its south face.
const MOMENTUM: &str = "
    // The flux of momentum from one face to the next, carried at this speed.
    fn flux(low: Real, high: Real, speed: Real) -> Real {
        return 0.5 * speed * (low + high) - params.viscosity * (high - low) / spacing.x;
    }
    fn u_east(x: i32) -> Real { return flux(u(x, 0), u(x + 1, 0), 0.5 * (u(x, 0) + u(x + 1, 0))); }
    fn v_north(y: i32) -> Real { return flux(v(0, y), v(0, y + 1), 0.5 * (v(0, y) + v(0, y + 1))); }
    fn u_north(y: i32) -> Real { return flux(u(0, y), u(0, y + 1), 0.5 * (v(-1, y + 1) + v(0, y + 1))); }
    fn v_east(x: i32) -> Real { return flux(v(x, 0), v(x + 1, 0), 0.5 * (u(x + 1, -1) + u(x + 1, 0))); }

    fn update() -> Outputs {
        let outflow = vec2(
            u_east(0) - u_east(-1) + u_north(0) - u_north(-1),
            v_east(0) - v_east(-1) + v_north(0) - v_north(-1),
        );
        let moved = vec2(u(0, 0), v(0, 0)) - params.dt / spacing.x * outflow;
        let is_wall = (cell.xy == vec2(0)) | (cell.xy == cells.xy);
        let next = select(moved, vec2<Real>(), is_wall);
        return Outputs(next.x, next.y);
    }";

const CONVERGENCE: &str = "
    fn update() -> Real { return (u(0, 0) - u(1, 0) + v(0, 0) - v(0, 1)) / (spacing.x * params.dt); }";

const CORRECTION: &str = "
    fn update() -> Outputs {
        let kick = params.dt / spacing.x * (p(0, 0) - vec2(p(-1, 0), p(0, -1)));
        return Outputs(u(0, 0) - kick.x, v(0, 0) - kick.y);
    }";

pub struct Cavity {
    pub velocity: [Field; 2],
    provisional: [Field; 2],
    rhs: Field,
    pressure: Field,
    momentum: CellKernel,
    convergence: CellKernel,
    correction: CellKernel,
    solver: Solver,
    dt: f64,
}

impl Cavity {
    /// Fluid at rest in the unit square, which `grid` cuts into square cells.
    pub fn new(grid: Grid) -> Result<Self> {
        let h = 1.0 / grid.extent()[0] as f64;
        let dt = 0.9 * (0.25 * h * h / VISCOSITY).min(2.0 * VISCOSITY);
        let grid = grid.spacing([h; 2]);
        let (x_faces, y_faces) = (grid.faces(X)?, grid.faces(Y)?);
        let walls = Sides::all(Boundary::FaceValue(0.0));
        let of_velocity = |wgsl| {
            CellKernel::new(wgsl)
                .input_on("u", &x_faces, walls.high(Y, Boundary::FaceValue(1.0)))
                .input_on("v", &y_faces, walls)
                .parameter("dt", dt)
                .parameter("viscosity", VISCOSITY)
        };
        let to_velocity =
            |wgsl| of_velocity(wgsl).output_on("u", &x_faces).output_on("v", &y_faces);
        Ok(Self {
            velocity: [x_faces.zeros()?, y_faces.zeros()?],
            provisional: [x_faces.zeros()?, y_faces.zeros()?],
            rhs: grid.zeros()?,
            pressure: grid.zeros()?,
            momentum: to_velocity(MOMENTUM).build(&grid)?,
            convergence: of_velocity(CONVERGENCE).build(&grid)?,
            correction: to_velocity(CORRECTION).input("p", Boundary::Neumann).build(&grid)?,
            solver: Solver::auto(&Diffusion::new(&grid).build()?)?,
            dt,
        })
    }

    pub fn step(&mut self) -> Result<()> {
        self.predict()?;
        self.solve()?;
        self.correct()
    }

    pub fn predict(&mut self) -> Result<()> {
        self.momentum.run(&self.velocity.each_ref(), &mut self.provisional.each_mut())?;
        self.convergence.run(&self.provisional.each_ref(), &mut [&mut self.rhs])
    }

    /// −∇²p = −∇·u / dt, from the last step's pressure.
    pub fn solve(&mut self) -> Result<Report> {
        self.solver.solve(&self.rhs, &mut self.pressure, Stop::relative_to_rhs(1e-4))
    }

    pub fn correct(&mut self) -> Result<()> {
        let [u, v] = &self.provisional;
        self.correction.run(&[u, v, &self.pressure], &mut self.velocity.each_mut())
    }

    /// Steps until u changes by less than 1e-4 while the lid moves by one width. Returns the steps.
    pub fn settle(&mut self) -> Result<usize> {
        let (mut change, lap) = (self.velocity[0].grid().zeros()?, self.dt.recip() as usize);
        let mut steps = 0;
        loop {
            change.copy_from(&self.velocity[0])?;
            (0..lap).try_for_each(|_| self.step())?;
            steps += lap;
            change.axpy(-1.0, &self.velocity[0])?;
            if change.norm_max()? < 1e-4 {
                return Ok(steps);
            }
        }
    }

    /// u at x = 0.5, from the bottom.
    pub fn centre_line(&self) -> Result<Vec<f64>> {
        let (n, u) = (self.rhs.grid().extent()[0], self.velocity[0].download()?);
        Ok(u.chunks(n + 1).map(|row| 0.5 * (row[n / 2] + row[n.div_ceil(2)])).collect())
    }
}

/// Bands of the stream function, whose edges are streamlines.
fn draw(u: &[f64], n: usize) -> std::result::Result<(), Box<dyn std::error::Error>> {
    const PIXELS: usize = 512;
    let mut stream = vec![0.0; n + 1];
    (0..u.len()).for_each(|face| stream.push(stream[face] - u[face] / n as f64));
    picture::save("cavity.png", [PIXELS; 2], |x, y| {
        let [x, y] = [x, y].map(|pixel| (pixel as f64 + 0.5) * n as f64 / PIXELS as f64);
        let between = |low: f64, high: f64, at: f64| low + at.fract() * (high - low);
        let row = |y: usize| &stream[x as usize + (n + 1) * y..];
        let [below, above] =
            [row(y as usize), row(y as usize + 1)].map(|it| between(it[0], it[1], x));
        colorous::VIRIDIS
            .eval_continuous((45.0 * between(below, above, y).max(0.0).sqrt()).ceil() / 15.0)
    })
}

/// Finds the steady flow in a lid-driven cavity, and draws it in cavity.png
#[derive(Parser)]
struct Options {
    /// The cells along each side
    #[arg(long, value_name = "N", default_value_t = 32)]
    cells: usize,
    /// Write the x-velocity on the vertical centre line, from the bottom
    #[arg(long, value_name = "FILE")]
    centre_line: Option<PathBuf>,
    /// The subdomains along x and y
    #[arg(
        long,
        value_name = "PxQ",
        value_delimiter = 'x',
        default_value = "0x0",
        hide_default_value = true
    )]
    subdomains: Vec<usize>,
    #[arg(long, value_name = "P", default_value = "double", value_parser = ["double", "emulated", "single"])]
    precision: String,
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let Options { cells, centre_line, subdomains, precision } = Options::parse();
    let precision = match &precision[..] {
        "single" => Precision::Single,
        "emulated" => Precision::Emulated,
        _ => Precision::Double,
    };
    let grid = Grid::new(&Gpus::all()?, [cells; 2])?.precision(precision).subdomains(subdomains)?;
    let mut cavity = Cavity::new(grid)?;
    let steps = cavity.settle()?;
    if let Some(path) = centre_line {
        let lines: String = cavity.centre_line()?.iter().map(|u| format!("{u}\n")).collect();
        std::fs::write(path, lines)?;
    }
    draw(&cavity.velocity[0].download()?, cells)?;
    println!("saved cavity.png: steady after {steps} steps");
    Ok(())
}
