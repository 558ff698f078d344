//! The tool's own pipeline, bound to the solver's fields.

use eframe::egui::PaintCallbackInfo;
use eframe::egui_wgpu::{CallbackResources, CallbackTrait, RenderState};
use halocline::Field;
use halocline::wgpu::{self, util::DeviceExt};

#[derive(Clone)]
pub struct Shaders {
    picture: (wgpu::RenderPipeline, wgpu::BindGroup),
}

impl Shaders {
    /// `fields` are in the order of their bindings in plate.wgsl, on a grid of one subdomain.
    pub fn new(state: &RenderState, fields: [&Field; 2]) -> Self {
        let (device, parts) = (&state.device, fields.map(|field| field.buffers()[0]));
        let [nx, ny, _] = parts[0].subdomain.extent;
        let placing = [nx, ny, parts[0].origin, parts[0].pitch].map(|count| count as u32);
        let uniform = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::bytes_of(&placing),
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let module = device.create_shader_module(wgpu::include_wgsl!("plate.wgsl"));
        let picture = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(state.target_format.into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let buffers = [&uniform, parts[0].buffer, parts[1].buffer];
        let entries = [0, 1, 2].map(|binding| wgpu::BindGroupEntry {
            binding,
            resource: buffers[binding as usize].as_entire_binding(),
        });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &picture.get_bind_group_layout(0),
            entries: &entries,
        });
        Self { picture: (picture, bindings) }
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
