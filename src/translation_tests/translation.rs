//! A shader in each backend's language, with the options that wgpu gives naga.

use std::collections::HashSet;

use naga::back::{hlsl, msl, pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage};

use super::variants::Variant;
use crate::Precision;
use crate::gpu::portable_module;

pub struct Translation {
    module: Module,
    info: ModuleInfo,
    entry_point: String,
    /// Users' text keeps wgpu's checks on indices, divisions and loops.
    is_checked: bool,
}

impl Translation {
    /// Of the module that a device is given.
    pub fn of(variant: &Variant) -> Self {
        Self::new(variant, &portable_module(&variant.source).unwrap().0)
    }

    pub fn without_workarounds(variant: &Variant) -> Self {
        Self::new(variant, &naga::front::wgsl::parse_str(&variant.source).unwrap())
    }

    fn new(Variant { shader, .. }: &Variant, module: &Module) -> Self {
        // Only Vulkan has f64, and nothing else needs any optional capability.
        let has_f64 = shader.precision() == Precision::Double;
        let capabilities = if has_f64 { Capabilities::FLOAT64 } else { Capabilities::empty() };
        let info = Validator::new(ValidationFlags::all(), capabilities).validate(module).unwrap();
        let entry_point = shader.entry_point();
        let entry = Some((ShaderStage::Compute, &entry_point[..]));
        let (module, info) =
            pipeline_constants::process_overrides(module, &info, entry, &Default::default())
                .unwrap();
        let (module, info) = (module.into_owned(), info.into_owned());
        Self { module, info, entry_point, is_checked: shader.has_user_text() }
    }

    fn entry(&self) -> Option<(ShaderStage, String)> {
        Some((ShaderStage::Compute, self.entry_point.clone()))
    }

    pub fn spir_v(&self) -> Vec<u32> {
        spv::write_vec(&self.module, &self.info, &spv::Options::default(), None).unwrap()
    }

    pub fn msl(&self) -> String {
        let policy = if self.is_checked {
            BoundsCheckPolicy::Restrict
        } else {
            BoundsCheckPolicy::Unchecked
        };
        let options = msl::Options {
            lang_version: (2, 0),
            bounds_check_policies: BoundsCheckPolicies {
                index: policy,
                buffer: policy,
                ..Default::default()
            },
            zero_initialize_workgroup_memory: false,
            force_loop_bounding: self.is_checked,
            emit_int_div_checks: self.is_checked,
            ..Default::default()
        };
        let pipeline = msl::PipelineOptions { entry_point: self.entry(), ..Default::default() };
        let (text, written) =
            msl::write_string(&self.module, &self.info, &options, &pipeline).unwrap();
        assert!(matches!(written.entry_point_names[..], [Ok(_)]), "{}", self.entry_point);
        text
    }

    /// It opens with a comment that names the entry point.
    pub fn hlsl(&self, shader_model: hlsl::ShaderModel) -> String {
        let target = |space, register| hlsl::BindTarget { space, register, ..Default::default() };
        let bindings = self.module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let options = hlsl::Options {
            shader_model,
            binding_map: bindings.map(|it| (it, target(0, it.binding))).collect(),
            fake_missing_bindings: false,
            special_constants_binding: Some(target(1, 0)),
            zero_initialize_workgroup_memory: false,
            restrict_indexing: self.is_checked,
            force_loop_bounding: self.is_checked,
            ..Default::default()
        };
        let (mut text, pipeline) =
            (String::new(), hlsl::PipelineOptions { entry_point: self.entry() });
        let mut writer = hlsl::Writer::new(&mut text, &options, &pipeline);
        let mut written = writer.write(&self.module, &self.info, None).unwrap();
        format!("// {}\n{text}", written.entry_point_names.remove(0).unwrap())
    }

    /// A helper that the HLSL defines twice, which needs no compiler to find.
    pub fn repeated_typedef(&self) -> Option<String> {
        let (hlsl, mut seen) = (self.hlsl(hlsl::ShaderModel::V5_1), HashSet::new());
        let mut typedefs = hlsl.lines().filter(|line| line.starts_with("typedef "));
        typedefs.find(|&line| !seen.insert(line)).map(str::to_owned)
    }
}
