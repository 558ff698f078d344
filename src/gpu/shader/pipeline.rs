//! Pipelines, which are compiled once for each device and kept.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Instant;

use naga::valid::ModuleInfo;

use super::nesting::Depth;
use crate::gpu::device::lock;
use crate::gpu::{Buffer, Dispatch, Gpu, Gpus, HIDDEN, Precision, Shader, portable_module};
use crate::{Error, Result};

/// A uniform of this name is a window that each dispatch can place anywhere in its buffer.
const SLIDING_UNIFORM: &str = "block";

impl Shader {
    /// The buffers that the entry point uses.
    fn slots(&self, module: &naga::Module, info: &ModuleInfo) -> Result<Vec<Slot>, String> {
        let entry = module.entry_points.iter().position(|entry| entry.name == self.entry_point());
        let uses = info.get_entry_point(entry.ok_or("no such entry point")?);
        let used = module.global_variables.iter().filter(|&(handle, _)| !uses[handle].is_empty());
        let slots = used.filter_map(|(_, global)| {
            let name = global.name.as_ref()?.trim_start_matches(HIDDEN).to_owned();
            let size = module.types[global.ty].inner.size(module.to_ctx());
            Some(Slot {
                binding: global.binding?.binding,
                kind: match global.space {
                    naga::AddressSpace::Storage { access } => wgpu::BufferBindingType::Storage {
                        read_only: !access.contains(naga::StorageAccess::STORE),
                    },
                    _ => wgpu::BufferBindingType::Uniform,
                },
                window: NonZeroU64::new(size.into()).filter(|_| name == SLIDING_UNIFORM),
                name,
            })
        });
        Ok(slots.collect())
    }
}

#[derive(Debug)]
struct Slot {
    name: String,
    binding: u32,
    kind: wgpu::BufferBindingType,
    window: Option<NonZeroU64>,
}

impl Slot {
    fn layout_entry(&self) -> wgpu::BindGroupLayoutEntry {
        wgpu::BindGroupLayoutEntry {
            binding: self.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: self.kind,
                has_dynamic_offset: self.window.is_some(),
                min_binding_size: None,
            },
            count: None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    name: &'static str,
    raw: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    slots: Vec<Slot>,
}

impl Gpus {
    /// One for each of this process's devices.
    pub(crate) fn pipelines(&self, shader: &Shader) -> Result<Vec<Arc<Pipeline>>> {
        let emulates = |gpu: &&Arc<Gpu>| shader.precision().on(&gpu.adapter) == Precision::Emulated;
        self.local().iter().filter(emulates).try_for_each(|gpu| gpu.vouch_for_emulation())?;
        self.local().iter().map(|gpu| gpu.pipeline(shader)).collect()
    }
}

impl Gpu {
    pub fn has_compiled(&self, shader: &Shader) -> bool {
        lock(&self.pipelines).contains_key(&shader.on(&self.adapter))
    }

    pub fn pipeline(&self, shader: &Shader) -> Result<Arc<Pipeline>> {
        let shader = &shader.on(&self.adapter);
        if let Some(pipeline) = lock(&self.pipelines).get(shader) {
            return Ok(pipeline.clone());
        }
        let started = Instant::now();
        let pipeline = Arc::new(match shader.user_text() {
            Some((text, _)) => Depth::of(text).with_room(|| self.translate(shader))?,
            None => self.translate(shader)?,
        });
        log::debug!("compiled {} in {:.1?}", shader.name(), started.elapsed());
        lock(&self.ledger).usage.compile_time += started.elapsed();
        lock(&self.pipelines).insert(shader.clone(), pipeline.clone());
        Ok(pipeline)
    }

    fn translate(&self, shader: &Shader) -> Result<Pipeline> {
        let failed = |error| Error::Device(format!("kernel {}: {error}", shader.name()));
        let (module, info) = portable_module(&shader.source()).map_err(failed)?;
        let slots = shader.slots(&module, &info).map_err(failed)?;
        #[cfg(test)]
        let module = self.stand_in_for(shader).unwrap_or(module);
        self.guarded(|| self.compile(shader, module, slots))
    }

    fn compile(&self, shader: &Shader, module: naga::Module, slots: Vec<Slot>) -> Pipeline {
        let label = Some(shader.name());
        let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        let module = if shader.has_user_text() {
            self.device.create_shader_module(descriptor)
        } else {
            let checks = wgpu::ShaderRuntimeChecks::unchecked();
            // SAFETY: all of it is this crate's own WGSL. Its loops are counted, its divisors are
            // positive, and its indices stay within the layout that is passed along with buffers of that
            // layout. The checks would keep drivers from unrolling loops into registers.
            unsafe { self.device.create_shader_module_trusted(descriptor, checks) }
        };
        let entries: Vec<_> = slots.iter().map(Slot::layout_entry).collect();
        let layout = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let pipeline_layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let raw = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some(&shader.entry_point()),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { name: shader.name(), raw, layout, slots }
    }

    /// Binds buffers by their names in the WGSL. Those that this variant does not use are ignored.
    pub fn dispatch(
        &self,
        pipeline: &Pipeline,
        buffers: &[(&str, &Buffer)],
        groups: [u32; 2],
    ) -> Result<Dispatch> {
        let entry = |slot: &Slot| {
            let missing = || Error::Device(format!("{} lacks `{}`", pipeline.name, slot.name));
            let (_, buffer) =
                buffers.iter().find(|(name, _)| *name == slot.name).ok_or_else(missing)?;
            let size = slot.window.or(wgpu::BufferSize::new(buffer.bytes()));
            let window =
                wgpu::BufferBinding { buffer: buffer.raw(), offset: buffer.offset(), size };
            let resource = wgpu::BindingResource::Buffer(window);
            Ok(wgpu::BindGroupEntry { binding: slot.binding, resource })
        };
        let entries = pipeline.slots.iter().map(entry).collect::<Result<Vec<_>>>()?;
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some(pipeline.name),
            layout: &pipeline.layout,
            entries: &entries,
        };
        let storage =
            pipeline.slots.iter().filter(|slot| slot.kind != wgpu::BufferBindingType::Uniform);
        let is_bound = |(name, _): &&(&str, _)| storage.clone().any(|slot| slot.name == *name);
        Ok(Dispatch {
            _buffers: buffers.iter().filter(is_bound).map(|&(_, buffer)| buffer.clone()).collect(),
            device: self.id,
            pipeline: pipeline.raw.clone(),
            bindings: self.guarded(|| self.device.create_bind_group(&descriptor))?,
            groups,
            has_sliding_uniform: pipeline.slots.iter().any(|slot| slot.window.is_some()),
        })
    }
}
