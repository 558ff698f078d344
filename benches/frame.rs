//! What a desktop tool's frame has to pay: a warm step, new coefficients, and the overrun of a budget.

use std::time::{Duration, Instant};

use halocline::{Diffusion, Field, Gpus, Grid, Precision, Result, Solver, Status, Stop, wgpu};

const TOLERANCE: f64 = 1e-8;
const DT: f64 = 0.004;
const BUDGET: Duration = Duration::from_millis(4);

/// As in TeaLeaf's benchmark: the hot end of a channel that conducts 1,000 times better.
struct Channel {
    side: usize,
    k: Vec<f64>,
    conductivity: Field,
    rhs: Field,
    u: Field,
}

impl Channel {
    fn new(gpus: &Gpus, side: usize) -> Result<Self> {
        let grid = Grid::new(gpus, [side; 2])?.spacing([10.0 / side as f64 / DT.sqrt(); 2]);
        let tenths =
            || (0..side * side).map(|cell| (10 * (cell % side) / side, 10 * (cell / side) / side));
        let is_channel = |place| matches!(place, (0..6, 1) | (5, 2..7) | (5.., 7));
        let k: Vec<_> = tenths().map(|place| if is_channel(place) { 10.0 } else { 0.01 }).collect();
        let u: Vec<_> = tenths().map(|place| if place == (0, 1) { 2.5 } else { 0.01 }).collect();
        Ok(Self {
            side,
            conductivity: grid.upload(&k)?,
            rhs: grid.zeros()?,
            u: grid.upload(&u)?,
            k,
        })
    }

    fn operator(&self) -> Result<Diffusion> {
        Diffusion::new(self.u.grid()).conductivity(&self.conductivity).shift(1.0).build()
    }

    fn start(&mut self, solver: &mut Solver) -> Result<()> {
        self.rhs.copy_from(&self.u)?;
        solver.start(&self.rhs, &mut self.u, Stop::relative_to_rhs(TOLERANCE))
    }

    /// Forms the last step's residual on the host.
    fn verify(&self) -> Result<()> {
        let (n, k, b, u) = (self.side, &self.k, self.rhs.download()?, self.u.download()?);
        let mut residual: Vec<_> = b.iter().zip(&u).map(|(b, u)| b - u).collect();
        let across = (0..n * n).filter(|cell| cell % n > 0).map(|cell| (cell - 1, cell));
        for (low, high) in across.chain((n..n * n).map(|cell| (cell - n, cell))) {
            let weight = 2.0 / (1.0 / k[low] + 1.0 / k[high]) * DT * (n as f64 / 10.0).powi(2);
            residual[low] += weight * (u[high] - u[low]);
            residual[high] -= weight * (u[high] - u[low]);
        }
        let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
        assert!(norm(&residual) <= 1.01 * TOLERANCE * norm(&b), "the answer is wrong");
        Ok(())
    }
}

/// Sums up the later half of the samples. The first half warm the device up.
fn report(name: &str, mut samples: Vec<Duration>) {
    let mut samples = samples.split_off(samples.len() / 2);
    samples.sort();
    let [median, tail, most] =
        [50, 99, 100].map(|share| samples[(samples.len() - 1) * share / 100]);
    println!("  {name}: median {median:.2?}, 99 % within {tail:.2?}, slowest {most:.2?}");
}

fn timed<T>(samples: &mut Vec<Duration>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    work().inspect(|_| samples.push(started.elapsed()))
}

fn measure(gpus: &Gpus) -> Result<()> {
    let is_software = gpus.adapters()[0].is_software();
    let (sides, steps) = if is_software { ([128, 256], 4) } else { ([1024, 2048], 400) };
    println!("{}, {}", gpus.adapters()[0], gpus.arithmetic(Precision::Double));
    for side in sides {
        let mut channel = Channel::new(gpus, side)?;
        let mut solver = Solver::auto(&channel.operator()?)?;
        let [mut whole, mut changes, mut calls] = Default::default();
        for _ in 0..steps {
            timed(&mut whole, || {
                channel.start(&mut solver)?;
                while let Status::Running(_) = solver.advance()? {}
                Ok(())
            })?;
        }
        channel.verify()?;
        for _ in 0..steps / 2 {
            timed(&mut changes, || solver.set_operator(&channel.operator()?))?;
            channel.start(&mut solver)?;
            while let Status::Running(_) = timed(&mut calls, || solver.advance_for(BUDGET))? {}
        }
        channel.verify()?;
        report(&format!("{side}², a step"), whole);
        report(&format!("{side}², a new operator"), changes);
        report(&format!("{side}², a call with {BUDGET:?}"), calls);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    measure(&Gpus::best()?)?;
    // As a host opens it: WebGPU's default limits, and no f64.
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle().with_env());
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&options))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    Ok(measure(&Gpus::borrow(&device, &queue))?)
}
