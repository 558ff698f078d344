//! Copies and clears whole buffers with a kernel.

use crate::Result;
use crate::gpu::{Buffer, Dispatch, Gpu, Kernel, Precision};

const COPY: Kernel = Kernel("gpu/copy");
/// What one workgroup of that kernel moves.
const COPY_GROUP_BYTES: u64 = 256 * 16;

impl Gpu {
    /// Copies `source` to the end of `destination`. Both sizes are multiples of 16 bytes.
    pub fn copy(&self, source: &Buffer, destination: &Buffer) -> Result<Dispatch> {
        assert!(source.bytes() <= destination.bytes(), "the kernel does not check");
        self.copy_dispatch("copy", source, destination)
    }

    pub fn clear(&self, buffer: &Buffer) -> Result<Dispatch> {
        self.copy_dispatch("clear", buffer, buffer)
    }

    fn copy_dispatch(
        &self,
        entry: &'static str,
        source: &Buffer,
        destination: &Buffer,
    ) -> Result<Dispatch> {
        let pipeline = self.pipeline(&COPY.shader(Precision::Single).entry(entry))?;
        let groups = self.folded(source.bytes().div_ceil(COPY_GROUP_BYTES) as u32);
        let buffers = [("source", source), ("destination", destination)];
        self.dispatch(&pipeline, &buffers, groups)
    }

    /// Compiles the kernel of [`Gpu::copy`] ahead of its first use.
    pub fn prepare_copy(&self) -> Result<()> {
        self.pipeline(&COPY.shader(Precision::Single).entry("copy")).map(drop)
    }

    pub fn prepare_clear(&self) -> Result<()> {
        self.pipeline(&COPY.shader(Precision::Single).entry("clear")).map(drop)
    }
}
