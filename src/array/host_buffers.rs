//! Fields as a host application's shaders see them, and fields in its own buffers.

use super::store::has_repeats;
use super::{Field, Store, SubdomainBuffer};
use crate::grid::Grid;
use crate::{Error, Result};

impl Field {
    /// This process's subdomains, to draw from or to write to with no read-back. They stay the same for as
    /// long as the field lives.
    ///
    /// Elements are `f32` in single precision. Otherwise they are IEEE doubles, also where those are
    /// emulated: a shader without f64 reads each as a `vec2<u32>`, with the low word first.
    ///
    /// ```
    /// use halocline::{Gpus, Grid, Precision};
    ///
    /// let field = Grid::new(&Gpus::best()?, [64, 48])?.precision(Precision::Single).zeros()?;
    /// let part = field.buffers()[0];
    /// // Bind `part.buffer` in your own shader. This sets cell (3, 2).
    /// part.queue.write_buffer(part.buffer, 4 * (part.origin + 3 + 2 * part.pitch) as u64, &7_f32.to_le_bytes());
    /// assert_eq!(field.download()?[3 + 2 * 64], 7.0);
    /// # Ok::<(), halocline::Error>(())
    /// ```
    pub fn buffers(&self) -> Vec<SubdomainBuffer<'_>> {
        self.store.subdomain_buffers()
    }
}

impl Grid {
    /// The size of the buffer that each of this process's subdomains needs, for [`Grid::zeros_in`].
    pub fn buffer_bytes(&self) -> Vec<u64> {
        let bytes = |len: u128| len.saturating_mul(self.number_type().bytes() as u128);
        self.local_parts()
            .map(|(_, part)| bytes(part.layout.len).try_into().unwrap_or(u64::MAX))
            .collect()
    }

    /// A field of zeros in your own storage buffers, one for each of this process's subdomains and on its
    /// device. It takes the first [`Grid::buffer_bytes`] of each, and [`Field::buffers`] gives the layout.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the buffers are distinct, large enough, and have the usages `STORAGE`,
    /// `COPY_SRC` and `COPY_DST`. [`Error::Device`] for a buffer of another device.
    ///
    /// # Panics
    /// wgpu cannot tell a buffer of another `wgpu::Instance` from its own, and may panic on one.
    pub fn zeros_in(&self, buffers: &[&wgpu::Buffer]) -> Result<Field> {
        let sizes = self.buffer_bytes();
        if buffers.len() != sizes.len() {
            let (needed, given) = (sizes.len(), buffers.len());
            return Err(Error::Invalid(format!(
                "a grid of {self} needs {needed} buffers here, not {given}"
            )));
        }
        let element_bytes = self.number_type().bytes();
        let borrowed =
            self.local_parts().zip(sizes).enumerate().map(|(index, ((device, _), bytes))| {
                let (raw, role) = (buffers[index], format!("buffer {index}"));
                let copies = wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
                let fault = match raw.size() {
                    size if size < bytes => format!("has {size} bytes, and needs {bytes}"),
                    _ if !raw.usage().contains(copies) => {
                        "needs the usages COPY_SRC and COPY_DST".to_owned()
                    }
                    _ => {
                        return self.gpus().local()[device].borrow_buffer(
                            raw,
                            bytes,
                            element_bytes,
                            &role,
                        );
                    }
                };
                Err(Error::Invalid(format!("{role} {fault}")))
            });
        let store =
            Store { grid: self.clone(), element_bytes, buffers: borrowed.collect::<Result<_>>()? };
        if has_repeats(store.identities()) {
            return Err(Error::Invalid("a buffer is given twice".to_owned()));
        }
        self.gpus().submit([&store.clear()?])?;
        Ok(Field { store })
    }
}
