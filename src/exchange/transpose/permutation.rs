//! The kernels of a transpose alone, on the caller's buffers.

use crate::exchange::boxes::BoxMove;
use crate::exchange::tiles;
use crate::gpu::{Command, Gpus};
use crate::grid::Placement;
use crate::{Element, Error, Result, Tuner};

const MOST_BLOCKS: usize = 4096;

const ABC: [usize; 3] = [0, 1, 2];
const ACB: [usize; 3] = [0, 2, 1];
const BCA: [usize; 3] = [1, 2, 0];
const CAB: [usize; 3] = [2, 0, 1];
const CBA: [usize; 3] = [2, 1, 0];

/// Where element (a, b, c) is read, and where it is written.
///
/// `bca(e)` is its index in a dense array of extent e with b fastest and a slowest, and so on. n is the
/// extent of the whole array. m, i and o are a [`Block`]'s extent, source and destination. With two axes,
/// `cab` stands for `bca`, since there is only one way to transpose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PermutationKind {
    /// `abc(n)` to `abc(n)`.
    Copy,
    /// `abc(n)` to `bca(n)`.
    Forward,
    /// `abc(n)` to `cab(n)`.
    Backward,
    /// `abc(n)` to `cba(n)`.
    BackwardStart,
    /// `i + acb(m)` to `o + abc(n)`.
    BackwardEnd,
    /// `i + abc(m)` to `o + abc(m)`.
    CopyBlocks,
    /// `i + abc(n)` to `o + abc(m)`.
    Pack,
    /// `i + abc(n)` to `o + bca(m)`.
    PackForward,
    /// `i + abc(n)` to `o + cab(m)`.
    PackBackward,
    /// `i + abc(m)` to `o + abc(n)`.
    Unpack,
    /// `i + cab(m)` to `o + abc(n)`.
    UnpackForward,
    /// `i + bca(m)` to `o + abc(n)`.
    UnpackBackward,
}

impl PermutationKind {
    fn takes_blocks(self) -> bool {
        !matches!(self, Self::Copy | Self::Forward | Self::Backward | Self::BackwardStart)
    }

    /// The move of `block` in an array of extent `n`, of which only the first `axes` are real.
    fn box_of(self, n: [usize; 3], axes: usize, block: Block) -> BoxMove {
        let (m, cab) = (block.extent, if axes == 2 { BCA } else { CAB });
        let (read, written) = match self {
            Self::Copy | Self::CopyBlocks => ((m, ABC), (m, ABC)),
            Self::Forward | Self::PackForward => ((n, ABC), (m, BCA)),
            Self::Backward | Self::PackBackward => ((n, ABC), (m, cab)),
            Self::BackwardStart => ((n, ABC), (m, CBA)),
            Self::BackwardEnd => ((m, ACB), (n, ABC)),
            Self::Pack => ((n, ABC), (m, ABC)),
            Self::Unpack => ((m, ABC), (n, ABC)),
            Self::UnpackForward => ((m, cab), (n, ABC)),
            Self::UnpackBackward => ((m, BCA), (n, ABC)),
        };
        BoxMove {
            extent: m,
            source: Placement::dense(block.source, read.0, read.1),
            destination: Placement::dense(block.destination, written.0, written.1),
        }
    }
}

/// One peer's share of an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    /// The block's elements along each axis. The third is 1 in two dimensions, and a 0 means no work.
    pub extent: [usize; 3],
    /// The element of the source where it starts.
    pub source: usize,
    /// The element of the destination where it starts.
    pub destination: usize,
}

/// Describes a [`Permutation`].
#[derive(Debug, Clone)]
#[must_use]
pub struct PermutationBuilder {
    gpus: Gpus,
    kind: PermutationKind,
    extent: Vec<usize>,
    blocks: Option<Vec<Block>>,
    tuner: Tuner,
}

/// Permutes, packs or unpacks an array between two buffers of your own. Only building it allocates.
///
/// ```
/// use halocline::transpose::{PermutationKind, Permutation};
/// use halocline::{Gpus, wgpu};
///
/// let gpus = Gpus::best()?;
/// let (device, _) = gpus.devices()[0];
/// let [source, destination] = [(); 2].map(|()| {
///     let (size, usage) = (4 * 64 * 48 * 32, wgpu::BufferUsages::STORAGE);
///     device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
/// });
/// Permutation::new(&gpus, PermutationKind::Forward, [64, 48, 32]).build::<f32>(&source, &destination)?.run()?;
/// # Ok::<(), halocline::Error>(())
/// ```
#[derive(Debug)]
pub struct Permutation {
    gpus: Gpus,
    /// `None` for a block that is empty.
    commands: Vec<Option<Command>>,
}

impl Permutation {
    /// Starts to describe a permutation of an array with two or three axes, on the first of [`Gpus::devices`].
    /// Other ranks take no part.
    #[expect(clippy::new_ret_no_self, reason = "it reads as `Permutation::new(..).build(..)`")]
    pub fn new(
        gpus: &Gpus,
        kind: PermutationKind,
        extent: impl AsRef<[usize]>,
    ) -> PermutationBuilder {
        let (gpus, extent) = (gpus.first_alone(), extent.as_ref().to_vec());
        PermutationBuilder { tuner: Tuner::default_for(&gpus), gpus, kind, extent, blocks: None }
    }

    /// Queues the whole permutation.
    ///
    /// # Errors
    /// If the device fails.
    pub fn run(&mut self) -> Result<()> {
        self.gpus.first().enqueue(&self.commands.iter().flatten().cloned().collect::<Vec<_>>())
    }

    /// Queues one block, so that its message can leave while the others are packed.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such block, or a failure of the device.
    pub fn run_block(&mut self, block: usize) -> Result<()> {
        let count = self.commands.len();
        let missing = || Error::Invalid(format!("there are {count} blocks, and no block {block}"));
        self.gpus.first().enqueue(self.commands.get(block).ok_or_else(missing)?.as_slice())
    }
}

impl PermutationBuilder {
    /// Sets the blocks of a kind that has them, up to 4,096. Where two overlap in the destination, the one
    /// that runs later wins.
    pub fn blocks(self, blocks: &[Block]) -> Self {
        Self { blocks: Some(blocks.to_vec()), ..self }
    }

    /// Sets the tuner, as [`SolverOptions::tuner`](crate::SolverOptions::tuner) does.
    pub fn tuner(self, tuner: Tuner) -> Self {
        Self { tuner, ..self }
    }

    /// Binds the permutation to two storage buffers of elements `T`. What no block covers stays as it is.
    ///
    /// # Errors
    /// [`Error::Invalid`] for blocks that the kind lacks or does not take, a block that passes the array or
    /// a buffer, or buffers that are the same or not for storage. [`Error::TooLarge`] for a buffer past the
    /// device's largest binding.
    pub fn build<T: Element>(
        self,
        source: &wgpu::Buffer,
        destination: &wgpu::Buffer,
    ) -> Result<Permutation> {
        if source == destination {
            return Err(Error::Invalid("a permutation needs two different buffers".to_owned()));
        }
        let (gpu, element_bytes) = (self.gpus.first(), size_of::<T>());
        let source = gpu.borrow_buffer(source, u64::MAX, element_bytes, "the source")?;
        let destination =
            gpu.borrow_buffer(destination, u64::MAX, element_bytes, "the destination")?;
        let moves =
            self.moves([&source, &destination].map(|it| it.bytes() / element_bytes as u64))?;
        let largest = moves.iter().flatten().max_by_key(|moved| moved.len());
        let largest = largest.copied().unwrap_or(BoxMove::transposing([1; 3]));
        let mover = tiles::choose(&self.gpus, &self.tuner, &largest, element_bytes)?;
        let command = |moved: &BoxMove| {
            let dispatch = mover.dispatch(gpu, moved, [&source, &destination])?;
            Ok(Command::new(vec![dispatch], mover.cost(moved.len())))
        };
        let commands = moves.iter().map(|moved| moved.as_ref().map(command).transpose());
        Ok(Permutation { commands: commands.collect::<Result<_>>()?, gpus: self.gpus.clone() })
    }

    /// Each block's move, checked against the elements that the two buffers hold.
    fn moves(&self, held: [u64; 2]) -> Result<Vec<Option<BoxMove>>> {
        let (kind, axes) = (self.kind, self.extent.len());
        let extent = super::shape::padded(&self.extent, 1)?;
        let whole = [Block { extent, source: 0, destination: 0 }];
        let blocks = match (&self.blocks, kind.takes_blocks()) {
            (None, false) => &whole[..],
            (Some(blocks), true) if blocks.len() <= MOST_BLOCKS => blocks,
            (_, true) => return Err(Error::Invalid(format!("{kind:?} needs blocks, up to 4,096"))),
            (_, false) => return Err(Error::Invalid(format!("{kind:?} takes no blocks"))),
        };
        let checked = |(index, &block): (usize, &Block)| {
            if block.extent.contains(&0) {
                return Ok(None);
            }
            let name =
                if kind.takes_blocks() { format!("block {index}") } else { "the array".to_owned() };
            let name = format!("{name}, of {:?},", block.extent);
            if kind != PermutationKind::CopyBlocks
                && (0..3).any(|axis| block.extent[axis] > extent[axis])
            {
                return Err(Error::Invalid(format!(
                    "{name} is larger than the array of {extent:?}"
                )));
            }
            let moved = kind.box_of(extent, axes, block);
            let sides = [("source", moved.source), ("destination", moved.destination)];
            for ((role, placement), held) in sides.into_iter().zip(held) {
                let needed = placement.end(block.extent);
                if needed > held.into() {
                    let message =
                        format!("{name} needs {needed} elements of a {role} that has {held}");
                    return Err(Error::Invalid(message));
                }
            }
            Ok(Some(moved))
        };
        blocks.iter().enumerate().map(checked).collect()
    }
}
