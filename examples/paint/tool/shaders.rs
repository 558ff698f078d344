//! The tool's own pipelines, bound to the solver's fields.

use eframe::egui::PaintCallbackInfo;
use eframe::egui_wgpu::{CallbackResources, CallbackTrait, RenderState};
use halocline::Field;
use halocline::wgpu::{self, util::DeviceExt};

#[derive(Clone)]
pub struct Shaders {
    cells: [u32; 2],
    rhs: (wgpu::ComputePipeline, wgpu::BindGroup),
    picture: (wgpu::RenderPipeline, wgpu::BindGroup),
}

impl Shaders {
    /// `fields` are in the order of their bindings in plate.wgsl, on a grid of one subdomain.
    pub fn new(state: &RenderState, fields: [&Field; 4], dt: f64) -> Self {
        let (device, parts) = (&state.device, fields.map(|field| field.buffers()[0]));
        let [nx, ny, _] = parts[0].subdomain.extent;
        let placing = [nx, ny, parts[0].origin, parts[0].pitch].map(|count| count as u32);
        let uniform = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::bytes_of(&placing),
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let bind = |layout: wgpu::BindGroupLayout, bindings: &[u32]| {
            let entry = |&binding: &u32| {
                let buffer =
                    binding.checked_sub(1).map_or(&uniform, |field| parts[field as usize].buffer);
                wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
            };
            let entries: Vec<_> = bindings.iter().map(entry).collect();
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout,
                entries: &entries,
            })
        };

        let module = device.create_shader_module(wgpu::include_wgsl!("plate.wgsl"));
        let constants = &[("PER_DT", 1.0 / dt)];
        let options = wgpu::PipelineCompilationOptions { constants, ..Default::default() };
        let rhs = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: options.clone(),
            cache: None,
        });
        let picture = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: options.clone(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: options,
                targets: &[Some(state.target_format.into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let rhs_bindings = bind(rhs.get_bind_group_layout(0), &[0, 1, 2, 4]);
        let picture_bindings = bind(picture.get_bind_group_layout(0), &[0, 1, 3]);
        Self {
            cells: [placing[0], placing[1]],
            rhs: (rhs, rhs_bindings),
            picture: (picture, picture_bindings),
        }
    }

    /// Queues the right-hand side of the next step.
    pub fn form_rhs(&self, (device, queue): (&wgpu::Device, &wgpu::Queue)) {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.rhs.0);
        pass.set_bind_group(0, &self.rhs.1, &[]);
        pass.dispatch_workgroups(self.cells[0].div_ceil(16), self.cells[1].div_ceil(16), 1);
        drop(pass);
        queue.submit([encoder.finish()]);
    }
}

impl CallbackTrait for Shaders {
    fn paint(
        &self,
        _: PaintCallbackInfo,
        pass: &mut wgpu::RenderPass<'static>,
        _: &CallbackResources,
    ) {
        pass.set_pipeline(&self.picture.0);
        pass.set_bind_group(0, &self.picture.1, &[]);
        pass.draw(0..3, 0..1);
    }
}
