//! A plate with cold edges, stepped by backward Euler a little in each frame.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use eframe::egui_wgpu::RenderState;
use halocline::{
    Condition, Diffusion, Field, Gpus, Grid, Method, Precision, Result, Sides, Solver,
    SolverOptions, Status, Stop,
};

use crate::shaders::Shaders;

const DT: f64 = 2e-3;
pub const TOLERANCE: f64 = 1e-5;
/// A frame's budget is spent in pieces, each of which adds a point to the plot.
const PIECE: Duration = Duration::from_millis(1);

/// What a stroke leaves in a cell.
#[derive(Clone, Copy, PartialEq)]
pub struct Paint {
    pub conductivity: f64,
    pub heating: f64,
}

impl Paint {
    pub const PLAIN: Self = Self { conductivity: 1.0, heating: 0.0 };
}

/// The course of one step's solve.
#[derive(Clone, Default)]
pub struct Record {
    /// Iterations, and the residual's norm then.
    pub residuals: Vec<(u32, f64)>,
    pub time: Duration,
}

pub struct Plate {
    pub shaders: Shaders,
    cells: Vec<Paint>,
    is_repainted: bool,
    conductivity: Field,
    heating: Field,
    rhs: Field,
    temperature: Field,
    operator: Arc<Diffusion>,
    solver: Option<Solver>,
    /// Building a solver compiles its kernels, which takes too long for a frame.
    building: Option<JoinHandle<Result<Solver>>>,
    /// `None` between two steps.
    pub current: Option<Record>,
    pub last: Record,
    pub steps: u64,
}

impl Plate {
    pub fn new(state: &RenderState) -> Result<Self> {
        let gpus = Gpus::borrow(&state.device, &state.queue);
        let width = if gpus.adapters()[0].is_software() { 192 } else { 1024 };
        let grid = Grid::new(&gpus, [width, width * 3 / 4])?;
        let grid = grid.spacing([1.0 / width as f64; 2]).precision(Precision::Single);
        let mut conductivity = grid.zeros()?;
        conductivity.fill(Paint::PLAIN.conductivity)?;
        let [heating, rhs, temperature] = [grid.zeros()?, grid.zeros()?, grid.zeros()?];
        Ok(Self {
            shaders: Shaders::new(state, [&temperature, &conductivity]),
            cells: vec![Paint::PLAIN; grid.cells()],
            is_repainted: false,
            operator: operator(&conductivity)?,
            solver: None,
            building: None,
            current: None,
            last: Record::default(),
            steps: 0,
            conductivity,
            heating,
            rhs,
            temperature,
        })
    }

    pub fn extent(&self) -> [usize; 2] {
        let [nx, ny, _] = self.temperature.grid().extent();
        [nx, ny]
    }

    /// `centre` and `radius` are in widths of the plate.
    pub fn dab(&mut self, centre: [f32; 2], radius: f32, paint: Paint) {
        let [nx, ny] = self.extent();
        let ([x, y], radius) = (centre.map(|at| at * nx as f32), radius * nx as f32);
        let near =
            |at: f32, cells: usize| (at - radius) as usize..cells.min((at + radius) as usize + 1);
        for (i, j) in near(y, ny).flat_map(|j| near(x, nx).map(move |i| (i, j))) {
            if (i as f32 + 0.5 - x).hypot(j as f32 + 0.5 - y) <= radius {
                self.is_repainted |= std::mem::replace(&mut self.cells[i + nx * j], paint) != paint;
            }
        }
    }

    pub fn use_method(&mut self, method: Method) {
        let operator = self.operator.clone();
        self.building =
            Some(std::thread::spawn(move || Solver::new(&*operator, &SolverOptions::new(method))));
    }

    pub fn is_building(&self) -> bool {
        self.building.is_some()
    }

    /// Takes up new paint and a new solver. A solve that is under way goes on from what it has reached.
    pub fn update(&mut self) -> Result<()> {
        let built = self.building.take_if(|building| building.is_finished());
        if built.is_none() && !self.is_repainted {
            return Ok(());
        }
        self.solver.iter_mut().try_for_each(Solver::cancel)?;
        if let Some(built) = built {
            self.solver = Some(built.join().expect("building does not panic")?);
        }
        if std::mem::take(&mut self.is_repainted) {
            let (cells, [nx, _]) = (&self.cells, self.extent());
            let upload = |field: &mut Field, value: fn(&Paint) -> f64| {
                field.write_rows(|[x, y, _], row| {
                    row.iter_mut()
                        .zip(&cells[x + nx * y..])
                        .for_each(|(cell, paint)| *cell = value(paint));
                })
            };
            upload(&mut self.conductivity, |paint| paint.conductivity)?;
            upload(&mut self.heating, |paint| paint.heating)?;
            self.operator = operator(&self.conductivity)?;
        }
        self.solver.iter_mut().try_for_each(|solver| solver.set_operator(&*self.operator))
    }

    /// Works on the current step for about `budget`, or until it is done.
    pub fn advance(&mut self, budget: Duration) -> Result<()> {
        let (started, Some(solver)) = (Instant::now(), &mut self.solver) else { return Ok(()) };
        if self.current.is_none() {
            self.rhs.copy_from(&self.heating)?;
            self.rhs.axpy(1.0 / DT, &self.temperature)?;
        }
        let mut record = self.current.take().unwrap_or_default();
        if solver.progress().is_none() {
            record.residuals.clear();
            solver.start(&self.rhs, &mut self.temperature, Stop::relative_to_initial(TOLERANCE))?;
        }
        let is_done = loop {
            match solver.advance_for(PIECE)? {
                Status::Running(progress) => {
                    record.residuals.push((progress.iterations, progress.measure))
                }
                Status::Converged(report) => {
                    record.residuals.insert(0, (0, report.initial_residual));
                    record.residuals.push((report.iterations, report.measure));
                    break true;
                }
            }
            if started.elapsed() + PIECE > budget {
                break false;
            }
        };
        record.time += started.elapsed();
        match is_done {
            true => (self.last, self.steps) = (record, self.steps + 1),
            false => self.current = Some(record),
        }
        Ok(())
    }
}

fn operator(conductivity: &Field) -> Result<Arc<Diffusion>> {
    let builder = Diffusion::new(conductivity.grid()).conductivity(conductivity).shift(1.0 / DT);
    builder.sides(Sides::all(Condition::Dirichlet(0.0))).build().map(Arc::new)
}
