//! A device's cache of pipelines, and the binding of buffers to them.

use std::sync::Arc;
use std::time::Instant;

use crate::gpu::shader::pipeline::{Binding, Interface};
use crate::gpu::{Buffer, Dispatch, Gpu, Pipeline, Shader, lock};
use crate::{Error, Result};

impl Gpu {
    /// The pipeline for `shader` in this device's arithmetic. It may not be compiled yet.
    pub(super) fn cached_pipeline(&self, shader: &Shader) -> Arc<Pipeline> {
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
        self.await_step(pipeline, pipeline.is_compiled(), Pipeline::raw)
    }

    fn await_step<'a, T>(
        &self,
        pipeline: &'a Pipeline,
        is_ready: bool,
        step: fn(&'a Pipeline) -> Result<T>,
    ) -> Result<T> {
        let outcome =
            if is_ready { step(pipeline) } else { self.timed_as_compiling(|| step(pipeline)) };
        outcome
            .inspect_err(|_| self.evict_unless_usable(pipeline))
            .map_err(|error| self.failed(error))
    }

    /// The next attempt may find the memory that this one lacked.
    pub(super) fn evict_unless_usable(&self, pipeline: &Pipeline) {
        if !pipeline.is_usable() {
            lock(&self.pipelines).remove(&pipeline.shader);
        }
    }

    /// Counts the time of `wait` as compiling.
    pub(super) fn timed_as_compiling<T>(&self, wait: impl FnOnce() -> T) -> T {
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
        let Interface { bindings, layout, .. } =
            self.await_step(pipeline, pipeline.is_parsed(), Pipeline::interface)?;
        let label = pipeline.shader.name();
        let entry = |binding: &Binding| {
            let missing = || Error::Device(format!("{label} lacks `{}`", binding.name));
            let (_, buffer) =
                buffers.iter().find(|(name, _)| *name == binding.name).ok_or_else(missing)?;
            let size = binding.window.or(wgpu::BufferSize::new(buffer.bytes()));
            let window =
                wgpu::BufferBinding { buffer: buffer.raw(), offset: buffer.offset(), size };
            let resource = wgpu::BindingResource::Buffer(window);
            Ok(wgpu::BindGroupEntry { binding: binding.number, resource })
        };
        let entries = bindings.iter().map(entry).collect::<Result<Vec<_>>>()?;
        let descriptor =
            wgpu::BindGroupDescriptor { label: Some(label), layout, entries: &entries };
        let storage =
            bindings.iter().filter(|binding| binding.kind != wgpu::BufferBindingType::Uniform);
        let is_bound =
            |(name, _): &&(&str, _)| storage.clone().any(|binding| binding.name == *name);
        Ok(Dispatch {
            _buffers: buffers.iter().filter(is_bound).map(|&(_, buffer)| buffer.clone()).collect(),
            device: self.id,
            pipeline: pipeline.clone(),
            bindings: self.guarded(|| self.device.create_bind_group(&descriptor))?,
            groups,
            has_dynamic_uniform: bindings.iter().any(|binding| binding.window.is_some()),
        })
    }
}
