//! Every variant of every shader, and a few that stand for them all.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use crate::column::{ColumnSolver, Columns, Family, Order, Tridiagonal};
use crate::gpu::{HIDDEN, Shader};
use crate::solve::testing::{
    ask_for_custom_kernels, ask_for_diffusion_kernels, ask_for_general_kernels, ask_for_merged_cg,
};
use crate::stencil::{Scheme, ShallowWater, Stencil};
use crate::transpose::{self, Pencils};
use crate::{
    Axis, Boundary, CellKernel, Corners, CustomOperator, Element, Gpus, Grid, HaloArray,
    HaloExchange, Method, Precision, Sides, Solver, SolverOptions, copy,
};

/// Users' text of the kinds that naga translates wrongly. It defines `fn one(x: f32) -> f32`.
const AWKWARD: &str = include_str!("../../tests/suite/awkward.wgsl");

pub struct Variant {
    pub shader: Shader,
    pub source: String,
    /// Whether it is the shortest of those that differ only in their sizes.
    pub is_representative: bool,
}

/// In each precision that the adapter has, and in a fixed order.
pub static VARIANTS: LazyLock<Vec<Variant>> = LazyLock::new(|| {
    let precisions = [Precision::Single, Precision::Emulated, Precision::Double];
    let shaders = precisions.into_iter().flat_map(shaders_in);
    let mut all: Vec<_> = shaders.map(|shader| (shader.source(), shader)).collect();
    all.sort_by_cached_key(|(source, shader)| (source.len(), source.clone(), shader.entry_point()));
    all.dedup();
    let mut counts = HashMap::new();
    let variant = |(source, shader): (String, Shader)| {
        let kind = (shader.name(), shader.entry_point(), structure(&source));
        let count = counts.entry(kind).or_insert(0);
        *count += 1;
        Variant { shader, source, is_representative: *count == 1 }
    };
    all.into_iter().map(variant).collect()
});

/// The lines that decide which files, buffers, functions, branches and array types a shader has.
/// A file is known by its comments.
fn structure(source: &str) -> BTreeSet<String> {
    let decisive =
        ["// ", "@group", "fn ", "alias ", "const RUN ", "const SUMS ", "const VARIABLES "];
    let is_decisive = |line: &&str| {
        decisive.iter().any(|start| line.starts_with(start))
            || line.starts_with("const ")
                && (line.ends_with("= true;") || line.ends_with("= false;"))
    };
    source.replace(HIDDEN, "").lines().filter(is_decisive).map(str::to_owned).collect()
}

/// On devices of its own, since a dry run spoils them.
fn shaders_in(precision: Precision) -> Vec<Shader> {
    let gpus = Gpus::best().unwrap();
    if gpus.arithmetic(precision) != precision {
        return Vec::new();
    }
    // Halos add doubles by emulation in any precision.
    for precision in [precision, Precision::Emulated] {
        gpus.first().arithmetic_fault(precision).unwrap();
    }
    let two = Gpus::best().unwrap().and(&Gpus::best().unwrap()).unwrap();
    Grid::new(&two, [9]).unwrap().precision(precision).zeros().unwrap().sum().unwrap();
    ask_for_merged_cg(&two, precision);
    ask_for_custom_kernels(&gpus, precision);
    ask_for_awkward_operator(&gpus, precision);
    ask_for_general_kernels(&gpus, precision);
    ask_for_diffusion_kernels(&gpus, precision);
    gpus.first().with_empty_kernels(|| {
        let columns = Columns::new(&gpus, 56, 1).unwrap().precision(precision);
        for family in Family::all() {
            family.agrees_with_twin(&columns, |count| (0..count).collect()).unwrap();
        }
        let grid = Grid::new(&gpus, [40, 30]).unwrap().precision(precision);
        ask_for_stencils(&grid);
        ask_for_arithmetic(&grid);
        ask_for_cell_kernels(&grid);
        #[cfg(feature = "tealeaf")]
        crate::tealeaf::Audit::default().change_on(&grid).unwrap();
        ask_for_exchange::<u32>(&grid);
        ask_for_exchange::<u64>(&grid);
        ask_for_exchange::<[f64; 2]>(&grid);
        for order in [Order::LevelFastest, Order::ColumnFastest] {
            let mut systems = Tridiagonal::new(&columns, order).unwrap();
            systems.set_matrix(&[0.0; 56], &[0.0; 56], &[0.0; 56]).unwrap();
            systems.multiply(&systems.zeros().unwrap(), &mut systems.zeros().unwrap()).unwrap();
            systems.with_zero_mean().factor().unwrap();
        }
        if precision == Precision::Single {
            transpose::agrees_with_host(&gpus, |count| (0..count).collect()).unwrap();
        }
    });
    [gpus.first().compiled_shaders(), two.first().compiled_shaders()].concat()
}

fn ask_for_awkward_operator(gpus: &Gpus, precision: Precision) {
    let apply = "fn apply() -> Real {
        let terms = array(mul(mass(0, 0, 0), at(0, 0, 0)), Real());
        return mul(real(one(f32(cell.x))), add(terms[0], terms[1]));
    }";
    let grid = Grid::new(gpus, [40, 5, 3]).unwrap().precision(precision);
    let operator = CustomOperator::new(&[AWKWARD, apply].concat()).coefficient("mass", 2.0);
    let operator = operator.build(&grid).unwrap();
    gpus.first().with_empty_kernels(|| {
        drop(Solver::new(&operator, &SolverOptions::new(Method::Cg)).unwrap())
    });
}

fn ask_for_stencils(grid: &Grid) {
    for scheme in [Scheme::Kp07, Scheme::Hll] {
        ShallowWater::new(scheme).stencil().unwrap().build(grid).unwrap();
    }
    for count in 1..=5 {
        let plain = Stencil::new("fn update() -> State { return start(); }");
        let values = vec!["Real(one(f32(cell.x)))"; count].join(", ");
        let update = format!(
            "fn update() -> State {{
                var values = array({values});
                values[cell.y % {count}] *= params.rate;
                if values[0] > dt {{ return start(); }}
                return at(1, 0);
            }}
            fn dt_limit(q: State) -> Real {{ return params.rate * k(0, 0); }}"
        );
        let awkward = Stencil::new(&[AWKWARD, &update].concat()).parameter("rate", 1.0).substeps(3);
        let awkward = awkward.coefficient("k", Sides::all(Boundary::Neumann));
        let variable = |stencil: Stencil, v: usize| {
            let side =
                [Boundary::Neumann, Boundary::Dirichlet(1.0), Boundary::FaceValue(1.0)][v % 3];
            stencil.variable(&v.to_string(), Sides::all(side))
        };
        for stencil in [plain, awkward] {
            (0..count).fold(stencil, variable).build(grid).unwrap();
        }
    }
}

fn ask_for_arithmetic(grid: &Grid) {
    let (x, mut y) = (grid.zeros().unwrap(), grid.zeros().unwrap());
    y.fill(1.0).and_then(|()| y.scale(2.0)).and_then(|()| y.axpy(2.0, &x)).unwrap();
    y.max().and_then(|_| y.norm_2()).unwrap();
    for axis in [Axis::X, Axis::Y] {
        ColumnSolver::new(grid, axis).and_then(|_| ColumnSolver::cyclic(grid, axis)).unwrap();
    }
    let other =
        if grid.number_type() == Precision::Single { Precision::Double } else { Precision::Single };
    copy(&x, &mut grid.clone().precision(other).zeros().unwrap()).unwrap();
    let mut turned = Grid::new(grid.gpus(), [30, 40]).unwrap().precision(other).zeros().unwrap();
    copy(x.view().permuted([Axis::Y, Axis::X, Axis::Z]).unwrap(), &mut turned).unwrap();
}

fn ask_for_cell_kernels(grid: &Grid) {
    let plain = CellKernel::new("fn update() -> Real { return u(0, 0); }");
    plain.input("u", Boundary::Neumann).build(grid).unwrap();
    let uneven = grid.clone().widths(Axis::Y, (1..=30).map(f64::from).collect::<Vec<_>>()).unwrap();
    CellKernel::new("fn update() -> Real { return position.y / spacing_at(0, 1).y; }")
        .build(&uneven)
        .unwrap();
    let update = "fn update() -> Outputs {
        var turn = mat2x2(position.xy, vec2(u(1, 0), params.rate));
        turn[cell.x % 2].y += Real(one(f32(cell.y)));
        let x = normalize(turn * floor(spacing.xy)).x % previous().a;
        return Outputs(exp(x) + log(x) + pow(x, x), sin(x) + cos(x) + tanh(x) + Real(i32(round(x))));
    }";
    let awkward = CellKernel::new(&[AWKWARD, update].concat()).input("u", Boundary::FaceValue(1.0));
    let awkward = awkward.parameter("rate", 1.0).output("a");
    awkward.output_on("b", &grid.faces(Axis::X).unwrap()).build(grid).unwrap();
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
