//! The shaders' variants, in the language of each backend that they are meant for.

mod translation;
mod variants;

use std::fs;
use std::path::{Path, PathBuf};

use naga::back::hlsl::ShaderModel;

use crate::Precision;
use crate::gpu::HIDDEN;
use crate::kernel::is_slow_in_fxc;
use crate::needs::{is_thorough, needs};
use translation::Translation;
use variants::{VARIANTS, Variant};

/// Every variant in a thorough run, and otherwise those that stand for them.
fn tried() -> impl Iterator<Item = &'static Variant> {
    VARIANTS.iter().filter(|variant| variant.is_representative || is_thorough())
}

/// The shortest variant of a kernel that has all of `texts`.
fn variant(name: &str, precision: Precision, texts: &[&str]) -> &'static Variant {
    let is_wanted = |Variant { shader, source, .. }: &&Variant| {
        (shader.name(), shader.precision()) == (name, precision)
            && texts.iter().all(|text| source.contains(text))
    };
    VARIANTS.iter().find(is_wanted).unwrap()
}

/// Those whose HLSL is invalid without the workarounds, each with a name.
fn hlsl_faults() -> [(&'static str, &'static Variant); 2] {
    [
        (
            "aliases",
            variant("solve/method/cg_residual", Precision::Single, &["RUN = 1;", "SUMS = 1;"]),
        ),
        (
            "two-variables",
            variant("stencil/interface", Precision::Single, &["VARIABLES = 2;", "SUMS = 2;"]),
        ),
    ]
}

#[test]
fn variants_translate() {
    for variant in tried() {
        let (translation, name) = (Translation::of(variant), variant.shader.name());
        assert_eq!(variant.shader.open_choice(), None, "{name}");
        assert!(!translation.spir_v().is_empty(), "{name}");
        if variant.shader.precision() != Precision::Double {
            assert!(translation.msl().contains("kernel void"), "{name}");
            assert_eq!(translation.repeated_typedef(), None, "{name}");
        }
    }
}

#[test]
fn naga_alone_repeats_typedefs() {
    for (fault, variant) in hlsl_faults() {
        assert!(Translation::without_workarounds(variant).repeated_typedef().is_some(), "{fault}");
    }
}

#[test]
fn no_file_is_left_out() {
    let sources: Vec<_> = tried().map(|variant| variant.source.replace(HIDDEN, "")).collect();
    let mut paths = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        // Each opens with a comment of its own, in which names may have been hidden.
        let text = fs::read_to_string(&path).unwrap();
        let opening = text.lines().find(|line| line.starts_with("//")).unwrap();
        assert!(sources.iter().any(|source| source.contains(opening)), "{}", path.display());
    }
}

/// Writes the folders `representative` and `others`, and in `faulty` what each compiler must reject.
#[test]
#[ignore = "scripts/check-shaders runs it"]
fn variants_are_written_for_the_platforms_compilers() {
    needs!(F64);
    let root = PathBuf::from(std::env::var_os("HALOCLINE_SHADER_DIR").unwrap());
    let write = |folder: &str, name: String, bytes: &[u8]| {
        fs::create_dir_all(root.join(folder)).unwrap();
        fs::write(root.join(folder).join(name), bytes).unwrap();
    };
    let compilers = [("dxc", ShaderModel::V6_0), ("fxc", ShaderModel::V5_1)];
    let write_hlsl = |folder: &str, stem: &str, translation: &Translation, with_fxc: bool| {
        for &(compiler, model) in &compilers[..=usize::from(with_fxc)] {
            write(folder, format!("{stem}.{compiler}"), translation.hlsl(model).as_bytes());
        }
    };
    for (index, variant) in tried().enumerate() {
        let (translation, precision) = (Translation::of(variant), variant.shader.precision());
        let folder = if variant.is_representative { "representative" } else { "others" };
        let stem = format!("{}-{precision}-{index}", variant.shader.name().replace('/', "-"));
        write(folder, format!("{stem}.spv"), bytemuck::cast_slice(&translation.spir_v()));
        if precision != Precision::Double {
            write(folder, format!("{stem}.wgsl"), variant.source.as_bytes());
            write(folder, format!("{stem}.metal"), translation.msl().as_bytes());
            let is_slow =
                || is_slow_in_fxc(&naga::front::wgsl::parse_str(&variant.source).unwrap());
            write_hlsl(folder, &stem, &translation, variant.is_representative && !is_slow());
        }
    }
    for (fault, variant) in hlsl_faults() {
        write_hlsl("faulty", fault, &Translation::without_workarounds(variant), true);
    }
    let emulated =
        Translation::without_workarounds(variant("gpu/arithmetic", Precision::Emulated, &[]));
    write("faulty", "narrowing.metal".to_owned(), emulated.msl().as_bytes());
    let doubles = variant("gpu/arithmetic", Precision::Double, &[]);
    write("faulty", "f64.wgsl".to_owned(), doubles.source.as_bytes());
}
