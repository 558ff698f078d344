//! The means of a field over the pieces on which an operator is singular.
//!
//! A piece's cells are dealt into bundles. The device sums each bundle, and the host adds those up.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::array::Field;
use crate::gpu::{Buffer, Command, Kernel, Readback, Shader, mirrors};
use crate::grid::{Grid, Reduction};
use crate::solve::operator::Pieces;

const MEANS: Kernel = Kernel("solve/driver/means");
const THREADS: usize = 64;
/// A workgroup goes round its loop about this often, at most.
const MOST_LOOP_ITERATIONS: usize = 64;

/// Mirrors `Bundle` in shaders/solve/driver/means.wgsl.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bundle {
    first: u32,
    end: u32,
    is_void: u32,
}
mirrors!(Bundle, "Bundle" in "solve/driver/means": first, end, is_void);

/// What a field holds, which tells how volumes enter its mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::solve) enum Quantity {
    /// Plain values, such as u.
    Value,
    /// Values that have been multiplied by the volumes, such as a residual.
    Load,
}

/// One subdomain's bundles.
#[derive(Debug)]
struct PartBundles {
    /// The indices of the device and the subdomain, among this process's.
    device: usize,
    subdomain: usize,
    /// The piece of each bundle.
    pieces: Vec<usize>,
    segments: Buffer,
    bundles: Buffer,
    partials: Buffer,
    readback: Readback,
}

#[derive(Debug)]
pub(in crate::solve) struct Means {
    grid: Grid,
    parts: Vec<PartBundles>,
    /// The cells' volumes over their mean, if they differ.
    volumes: Option<Field>,
}

impl Means {
    pub fn new(grid: &Grid, pieces: &Pieces) -> Result<Self> {
        let partition = grid.partition();
        let mut segments = vec![Vec::new(); partition.local.len()];
        for segment in &pieces.segments {
            let (own, length) = (&mut segments[segment.part as usize], segment.cells.len());
            for done in (0..length).step_by(THREADS * MOST_LOOP_ITERATIONS) {
                own.push((
                    segment.piece,
                    [
                        segment.start + done as u32,
                        (length - done).min(THREADS * MOST_LOOP_ITERATIONS) as u32,
                    ],
                ));
            }
        }
        let numbered = grid.local_parts().zip(segments).enumerate();
        let parts = numbered.filter(|(_, (_, segments))| !segments.is_empty()).map(
            |(subdomain, ((device, _), segments))| {
                PartBundles::new(grid, pieces, device, subdomain, segments)
            },
        );
        let mut volumes = grid.is_uneven().then(|| grid.zeros()).transpose()?;
        if let Some(volumes) = &mut volumes {
            volumes.fill(1.0)?;
            grid.weigh(volumes, false)?;
        }
        let means = Self { grid: grid.clone(), parts: parts.collect::<Result<_>>()?, volumes };
        for (entry, is_weighted) in
            ["sum_up", "subtract"].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            grid.gpus().pipelines(&means.shader(entry, is_weighted))?;
        }
        Ok(means)
    }

    fn shader(&self, entry: &'static str, is_weighted: bool) -> Shader {
        let shader = Reduction::Sums(2).added_to(MEANS.shader(self.grid.number_type()));
        let is_weighted = is_weighted && self.volumes.is_some();
        shader.constant("THREADS", THREADS).constant("WEIGHTED", is_weighted).entry(entry)
    }

    fn run(&self, entry: &'static str, field: &Field, is_weighted: bool) -> Result<()> {
        let gpus = self.grid.gpus();
        let pipelines = gpus.pipelines(&self.shader(entry, is_weighted))?;
        let dispatches = self.parts.iter().map(|part| {
            let volumes = self.volumes.as_ref().map(|field| &field.store.buffers[part.subdomain]);
            let buffers = [
                ("volumes", volumes.unwrap_or(&part.segments)),
                ("segments", &part.segments),
                ("bundles", &part.bundles),
                ("partials", &part.partials),
                ("values", &field.store.buffers[part.subdomain]),
            ];
            let gpu = &gpus.local()[part.device];
            gpu.dispatch(&pipelines[part.device], &buffers, gpu.folded(part.pieces.len() as u32))
        });
        gpus.submit([&Command::new(dispatches.collect::<Result<_>>()?, 0)])
    }

    /// Each piece's sum of the values times their volumes, and of the magnitudes of those.
    pub fn sums(
        &mut self,
        pieces: &Pieces,
        field: &Field,
        quantity: Quantity,
    ) -> Result<Vec<[f64; 2]>> {
        self.run("sum_up", field, quantity == Quantity::Value)?;
        for PartBundles { readback, partials, .. } in &mut self.parts {
            readback.request(partials, 0..partials.bytes())?;
        }
        let add = |sum: &mut [f64; 2], more: [f64; 2]| *sum = [sum[0] + more[0], sum[1] + more[1]];
        let mut own = vec![[0.0; 2]; pieces.all.len()];
        for part in &mut self.parts {
            let mut partials = vec![[0.0; 2]; part.pieces.len()];
            let precision = self.grid.number_type();
            part.readback.receive(|bytes| precision.decode(bytes, partials.as_flattened_mut()))?;
            part.pieces.iter().zip(partials).for_each(|(&piece, more)| add(&mut own[piece], more));
        }
        let mut sums = vec![[0.0; 2]; own.len()];
        for (index, more) in self.grid.gpus().all_gather_concat(own)?.into_iter().enumerate() {
            add(&mut sums[index % pieces.all.len()], more);
        }
        Ok(sums)
    }

    /// Queues the subtraction of the means that `sums` give, and sets void cells to zero.
    pub fn subtract(
        &self,
        pieces: &Pieces,
        sums: &[[f64; 2]],
        field: &Field,
        quantity: Quantity,
    ) -> Result<()> {
        let precision = self.grid.number_type();
        for part in &self.parts {
            let mean = |&piece: &usize| sums[piece][0] / pieces.all[piece].volume;
            let means: Vec<_> = part.pieces.iter().map(mean).collect();
            let bytes = precision.encoded(&means);
            self.grid.gpus().local()[part.device].write(&part.partials, 0, &bytes)?;
        }
        self.run("subtract", field, quantity == Quantity::Load)
    }
}

impl PartBundles {
    /// Each of `segments` has its piece, its first index and its length.
    fn new(
        grid: &Grid,
        all: &Pieces,
        device: usize,
        subdomain: usize,
        mut segments: Vec<(usize, [u32; 2])>,
    ) -> Result<Self> {
        segments.sort_by_key(|&(piece, _)| piece);
        let (mut bundles, mut pieces, mut iterations) = (Vec::<Bundle>::new(), Vec::new(), 0);
        for (index, &(piece, [_, length])) in (0..).zip(&segments) {
            if pieces.last() != Some(&piece) || iterations >= MOST_LOOP_ITERATIONS {
                let is_void = all.all[piece].is_void.into();
                bundles.push(Bundle { first: index, end: index, is_void });
                pieces.push(piece);
                iterations = 0;
            }
            bundles.last_mut().expect("one has been begun").end += 1;
            iterations += (length as usize).div_ceil(THREADS);
        }
        let segments: Vec<_> = segments.into_iter().map(|(_, segment)| segment).collect();
        let gpu = &grid.gpus().local()[device];
        let partial_bytes = (2 * bundles.len() * grid.number_type().bytes()) as u64;
        Ok(Self {
            device,
            subdomain,
            pieces,
            segments: gpu.buffer_with(&segments)?,
            bundles: gpu.buffer_with(&bundles)?,
            partials: gpu.buffer(partial_bytes)?,
            readback: Readback::new(gpu, partial_bytes)?,
        })
    }
}
