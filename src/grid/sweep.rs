//! Kernels that pass once over a grid, in tiles, and the reductions that they start.

use std::sync::Arc;

use super::tiles::Tiles;
use super::{Grid, TileGrid, Tiling, Window};
use crate::Result;
use crate::gpu::{Buffer, Command, Kernel, PerKind, Pipeline, Program, Shader, Shared};

const SUBTOTALS: Kernel = Kernel("grid/subtotals");
/// From this cost on, a pass of their own repays the subdomains of one device.
const LEAST_COST_FOR_OWN_PASS: u64 = 1_000_000;

/// What a kernel reduces over the grid, and how many of them.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Reduction {
    Sums(u32),
    /// Maxima of numbers that are not negative.
    Maxima(u32),
    /// Maxima of numbers of either sign. Zeros are passed over, since that is what threads without cells give.
    NonzeroMaxima(u32),
}

impl Reduction {
    pub fn count(self) -> u32 {
        let (Self::Sums(count) | Self::Maxima(count) | Self::NonzeroMaxima(count)) = self;
        count
    }

    pub fn added_to(self, shader: Shader) -> Shader {
        shader
            .constant("SUMS", self.count())
            .constant("MAXIMA", !matches!(self, Self::Sums(_)))
            .constant("SKIPS_ZEROS", matches!(self, Self::NonzeroMaxima(_)))
    }
}

/// What a kernel's name for a buffer stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Bind<'a> {
    /// Each subdomain sees its device's copy.
    Shared(&'a Shared),
    /// One buffer for each of this process's subdomains.
    Parts(&'a [Buffer]),
}

impl<'a> From<&'a Shared> for Bind<'a> {
    fn from(shared: &'a Shared) -> Self {
        Self::Shared(shared)
    }
}

/// A compiled kernel with its tiling. Binding it to fields allocates no device memory.
#[derive(Debug)]
pub(crate) struct Sweep {
    grid: Grid,
    /// One for each of this process's devices.
    pipelines: Vec<Arc<Pipeline>>,
    stages: Vec<Vec<Launch>>,
    cost: u64,
    /// Each device's tiles' results.
    partials: Option<(Vec<Buffer>, Reduction)>,
}

/// One box's dispatch.
#[derive(Debug)]
struct Launch {
    /// The device and the part are counted among this process's.
    device: usize,
    part: usize,
    tiles: Buffer,
    groups: [u32; 2],
}

impl Sweep {
    pub fn new(grid: &Grid, shader: Shader, tiling: impl Into<PerKind<Tiling>>) -> Result<Self> {
        Self::over(grid, shader, tiling, Window::WHOLE, None)
    }

    /// A sweep whose kernel calls `publish`.
    pub fn reducing(
        grid: &Grid,
        shader: Shader,
        tiling: impl Into<PerKind<Tiling>>,
        what: Reduction,
    ) -> Result<Self> {
        Self::over(grid, shader, tiling, Window::WHOLE, Some(what))
    }

    pub fn over(
        grid: &Grid,
        shader: Shader,
        tiling: impl Into<PerKind<Tiling>>,
        window: Window,
        reduction: Option<Reduction>,
    ) -> Result<Self> {
        Self::shaped(grid, shader, tiling.into().map(Tiling::shape), window, reduction)
    }

    /// A sweep whose kernel lays `threads`, in lines of `width`, over its tile in a way of its own.
    pub fn shaped(
        grid: &Grid,
        shader: Shader,
        shapes: PerKind<([u32; 2], TileGrid)>,
        window: Window,
        reduction: Option<Reduction>,
    ) -> Result<Self> {
        let (gpus, partition) = (grid.gpus.local(), grid.partition());
        let mut tile_counts = vec![0; gpus.len()];
        let mut stages: Vec<_> = (0..window.stages()).map(|_| Vec::new()).collect();
        for (stage, launches) in stages.iter_mut().enumerate() {
            for (index, (device, part)) in grid.local_parts().enumerate() {
                let (gpu, (_, tile)) = (&gpus[device], shapes.on(&gpus[device]));
                for corners in window.boxes(partition, part, stage) {
                    let tiles = Tiles::of(partition, part, gpu, corners, tile, tile_counts[device]);
                    tile_counts[device] += tiles.count;
                    let groups = gpu.folded(tiles.count);
                    launches.push(Launch {
                        device,
                        part: index,
                        tiles: gpu.buffer_of(&tiles)?,
                        groups,
                    });
                }
            }
        }
        let partials = reduction.map(|what| {
            let tile_bytes = u64::from(what.count()) * grid.precision.bytes() as u64;
            // A device without cells still takes part, with zeros.
            let buffers = gpus.iter().zip(&tile_counts);
            let buffers =
                buffers.map(|(gpu, &tiles)| gpu.buffer(u64::from(tiles.max(1)) * tile_bytes));
            Ok((buffers.collect::<Result<_>>()?, what))
        });
        Ok(Self {
            grid: grid.clone(),
            pipelines: grid
                .gpus
                .pipelines_of(|gpu| Self::completed(shader.clone(), shapes.on(gpu).0, reduction))?,
            stages,
            cost: partition.most_cells_per_site() * u64::from(shapes.1.work),
            partials: partials.transpose()?,
        })
    }

    /// The shader as it is compiled, for workgroups of this width and this many threads.
    pub fn completed(
        shader: Shader,
        [width, threads]: [u32; 2],
        reduction: Option<Reduction>,
    ) -> Shader {
        let shader = match reduction {
            Some(what) => what.added_to(shader),
            None => shader,
        };
        shader.constant("WIDTH", width).constant("THREADS", threads)
    }

    /// Takes each device's subdomains from the last to the first.
    pub fn backwards(mut self) -> Self {
        self.stages.iter_mut().for_each(|launches| launches.reverse());
        self
    }

    /// One command for each stage, which runs the kernel on these buffers, named as in its WGSL.
    pub fn bind(&self, bindings: &[(&str, Bind<'_>)]) -> Result<Program> {
        let dispatch = |&Launch { device, part, ref tiles, groups }: &Launch| {
            let mut buffers = vec![("tiles", tiles)];
            buffers
                .extend(self.partials.iter().map(|(partials, _)| ("partials", &partials[device])));
            buffers.extend(bindings.iter().map(|&(name, bind)| match bind {
                Bind::Shared(shared) => (name, shared.on(device)),
                Bind::Parts(buffers) => (name, &buffers[part]),
            }));
            self.grid.gpus.local()[device].dispatch(&self.pipelines[device], &buffers, groups)
        };
        let command = |(stage, launches): (usize, &Vec<Launch>)| {
            let dispatches = launches.iter().map(dispatch).collect::<Result<_>>()?;
            Ok(match if stage == 0 { self.cost } else { 0 } {
                cost @ LEAST_COST_FOR_OWN_PASS.. if self.partials.is_none() => {
                    Command::side_by_side(dispatches, cost)
                }
                cost => Command::new(dispatches, cost),
            })
        };
        self.stages.iter().enumerate().map(command).collect()
    }

    /// Finishes this sweep's reduction with one workgroup on every device, whose kernel calls `gather`
    /// and leaves the outcome in the first of `buffers`. All devices end with the same bits there.
    pub fn finish(&self, shader: Shader, buffers: &[(&str, &Shared)]) -> Result<Program> {
        let (partials, what) = self.partials.as_ref().expect("only reducing sweeps are finished");
        let gpus = &self.grid.gpus;
        if gpus.sites().len() == 1 {
            return Ok(vec![self.gather_command(shader, *what, partials.iter(), buffers)?]);
        }
        let bytes = u64::from(what.count()) * self.grid.precision.bytes() as u64;
        let (own, all) = (gpus.shared(bytes)?, gpus.shared(bytes * gpus.sites().len() as u64)?);
        let subtotals = SUBTOTALS.shader(self.grid.precision);
        let mut program =
            vec![self.gather_command(subtotals, *what, partials.iter(), &[("subtotals", &own)])?];
        program.extend(own.gather_into(&all)?);
        let gathered = (0..gpus.local().len()).map(|device| all.on(device));
        program.push(self.gather_command(shader, *what, gathered, buffers)?);
        // Drivers round a division differently, and could disagree on when to stop.
        if !gpus.are_alike() {
            program.extend(buffers[0].1.broadcast()?);
        }
        Ok(program)
    }

    fn gather_command<'a>(
        &self,
        shader: Shader,
        what: Reduction,
        partials: impl Iterator<Item = &'a Buffer>,
        buffers: &[(&str, &Shared)],
    ) -> Result<Command> {
        let gpus = &self.grid.gpus;
        let thread_bytes = what.count() * self.grid.precision.bytes() as u32;
        let shader = what.added_to(shader);
        let dispatches = partials.enumerate().map(|(device, partials)| {
            let gpu = &gpus.local()[device];
            let threads = match partials.bytes() / u64::from(thread_bytes) {
                _ if gpu.adapter.is_software() => 32,
                2048.. if gpus.fits_workgroup(1024, 1024 * thread_bytes) => 1024,
                _ => 256,
            };
            let own = buffers.iter().map(|&(name, shared)| (name, shared.on(device)));
            let buffers: Vec<_> = own.chain([("partials", partials)]).collect();
            gpu.dispatch(
                &gpu.pipeline(&shader.clone().constant("THREADS", threads))?,
                &buffers,
                [1, 1],
            )
        });
        Ok(Command::new(dispatches.collect::<Result<_>>()?, self.cost / 256))
    }
}
