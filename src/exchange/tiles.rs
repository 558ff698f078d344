//! Chooses the tile of a move: a model ranks them, and the tuner times the best.

use super::boxes::BoxMove;
use super::mover::{Mover, TILED, Tile};
use crate::Result;
use crate::gpu::{Buffer, Command, Gpus, Precision, Readback};
use crate::tune::{Subject, Trial, Tuner, Workgroup, Workload, fitting};

/// How often a move is taken to run, which decides whether quick tuning pays.
const EXPECTED_CALLS: f64 = 10_000.0;
/// What a sample moves at most, on a GPU and on a software adapter. Both are far past the caches.
const SAMPLE_BYTES: (usize, usize) = (512 << 20, 8 << 20);

/// The mover for boxes like `typical`. All ranks of `gpus` call it with the same box.
pub(super) fn choose(
    gpus: &Gpus,
    tuner: &Tuner,
    typical: &BoxMove,
    element_bytes: usize,
) -> Result<Mover> {
    let typical = typical.simplified();
    let trial = |gpus: Gpus, _| TileTrial::new(&gpus, typical.extent, element_bytes);
    let tile = match fitting(gpus, trial(gpus.clone(), None).candidates()).first() {
        Some(&tile) if !typical.transposes() => tile.into(),
        _ => {
            let job_bytes = 2.0 * (typical.len() * element_bytes) as f64 * EXPECTED_CALLS;
            tuner.choose_for(gpus, trial, job_bytes)?
        }
    };
    Ok(Mover { element_bytes, converts: false, tile })
}

/// What reports call elements of this size.
pub(super) fn precision_of(element_bytes: usize) -> Precision {
    if element_bytes == 4 { Precision::Single } else { Precision::Double }
}

/// Every tile of 4 to 16 KiB whose threads take 16 to 128 bytes each. Larger ones leave too few in flight.
fn all(element_bytes: usize) -> Vec<Tile> {
    let sides = || (2..=8).map(|power| 1 << power);
    let shapes = sides().flat_map(|read| sides().map(move |written| [read, written]));
    let tiles = shapes.flat_map(|sides| [128, 256, 512].map(|threads| Tile { sides, threads }));
    let is_sensible = |tile: &Tile| {
        let bytes = tile.len() * element_bytes;
        (4 << 10..=16 << 10).contains(&bytes) && (16..=128).contains(&(bytes / tile.threads))
    };
    tiles.filter(is_sensible).collect()
}

/// The time that `tile` is expected to take, as a multiple of a copy's.
fn modelled_cost(tile: Tile, extent: [usize; 3], element_bytes: usize) -> f64 {
    let covered =
        (tile.count(extent) * tile.len()) as f64 / extent.iter().product::<usize>() as f64;
    // Each stretch of memory that is started wastes some bytes, and most if it writes part of a sector.
    let wasted = [12.0, if (extent[1] * element_bytes).is_multiple_of(32) { 16.0 } else { 64.0 }];
    let starts =
        |axis: usize| wasted[axis] / (tile.sides[axis].min(extent[axis]) * element_bytes) as f64;
    let doublings = |value: usize, best: f64| (value as f64 / best).log2().abs();
    let thread_bytes = tile.len() * element_bytes / tile.threads;
    let unusual = 0.04 * doublings(thread_bytes, 64.0) + 0.02 * doublings(tile.threads, 256.0);
    covered.sqrt() * (1.0 + starts(0) + starts(1) + unusual)
}

/// Whether tiles transpose arrays rightly, at each size of element and alignment. `pick` chooses their indices,
/// given their count.
pub(crate) fn agrees_with_host(gpus: &Gpus, pick: impl Fn(usize) -> Vec<usize>) -> Result<bool> {
    let mut agrees = true;
    for (element_bytes, [read, written]) in
        [(4, [4, 4]), (4, [2, 1]), (4, [1, 4]), (8, [2, 2]), (8, [1, 1]), (16, [1, 1])]
    {
        let extent = [256 + read, 256 + written, 1];
        let mut trial = TileTrial::new(gpus, extent, element_bytes);
        let tiles = fitting(gpus, trial.candidates());
        for index in pick(tiles.len()) {
            agrees &= trial.verify(tiles[index])?;
        }
    }
    Ok(agrees)
}

pub(super) struct TileTrial {
    gpus: Gpus,
    /// The extent of a simplified move.
    extent: [usize; 3],
    element_bytes: usize,
    /// The source and the destination that all workloads share.
    scratch: Option<[Buffer; 2]>,
}

impl TileTrial {
    pub fn new(gpus: &Gpus, extent: [usize; 3], element_bytes: usize) -> Self {
        Self { gpus: gpus.clone(), extent, element_bytes, scratch: None }
    }

    fn command(&self, tile: Tile, moved: &BoxMove, buffers: [&Buffer; 2]) -> Result<Command> {
        let mover = Mover { element_bytes: self.element_bytes, converts: false, tile: tile.into() };
        Ok(Command::new(
            vec![mover.dispatch(self.gpus.first(), moved, buffers)?],
            moved.len() as u64,
        ))
    }
}

impl Trial for TileTrial {
    type Variant = Tile;

    fn subject(&self) -> Subject {
        let [read, written] = BoxMove::transposing(self.extent).lanes(self.element_bytes);
        let kernel = format!("transpose/{}-byte/{read}-{written}-lanes", self.element_bytes);
        Subject::new(&kernel, &TILED.text(), precision_of(self.element_bytes), self.extent)
    }

    fn candidates(&self) -> Vec<(Tile, Workgroup)> {
        let cost = |tile: &Tile| modelled_cost(*tile, self.extent, self.element_bytes);
        let mut tiles = all(self.element_bytes);
        tiles.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        let needs = |tile: Tile| {
            Workgroup::new(tile.threads as u32, (tile.len() * self.element_bytes) as u32)
        };
        tiles.into_iter().map(|tile| (tile, needs(tile))).collect()
    }

    /// Checks whole and partial tiles, with the alignment of the real move.
    fn verify(&mut self, tile: Tile) -> Result<bool> {
        let [across, down] = [0, 1].map(|axis| tile.sides[axis] + 4 + self.extent[axis] % 4);
        let (moved, words) = (BoxMove::transposing([across, down, 2]), self.element_bytes / 4);
        let numbered: Vec<u32> = (1..=(moved.len() * words) as u32).collect();
        let gpu = self.gpus.first();
        let source = gpu.buffer_with(&numbered)?;
        let destination = gpu.buffer(source.bytes())?;
        gpu.submit([&self.command(tile, &moved, [&source, &destination])?])?;
        let mut readback = Readback::new(gpu, source.bytes())?;
        readback.request(&destination, 0..source.bytes())?;
        let answer: Vec<u32> = readback.receive(bytemuck::pod_collect_to_vec)?;
        Ok(answer.chunks(words).enumerate().all(|(index, element)| {
            let place = [index / down % across, index % down, index / down / across];
            *element == numbered[moved.source.index(place) * words..][..words]
        }))
    }

    fn workload(&mut self, tile: Tile) -> Result<Workload> {
        let gpu = self.gpus.first();
        let most = if gpu.adapter.is_software() { SAMPLE_BYTES.1 } else { SAMPLE_BYTES.0 };
        let mut extent = self.extent;
        while extent.iter().product::<usize>() * self.element_bytes > most {
            let longest = extent.iter_mut().max().expect("there are three");
            *longest = *longest / 8 * 4 + *longest % 4;
        }
        let moved = BoxMove::transposing(extent);
        let bytes = moved.len() * self.element_bytes;
        let [source, destination] = match self.scratch.clone() {
            Some(scratch) => scratch,
            None => {
                self.scratch.insert([gpu.buffer(bytes as u64)?, gpu.buffer(bytes as u64)?]).clone()
            }
        };
        let call = vec![self.command(tile, &moved, [&source, &destination])?];
        let scale = self.extent.iter().product::<usize>() as f64 / moved.len() as f64;
        Ok(Workload::repeating(call, (2 * most / bytes).min(64), 2.0 * bytes as f64).scaled(scale))
    }
}
