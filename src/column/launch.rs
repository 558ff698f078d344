//! A column kernel in one shape, ready to be bound to arrays.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::Columns;
use super::bundle::Bundle;
use super::columns::Chunk;
use crate::Result;
use crate::gpu::{Buffer, Command, PerKind, Pipeline, Precision, Program, Shader, Shared, mirrors};

/// A workgroup of `threads` that takes `columns` whole columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub threads: u32,
    pub columns: u32,
}

impl Shape {
    /// The places that each thread takes, in a kernel that stages its columns.
    pub fn items(self, levels: usize) -> u32 {
        (self.columns * levels as u32).div_ceil(self.threads)
    }

    /// The distance between columns in workgroup memory. An odd one spreads them over the banks.
    pub fn stride(self, levels: usize) -> u32 {
        levels as u32 | u32::from(self.columns > 1)
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} threads, {} columns", self.threads, self.columns)
    }
}

/// Mirrors `Chunk` in shaders/column/columns.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ChunkUniforms {
    cells: u32,
    plane: u32,
    fold: u32,
    index: u32,
}
mirrors!(ChunkUniforms, "Chunk" in "column/columns": cells, plane, fold, index);

/// What a kernel's name for a buffer stands for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Bind<'a> {
    /// Each chunk sees its own buffer.
    Bundle(&'a Bundle),
    Shared(&'a Shared),
}

#[derive(Debug)]
pub(super) struct Launch {
    columns: Columns,
    /// One for each device.
    pipelines: Vec<Arc<Pipeline>>,
    /// Each chunk with its uniforms and workgroups.
    chunks: Vec<(Chunk, Buffer, [u32; 2])>,
}

impl Launch {
    pub fn new(
        columns: &Columns,
        shader: Shader,
        shapes: impl Into<PerKind<Shape>>,
    ) -> Result<Self> {
        let (gpus, levels, shapes) = (columns.gpus.local(), columns.levels, shapes.into());
        // Copies of emulated arithmetic gain nothing, and can take minutes to compile.
        let shader = shader
            .unrolling(columns.gpus.arithmetic(columns.precision) != Precision::Emulated)
            .constant("LEVELS", levels);
        let shaped = |shape: Shape| {
            shader
                .clone()
                .constant("THREADS", shape.threads)
                .constant("COLUMNS", shape.columns)
                .constant("ITEMS", shape.items(levels))
                .constant("STRIDE", shape.stride(levels))
        };
        let chunks = (0..).zip(columns.chunks()).map(|(index, chunk)| {
            let (gpu, cells) = (&gpus[chunk.device], chunk.cells.len() as u32);
            let groups = gpu.folded(cells.div_ceil(shapes.on(gpu).columns));
            let uniforms =
                ChunkUniforms { cells, plane: chunk.plane as u32, fold: groups[0], index };
            Ok((chunk, gpu.buffer_of(&uniforms)?, groups))
        });
        Ok(Self {
            columns: columns.clone(),
            pipelines: columns.gpus.pipelines_of(|gpu| shaped(shapes.on(gpu)))?,
            chunks: chunks.collect::<Result<_>>()?,
        })
    }

    /// One dispatch for each chunk, on these buffers, named as in the WGSL.
    pub fn bind(&self, bindings: &[(&str, Bind<'_>)]) -> Result<Program> {
        let dispatch = |(index, (chunk, uniforms, groups)): (usize, &(Chunk, Buffer, [u32; 2]))| {
            let mut buffers = vec![("chunk", uniforms)];
            buffers.extend(bindings.iter().map(|&(name, bind)| match bind {
                Bind::Bundle(bundle) => (name, &bundle.buffers[index]),
                Bind::Shared(shared) => (name, shared.on(chunk.device)),
            }));
            let gpu = &self.columns.gpus.local()[chunk.device];
            let dispatch = gpu.dispatch(&self.pipelines[chunk.device], &buffers, *groups)?;
            Ok(Command::new(vec![dispatch], chunk.plane as u64))
        };
        self.chunks.iter().enumerate().map(dispatch).collect()
    }

    /// Queues the kernel.
    pub fn run(&self, bindings: &[(&str, Bind<'_>)]) -> Result<()> {
        self.columns.gpus.enqueue(&self.bind(bindings)?)
    }
}
