//! A device's cache of pipelines, and the binding of buffers to them.

use std::sync::Arc;
use std::time::Instant;

use crate::gpu::shader::pipeline::{Interface, Slot};
use crate::gpu::{Buffer, Dispatch, Gpu, Pipeline, Shader, lock};
use crate::{Error, Result};

impl Gpu {
    /// The pipeline for `shader` in this device's arithmetic. It may not be compiled yet.
    pub(super) fn uncompiled(&self, shader: &Shader) -> Arc<Pipeline> {
        let new = |shader: &Shader| {
            let pipeline = Pipeline::new(shader.clone(), self.device.clone());
            #[cfg(test)]
            let pipeline = pipeline.with_stand_in(*lock(&self.stand_in));
            Arc::new(pipeline)
        };
        lock(&self.pipelines).entry(shader.on(&self.adapter)).or_insert_with_key(new).clone()
    }

    pub(in crate::gpu) fn compiled<'a>(
        &self,
        pipeline: &'a Pipeline,
    ) -> Result<&'a wgpu::ComputePipeline> {
        self.awaited(pipeline, pipeline.is_compiled(), Pipeline::raw)
    }

    fn awaited<'a, T>(
        &self,
        pipeline: &'a Pipeline,
        is_ready: bool,
        step: fn(&'a Pipeline) -> Result<T>,
    ) -> Result<T> {
        let outcome = if is_ready { step(pipeline) } else { self.waiting(|| step(pipeline)) };
        outcome
            .inspect_err(|_| self.forget_unless_ready(pipeline))
            .map_err(|error| self.failed(error))
    }

    /// The next attempt may find the memory that this one lacked.
    pub(super) fn forget_unless_ready(&self, pipeline: &Pipeline) {
        if !pipeline.is_usable() {
            lock(&self.pipelines).remove(&pipeline.shader);
        }
    }

    /// Counts the time of `wait` as compiling.
    pub(super) fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (started, value) = (Instant::now(), wait());
        lock(&self.ledger).usage.compile_time += started.elapsed();
        value
    }

    /// Binds buffers by their names in the WGSL. Those that this variant does not use are ignored.
    pub fn dispatch(
        &self,
        pipeline: &Arc<Pipeline>,
        buffers: &[(&str, &Buffer)],
        groups: [u32; 2],
    ) -> Result<Dispatch> {
        let Interface { slots, layout, .. } =
            self.awaited(pipeline, pipeline.is_parsed(), Pipeline::interface)?;
        let label = pipeline.shader.name();
        let entry = |slot: &Slot| {
            let missing = || Error::Device(format!("{label} lacks `{}`", slot.name));
            let (_, buffer) =
                buffers.iter().find(|(name, _)| *name == slot.name).ok_or_else(missing)?;
            let size = slot.window.or(wgpu::BufferSize::new(buffer.bytes()));
            let window =
                wgpu::BufferBinding { buffer: buffer.raw(), offset: buffer.offset(), size };
            let resource = wgpu::BindingResource::Buffer(window);
            Ok(wgpu::BindGroupEntry { binding: slot.binding, resource })
        };
        let entries = slots.iter().map(entry).collect::<Result<Vec<_>>>()?;
        let descriptor =
            wgpu::BindGroupDescriptor { label: Some(label), layout, entries: &entries };
        let storage = slots.iter().filter(|slot| slot.kind != wgpu::BufferBindingType::Uniform);
        let is_bound = |(name, _): &&(&str, _)| storage.clone().any(|slot| slot.name == *name);
        Ok(Dispatch {
            _buffers: buffers.iter().filter(is_bound).map(|&(_, buffer)| buffer.clone()).collect(),
            device: self.id,
            pipeline: pipeline.clone(),
            bindings: self.guarded(|| self.device.create_bind_group(&descriptor))?,
            groups,
            has_sliding_uniform: slots.iter().any(|slot| slot.window.is_some()),
        })
    }
}
