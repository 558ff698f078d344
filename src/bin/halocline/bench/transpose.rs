//! The transpose benchmark: an array of labelled cells, from pencils along x to those along another axis.

use halocline::transpose::{PencilArray, Pencils, Transpose};
use halocline::{Axis, Element, Result};

pub struct Turn<T> {
    extent: [usize; 3],
    turned: PencilArray<T>,
    pub transpose: Transpose,
}

impl<T: Element> Turn<T> {
    pub fn new(pencils: &Pencils<T>, to: Axis) -> Result<Self> {
        let (extent, mut source, turned) =
            (pencils.extent(), pencils.zeros(Axis::X)?, pencils.zeros(to)?);
        source.write_with(|cell| label(extent, cell))?;
        Ok(Self { extent, transpose: pencils.transpose(&source, &turned)?, turned })
    }

    /// Whether every cell of this process holds its own label.
    pub fn is_turned(&self) -> Result<bool> {
        let (stored, order) = (self.turned.stored(), self.turned.order());
        for part in stored.buffers().iter().map(|buffer| buffer.subdomain) {
            let [across, down, _] = part.extent;
            let is_right = |(index, value): (usize, &T)| {
                let (place, mut cell) =
                    ([index % across, index / across % down, index / across / down], [0; 3]);
                (0..3).for_each(|at| cell[order[at] as usize] = part.offset[at] + place[at]);
                bytemuck::bytes_of(value) == bytemuck::bytes_of(&label::<T>(self.extent, cell))
            };
            if !stored.padded(part.index)?.iter().enumerate().all(is_right) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// No two of an element's words are the same.
fn label<T: Element>([nx, ny, _]: [usize; 3], [x, y, z]: [usize; 3]) -> T {
    let number = (1 + x + nx * (y + ny * z)) as u32;
    let words = [number, !number, number ^ 1 << 31, number ^ 1 << 30];
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..size_of::<T>()])
}
