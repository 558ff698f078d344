//! Parses a shader and compiles it for one device.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use naga::valid::{ModuleInfo, ValidationFlags};

use super::nesting::Depth;
use super::workarounds::module_checked_for;
use crate::gpu::catch::{catch_panic, catch_wgpu, lock};
use crate::gpu::{HIDDEN, Shader};
use crate::{Error, Result};

/// A uniform of this name is a window that each dispatch can place anywhere in its buffer.
const DYNAMIC_UNIFORM: &str = "block";

impl Shader {
    /// The buffers that the entry point uses.
    fn bindings(&self, module: &naga::Module, info: &ModuleInfo) -> Result<Vec<Binding>, String> {
        let entry = module.entry_points.iter().position(|entry| entry.name == self.entry_point());
        let uses = info.get_entry_point(entry.ok_or("no such entry point")?);
        let used = module.global_variables.iter().filter(|&(handle, _)| !uses[handle].is_empty());
        let bindings = used.filter_map(|(_, global)| {
            let name = global.name.as_ref()?.trim_start_matches(HIDDEN).to_owned();
            let size = module.types[global.ty].inner.size(module.to_ctx());
            Some(Binding {
                number: global.binding?.binding,
                kind: match global.space {
                    naga::AddressSpace::Storage { access } => wgpu::BufferBindingType::Storage {
                        read_only: !access.contains(naga::StorageAccess::STORE),
                    },
                    _ => wgpu::BufferBindingType::Uniform,
                },
                window: NonZeroU64::new(size.into()).filter(|_| name == DYNAMIC_UNIFORM),
                name,
            })
        });
        Ok(bindings.collect())
    }
}

#[derive(Debug)]
pub(in crate::gpu) struct Binding {
    pub name: String,
    pub number: u32,
    pub kind: wgpu::BufferBindingType,
    /// The size of a dynamic uniform.
    pub window: Option<NonZeroU64>,
}

impl Binding {
    fn layout_entry(&self) -> wgpu::BindGroupLayoutEntry {
        wgpu::BindGroupLayoutEntry {
            binding: self.number,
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
    pub(in crate::gpu) shader: Shader,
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
pub(in crate::gpu) struct Interface {
    pub bindings: Vec<Binding>,
    pub layout: wgpu::BindGroupLayout,
    /// Kept until the pipeline is compiled.
    module: Mutex<Option<naga::Module>>,
}

impl Pipeline {
    pub(in crate::gpu) fn new(shader: Shader, device: wgpu::Device) -> Self {
        Self {
            shader,
            device,
            interface: OnceLock::new(),
            raw: OnceLock::new(),
            #[cfg(test)]
            stand_in: None,
            #[cfg(test)]
            has_run: false.into(),
        }
    }

    #[cfg(test)]
    pub(in crate::gpu) fn with_stand_in(
        self,
        stand_in: Option<crate::gpu::testing::StandIn>,
    ) -> Self {
        Self { stand_in, ..self }
    }

    pub(in crate::gpu) fn is_parsed(&self) -> bool {
        self.interface.get().is_some()
    }

    /// Whether compiling has ended, and without an error.
    pub(in crate::gpu) fn is_usable(&self) -> bool {
        self.raw.get().is_some_and(Result::is_ok)
    }

    pub(in crate::gpu) fn is_compiled(&self) -> bool {
        self.raw.get().is_some()
    }

    pub(in crate::gpu) fn interface(&self) -> Result<&Interface> {
        self.interface
            .get_or_init(|| self.with_stack(|| self.parse()))
            .as_ref()
            .map_err(Error::clone)
    }

    pub(in crate::gpu) fn raw(&self) -> Result<&wgpu::ComputePipeline> {
        let compile = || self.with_stack(|| self.compile(self.interface()?));
        self.raw.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    fn with_stack<T: Send>(&self, step: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        catch_panic(|| match self.shader.user_text() {
            Some((text, _)) => Depth::of(text).with_stack(step),
            None => step(),
        })
    }

    fn parse(&self) -> Result<Interface> {
        let (shader, label) = (&self.shader, Some(self.shader.name()));
        let failed = |error| Error::Device(format!("kernel {}: {error}", shader.name()));
        // wgpu validates the module anyway.
        let (module, info) =
            module_checked_for(&shader.source(), ValidationFlags::empty()).map_err(failed)?;
        let bindings = shader.bindings(&module, &info).map_err(failed)?;
        #[cfg(test)]
        let module =
            self.stand_in.map_or(module, |it| crate::gpu::portable_module(&it(shader)).unwrap().0);
        let entries: Vec<_> = bindings.iter().map(Binding::layout_entry).collect();
        let descriptor = wgpu::BindGroupLayoutDescriptor { label, entries: &entries };
        let layout =
            catch_wgpu(&self.device, || self.device.create_bind_group_layout(&descriptor))?;
        Ok(Interface { bindings, layout, module: Mutex::new(Some(module)) })
    }

    fn compile(&self, interface: &Interface) -> Result<wgpu::ComputePipeline> {
        let (Self { shader, device, .. }, started) = (self, Instant::now());
        let (label, module) = (Some(shader.name()), lock(&interface.module).take());
        let source =
            wgpu::ShaderSource::Naga(Cow::Owned(module.expect("it is compiled only once")));
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        let raw = catch_wgpu(device, || {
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
