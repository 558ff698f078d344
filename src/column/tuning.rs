//! The column kernels' side of tuning: their shapes, and their trial.

use super::Columns;
use super::launch::Shape;
use crate::Result;
use crate::gpu::{Gpus, PerKind, Program, Shader};
use crate::tune::{Subject, Trial, Workgroup, Workload, distance};

/// Two workgroups of any shape and part of a third, for a kernel that stages its columns.
pub(super) fn verified_cells(levels: usize) -> usize {
    2 * (MOST_THREADS * MOST_ITEMS / levels).min(MOST_THREADS) + 3
}

const MOST_THREADS: usize = 512;
/// More places for each thread would not stay in registers.
const MOST_ITEMS: usize = 8;
/// The arrays that shaders/column/sweeps.wgsl stages in workgroup memory.
const STAGED_ARRAYS: u32 = 2;
/// The calls in one timed sample.
const TIMED_CALLS: usize = 4;

pub(super) type Shapes = Vec<(Shape, Workgroup)>;

/// The shape that a kernel which stages its columns is likeliest to want.
#[derive(Debug, Clone, Copy)]
pub(super) struct PreferredShape {
    pub threads: u32,
    pub items: u32,
}

impl PreferredShape {
    /// The candidates, those nearest to this shape first.
    pub fn shapes(self, columns: &Columns) -> Shapes {
        let levels = columns.levels;
        let mut shapes = Vec::new();
        for threads in [32, 64, 128, 256, MOST_THREADS as u32] {
            let filling =
                (1..=MOST_ITEMS as u32).map(|items| (threads * items / levels as u32).min(threads));
            // Multiples of four keep workgroups from sharing cache sectors.
            for count in filling.flat_map(|count| [count / 4 * 4, count]).filter(|&count| count > 0)
            {
                let shape = Shape { threads, columns: count };
                let bytes =
                    STAGED_ARRAYS * count * shape.stride(levels) * columns.precision.bytes() as u32;
                let candidate = (shape, Workgroup::new(threads, bytes));
                if !shapes.contains(&candidate) {
                    shapes.push(candidate);
                }
            }
        }
        shapes.sort_by_key(|(shape, _)| {
            let (items, places) = (shape.items(levels), shape.columns * levels as u32);
            distance([shape.threads, items], [self.threads, self.items])
                + 4 * distance([places], [items * shape.threads])
                + if shape.columns % 4 == 0 { 0 } else { 80 }
        });
        shapes
    }
}

/// The shapes of a kernel with one thread for each column.
pub(super) fn thread_for_column_shapes() -> Shapes {
    let shape = |threads| (Shape { threads, columns: threads }, Workgroup::new(threads, 0));
    [128, 64, 256, 32].map(shape).into()
}

/// A kernel is verified on made-up columns, and timed on the caller's own.
pub(super) struct ColumnTrial<'a> {
    pub columns: &'a Columns,
    pub name: &'a str,
    pub shader: Shader,
    pub shapes: Shapes,
    /// The words that a call moves for each level of a column.
    pub words: usize,
    /// Checks a shape on the first of the given devices.
    pub verify: &'a dyn Fn(&Gpus, Shape) -> Result<bool>,
    /// One call, which changes nothing that the real one will read.
    pub call: &'a dyn Fn(PerKind<Shape>) -> Result<Program>,
}

impl ColumnTrial<'_> {
    pub fn choose(&self) -> Result<PerKind<Shape>> {
        let columns = self.columns;
        let job_bytes = self.call_bytes() * columns.expected_calls as f64;
        columns.tuner.choose_for(
            &columns.gpus,
            |gpus, lead| AdapterTrial { trial: self, gpus, lead },
            job_bytes,
        )
    }

    fn call_bytes(&self) -> f64 {
        let cells = self.columns.cells_a_device() as f64;
        cells * (self.words * self.columns.levels * self.columns.precision.bytes()) as f64
    }
}

/// A trial on the first of `gpus`, with the `lead`'s shape if that is another kind of adapter.
struct AdapterTrial<'a> {
    trial: &'a ColumnTrial<'a>,
    gpus: Gpus,
    lead: Option<Shape>,
}

impl Trial for AdapterTrial<'_> {
    type Variant = Shape;

    fn subject(&self) -> Subject {
        let ColumnTrial { columns, name, shader, .. } = self.trial;
        Subject {
            // The best shape follows the exact number of levels.
            kernel: format!("{name}/{}", columns.levels),
            source: shader.on(self.gpus.lead()).source(),
            precision: self.gpus.arithmetic(columns.precision),
            extent: [columns.levels, columns.cells_a_device(), 1],
        }
    }

    fn candidates(&self) -> Shapes {
        self.trial.shapes.clone()
    }

    fn verify(&mut self, shape: Shape) -> Result<bool> {
        (self.trial.verify)(&self.gpus, shape)
    }

    fn workload(&mut self, shape: Shape) -> Result<Workload> {
        let calls = if self.gpus.lead().is_software() { 1 } else { TIMED_CALLS };
        let shapes = PerKind::from(self.lead.unwrap_or(shape)).with(self.gpus.first(), shape);
        Ok(Workload::repeating((self.trial.call)(shapes)?, calls, self.trial.call_bytes()))
    }
}
