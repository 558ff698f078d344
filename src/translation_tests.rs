//! Every variant of every shader, through the writer of each backend that it is meant for.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::column::{Columns, Family, Order, Tridiagonal};
use crate::gpu::Shader;
use crate::solve::testing::{ask_for_custom_kernels, ask_for_diffusion_kernels};
use crate::stencil::{Scheme, ShallowWater, Stencil};
use crate::transpose::{self, Pencils};
use crate::{
    Axis, Boundary, Corners, Element, Gpus, Grid, HaloArray, HaloExchange, Precision, Sides,
};

static SHADERS: LazyLock<Vec<Shader>> = LazyLock::new(|| {
    let precisions = [Precision::Single, Precision::Emulated, Precision::Double];
    precisions.into_iter().flat_map(shaders_in).collect()
});

/// On devices of its own, since a dry run spoils them.
fn shaders_in(precision: Precision) -> Vec<Shader> {
    let gpus = Gpus::best().unwrap();
    assert_eq!(gpus.arithmetic(precision), precision, "this test needs an adapter with f64");
    gpus.first().arithmetic_fault(precision).unwrap();
    let two = gpus.and(&Gpus::best().unwrap()).unwrap();
    Grid::new(&two, [9]).unwrap().precision(precision).zeros().unwrap().sum().unwrap();
    ask_for_custom_kernels(&gpus, precision);
    ask_for_diffusion_kernels(&gpus, precision);
    gpus.first().dryly(|| {
        let columns = Columns::new(&gpus, 56, 1).unwrap().precision(precision);
        for family in Family::all() {
            family.agrees_with_twin(&columns, |count| (0..count).collect()).unwrap();
        }
        let grid = Grid::new(&gpus, [40, 30]).unwrap().precision(precision);
        if precision != Precision::Emulated {
            ask_for_stencils(&grid);
        }
        ask_for_exchange::<u32>(&grid);
        ask_for_exchange::<u64>(&grid);
        ask_for_exchange::<[f64; 2]>(&grid);
        for order in [Order::LevelFastest, Order::ColumnFastest] {
            let mut systems = Tridiagonal::new(&columns, order).unwrap();
            systems.set_matrix(&[0.0; 56], &[0.0; 56], &[0.0; 56]).unwrap();
            systems.multiply(&systems.zeros().unwrap(), &mut systems.zeros().unwrap()).unwrap();
        }
        if precision == Precision::Single {
            transpose::agrees_with_host(&gpus, |count| (0..count).collect()).unwrap();
        }
    });
    gpus.first().compiled_shaders()
}

fn ask_for_stencils(grid: &Grid) {
    for scheme in [Scheme::Kp07, Scheme::Hll] {
        ShallowWater::new(scheme).stencil().unwrap().build(grid).unwrap();
    }
    for count in [1, 5] {
        let stencil = Stencil::new("fn update() -> State { return start(); }").substeps(3);
        let variable = |stencil: Stencil, v: u32| {
            stencil.variable(&v.to_string(), Sides::all(Boundary::Neumann))
        };
        (0..count).fold(stencil, variable).build(grid).unwrap();
    }
}

fn ask_for_exchange<T: Element>(grid: &Grid) {
    let array = HaloArray::<T>::new(grid, [1, 1]).unwrap();
    HaloExchange::new(&[(&array, Sides::all(Boundary::Periodic))], Corners::Filled).unwrap();
    for cells in [1, 2, 4] {
        let pencils = Pencils::<T>::new(grid.gpus(), [cells, 1]).build().unwrap();
        let [source, copy] = [(); 2].map(|()| pencils.zeros(Axis::X).unwrap());
        pencils.transpose(&source, &copy).unwrap();
    }
}

/// Only Vulkan has f64, and nothing else needs any optional capability.
fn validated(shader: &Shader) -> (naga::Module, ModuleInfo) {
    let has_f64 = shader.precision() == Precision::Double;
    let capabilities = if has_f64 { Capabilities::FLOAT64 } else { Capabilities::empty() };
    let module = naga::front::wgsl::parse_str(&shader.source()).unwrap();
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module).unwrap();
    (module, info)
}

fn spir_v(module: &naga::Module, info: &ModuleInfo) -> Vec<u32> {
    spv::write_vec(module, info, &spv::Options::default(), None).unwrap()
}

#[test]
fn every_variant_translates() {
    println!("{} variants", SHADERS.len());
    for shader in SHADERS.iter() {
        let (module, info) = validated(shader);
        assert!(!spir_v(&module, &info).is_empty());
        if shader.precision() == Precision::Double {
            continue;
        }
        let options = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (_, written) =
            msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(written.entry_point_names.iter().all(Result::is_ok), "{}", shader.name);
        // Shader model 5.1 is the default, and all that FXC has.
        let (mut text, options, pipeline) = (String::new(), Default::default(), Default::default());
        let written =
            hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(written.entry_point_names.iter().all(Result::is_ok), "{}", shader.name);
    }
}

#[test]
#[ignore = "needs spirv-val"]
fn every_variant_passes_spirv_val() {
    for shader in SHADERS.iter() {
        let (module, info) = validated(shader);
        let mut command = Command::new("spirv-val");
        let mut child =
            command.args(["--target-env", "vulkan1.1", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(bytemuck::cast_slice(&spir_v(&module, &info)))
            .unwrap();
        assert!(child.wait().unwrap().success(), "{} in {}", shader.name, shader.precision());
    }
}

#[test]
fn no_file_is_left_out() {
    let sources: Vec<_> = SHADERS.iter().map(Shader::source).collect();
    let mut paths = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        // Each opens with a comment of its own, in which names may have been hidden.
        let text = std::fs::read_to_string(&path).unwrap();
        let opening = text.lines().next().unwrap();
        let holds = |source: &String| source.replace(crate::gpu::HIDDEN, "").contains(opening);
        assert!(sources.iter().any(holds), "{}", path.display());
    }
}
