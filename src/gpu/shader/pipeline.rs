//! Pipelines, which are compiled once for each device and kept.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use naga::valid::{ModuleInfo, ValidationFlags};

use super::compiler::Compiler;
use super::nesting::Depth;
use super::workarounds::module_checked_for;
use crate::gpu::device::{caught, lock};
use crate::gpu::threads::unwinding;
use crate::gpu::{Buffer, Dispatch, Gpu, Gpus, HIDDEN, Precision, Shader};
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

/// A shader on its way to one device, in two steps. The first thread that needs a step takes it, and others wait.
#[derive(Debug)]
pub(crate) struct Pipeline {
    shader: Shader,
    device: wgpu::Device,
    interface: OnceLock<Result<Interface>>,
    raw: OnceLock<Result<wgpu::ComputePipeline>>,
    #[cfg(test)]
    stand_in: Option<crate::gpu::testing::StandIn>,
    #[cfg(test)]
    pub(in crate::gpu) has_run: std::sync::atomic::AtomicBool,
}

/// What parsing gives. It is enough for binding, so the driver can compile meanwhile.
#[derive(Debug)]
struct Interface {
    slots: Vec<Slot>,
    layout: wgpu::BindGroupLayout,
    /// Until it is compiled.
    module: Mutex<Option<naga::Module>>,
}

impl Pipeline {
    pub(super) fn is_compiled(&self) -> bool {
        self.raw.get().is_some()
    }

    fn interface(&self) -> Result<&Interface> {
        self.interface
            .get_or_init(|| self.with_room(|| self.parse()))
            .as_ref()
            .map_err(Error::clone)
    }

    pub(super) fn raw(&self) -> Result<&wgpu::ComputePipeline> {
        let compile = || self.with_room(|| self.compile(self.interface()?));
        self.raw.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    fn with_room<T: Send>(&self, step: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        unwinding(|| match self.shader.user_text() {
            Some((text, _)) => Depth::of(text).with_room(step),
            None => step(),
        })
    }

    fn parse(&self) -> Result<Interface> {
        let (shader, label) = (&self.shader, Some(self.shader.name()));
        let failed = |error| Error::Device(format!("kernel {}: {error}", shader.name()));
        // wgpu validates it anyway.
        let (module, info) =
            module_checked_for(&shader.source(), ValidationFlags::empty()).map_err(failed)?;
        let slots = shader.slots(&module, &info).map_err(failed)?;
        #[cfg(test)]
        let module =
            self.stand_in.map_or(module, |it| crate::gpu::portable_module(&it(shader)).unwrap().0);
        let entries: Vec<_> = slots.iter().map(Slot::layout_entry).collect();
        let descriptor = wgpu::BindGroupLayoutDescriptor { label, entries: &entries };
        let layout = caught(&self.device, || self.device.create_bind_group_layout(&descriptor))?;
        Ok(Interface { slots, layout, module: Mutex::new(Some(module)) })
    }

    fn compile(&self, interface: &Interface) -> Result<wgpu::ComputePipeline> {
        let (Self { shader, device, .. }, started) = (self, Instant::now());
        let (label, module) = (Some(shader.name()), lock(&interface.module).take());
        let source =
            wgpu::ShaderSource::Naga(Cow::Owned(module.expect("it is compiled only once")));
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        let raw = caught(device, || {
            let module = if shader.has_user_text() {
                device.create_shader_module(descriptor)
            } else {
                let checks = wgpu::ShaderRuntimeChecks::unchecked();
                // SAFETY: all of it is this crate's own WGSL. Its loops are counted, its divisors are
                // positive, and its indices stay within the layout that is passed along with buffers of that
                // layout. The checks would keep drivers from unrolling loops into registers.
                unsafe { device.create_shader_module_trusted(descriptor, checks) }
            };
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&interface.layout)],
                immediate_size: 0,
            });
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module: &module,
                entry_point: Some(&shader.entry_point()),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            })
        });
        log::debug!("compiled {} in {:.1?}", shader.name(), started.elapsed());
        raw
    }
}

impl Gpus {
    /// One for each of this process's devices.
    pub(crate) fn pipelines(&self, shader: &Shader) -> Result<Vec<Arc<Pipeline>>> {
        self.pipelines_of(|_| shader.clone())
    }

    /// The same, where each device has a variant of its own.
    pub(crate) fn pipelines_of(
        &self,
        shader: impl Fn(&Gpu) -> Shader,
    ) -> Result<Vec<Arc<Pipeline>>> {
        let pipeline = |gpu: &Arc<Gpu>| {
            let shader = shader(gpu);
            if shader.precision().on(&gpu.adapter) == Precision::Emulated {
                gpu.vouch_for_emulation()?;
            }
            gpu.pipeline(&shader)
        };
        self.local().iter().map(pipeline).collect()
    }
}

impl Gpu {
    /// It is compiled when this returns, or within [`Gpus::compiling`] when that does.
    pub fn pipeline(&self, shader: &Shader) -> Result<Arc<Pipeline>> {
        let pipeline = self.uncompiled(shader);
        if !pipeline.is_compiled() && self.waiting(|| Compiler::takes_on(self, &pipeline)) {
            return Ok(pipeline);
        }
        self.compiled(&pipeline)?;
        Ok(pipeline)
    }

    pub(super) fn uncompiled(&self, shader: &Shader) -> Arc<Pipeline> {
        let new = |shader: &Shader| {
            Arc::new(Pipeline {
                shader: shader.clone(),
                device: self.device.clone(),
                interface: OnceLock::new(),
                raw: OnceLock::new(),
                #[cfg(test)]
                stand_in: *lock(&self.stand_in),
                #[cfg(test)]
                has_run: false.into(),
            })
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
        if !pipeline.raw.get().is_some_and(Result::is_ok) {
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
        let is_parsed = pipeline.interface.get().is_some();
        let Interface { slots, layout, .. } =
            self.awaited(pipeline, is_parsed, Pipeline::interface)?;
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
