//! How grids are cut, and that solvers and column kernels do not mind.

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::{
    Diffusion, Error, Gpus, Grid, Method, Precision, Preconditioner, Solver, Stop, wgpu,
};
use proptest::prelude::*;
use serde_json::json;

use crate::column_twin::TridiagonalSample;
use crate::command::{Sandbox, assert_close, read_npy};
use crate::devices::borrowed;
use crate::fields::{assert_invalid, assert_round_trip};
use crate::needs::{first_or_all, needs, usual_or_thorough};
use crate::solvers::{Case, METHODS, PRECONDITIONERS, WITH_MULTIGRID, options, preconditioned};
use crate::{GPUS, TWO_GPUS, noise, seeded};

pub const DECK: &str = "*tea\nstate 1 density=5 energy=0.1\n\
    state 2 density=0.2 energy=9 geometry=circle xmin=4 ymin=6 radius=3\n\
    x_cells=37 y_cells=29 xmin=0 xmax=10 ymin=0 ymax=10\n\
    initial_timestep=0.05 end_step=2 visit_frequency=2 tl_use_ppcg tl_eps=1e-14\n*endtea\n";

fn cells_along(grid: &Grid, axis: usize) -> Vec<usize> {
    grid.parts().iter().map(|part| part.extent[axis]).collect()
}

#[test]
fn the_last_parts_get_the_spare_cells_and_all_know_their_extents() {
    let grid = Grid::new(&GPUS, [10, 3]).unwrap().spacing([0.5, 2.0]).subdomains([4, 1]).unwrap();
    assert_eq!(cells_along(&grid, 0), [2, 2, 3, 3]);
    assert_eq!(grid.parts()[2].bounds, [[2.0, 3.5], [0.0, 6.0], [0.0, 1.0]]);
    assert_eq!(grid.bounds(), [[0.0, 5.0], [0.0, 6.0], [0.0, 1.0]]);
}

#[test]
fn chosen_splits_keep_halos_small() {
    let more = |gpus: Gpus, _| gpus.and(&Gpus::best().unwrap()).unwrap();
    let four = (0..2).fold(TWO_GPUS.clone(), more);
    let nine = (0..5).fold(four.clone(), more);
    assert_eq!(Grid::new(&nine, [900, 900]).unwrap().split(), [3, 3, 1]);
    assert_eq!(Grid::new(&four, [900, 900]).unwrap().split(), [2, 2, 1]);
    assert_eq!(Grid::new(&four, [4000, 100]).unwrap().split(), [4, 1, 1]);
    assert_eq!(Grid::new(&four, [2, 1]).unwrap().split(), [2, 1, 1]);
    assert_eq!(Grid::new(&TWO_GPUS, [4, 5]).unwrap().split(), [2, 1, 1], "not 4 rows and 1");
    let pencils = Grid::new(&four, [900, 60, 60]).unwrap().subdomains([1, 0, 0]).unwrap();
    assert_eq!(pencils.split(), [1, 2, 2]);
    assert_eq!(pencils.parts().iter().map(|part| part.device).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert_eq!(TWO_GPUS.and(&GPUS).unwrap().adapters().len(), 2);
}

#[test]
fn weights_size_the_parts() {
    let grid = Grid::new(&TWO_GPUS.weighted(&[1.0, 3.0]).unwrap(), [50, 400]).unwrap();
    assert_eq!(cells_along(&grid, 1), [100, 300]);
    assert_round_trip(grid);
    let lopsided = Grid::new(&TWO_GPUS.weighted(&[1e-300, 1.0]).unwrap(), [9]).unwrap();
    assert_eq!(cells_along(&lopsided, 0), [1, 8]);
    for weights in [&[1.0][..], &[1.0, 0.0], &[1.0, f64::NAN], &[1.0, f64::INFINITY]] {
        assert_invalid(TWO_GPUS.weighted(weights), "2 positive numbers");
    }
    assert_round_trip(Grid::new(&TWO_GPUS.weighted_by_speed().unwrap(), [50, 400]).unwrap());
}

#[test]
fn impossible_splits_say_why() {
    let grid = || Grid::new(&GPUS, [5000, 10]).unwrap();
    assert_invalid(grid().subdomains([1, 11]), "10 cells along y cannot be cut into 11");
    assert_invalid(grid().cuts_on([1, 4]).unwrap().subdomains([1, 4]), "multiples of 4");
    assert_invalid(grid().subdomains([2500, 2]), "limit of 4096");
    assert_invalid(grid().subdomains([2]), "one number for each axis");
    assert_invalid(grid().cuts_on([0, 1]), "multiples of 0");
    assert_invalid(grid().halo_depth(0), "at least 1");
    let unaligned = Diffusion::new(&grid().subdomains([1, 2]).unwrap()).shift(1.0).build().unwrap();
    assert_invalid(Solver::new(&unaligned, &options(Method::Cg, Preconditioner::Block)), "cuts_on");
}

#[test]
fn fields_on_any_split_come_back_as_they_went() {
    assert_round_trip(Grid::new(&TWO_GPUS, [301]).unwrap().subdomains([5]).unwrap());
    assert_round_trip(Grid::new(&TWO_GPUS, [1, 1]).unwrap());
    assert_round_trip(Grid::new(&TWO_GPUS, [31, 17, 9]).unwrap().subdomains([2, 3, 2]).unwrap());
}

fn case_on(grid: Grid) -> Case {
    let k: Vec<_> = noise(5, grid.cells()).iter().map(|x| 10.0 * 100_f64.powf(-x)).collect();
    let shift = noise(9, grid.cells()).iter().map(|x| 0.5 + x).collect();
    Case::of(grid, &k, Some(shift))
}

pub fn assert_every_solver_is_right(gpus: &Gpus, split: [usize; 2]) {
    let grid = Grid::new(gpus, [45, 38]).unwrap().cuts_on([1, 4]).unwrap();
    let (case, whole) =
        (case_on(grid.subdomains(split).unwrap()), case_on(Grid::new(&GPUS, [45, 38]).unwrap()));
    for (method, preconditioner) in preconditioned(&METHODS) {
        let [parted, whole] = [&case, &whole].map(|case| {
            let mut solver = case.solver(method, preconditioner);
            case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-12), 1e-10).iterations
        });
        assert!(parted.abs_diff(whole) <= 1, "{parted} iterations against {whole}");
    }
}

#[test]
fn every_solver_is_right_on_parts_of_one_device() {
    assert_every_solver_is_right(&GPUS, usual_or_thorough([2, 3], [3, 2]));
}

#[test]
fn every_solver_is_right_on_two_devices() {
    assert_every_solver_is_right(&TWO_GPUS, [2, 2]);
}

proptest! {
    #![proptest_config(seeded(usual_or_thorough(6, 20)))]

    #[test]
    fn random_splits_and_halos_match_the_direct_solve(
        (across, up) in (1..4_usize, 1..4_usize),
        (more_x, more_y) in (0..40_usize, 0..30_usize),
        method in prop::sample::select(&METHODS[1..]),
        preconditioner in prop::sample::select(&PRECONDITIONERS[..]),
        (depth, inner_steps) in (1..20_usize, 1..25_u32),
        is_shared in any::<bool>(),
    ) {
        // Subdomains under 17 cells wide have kernels of their own.
        let size = [usual_or_thorough(17, 1) * across + more_x, 4 * up + more_y];
        let grid = Grid::new(if is_shared { &TWO_GPUS } else { &GPUS }, size)?;
        let grid = grid.cuts_on([1, 4])?.subdomains([across, up])?.halo_depth(depth)?;
        let case = case_on(grid);
        let options = options(method, preconditioner).inner_steps(inner_steps);
        let mut solver = Solver::new(&case.operator, &options)?;
        solver.set_opening(halocline::Opening::iterations(6));
        case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-13), 1e-10);
    }
}

#[test]
fn a_device_without_cells_only_takes_part_in_the_sums() {
    let case = case_on(Grid::new(&TWO_GPUS, [20, 9]).unwrap().subdomains([1, 1]).unwrap());
    for method in first_or_all(2, WITH_MULTIGRID.into_iter().rev()) {
        let mut solver = case.solver(method, Preconditioner::Diagonal);
        case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-13), 1e-10);
    }
}

#[test]
fn solves_on_two_devices_allocate_nothing_and_repeat_their_bits() {
    let gpus = Gpus::best().unwrap().and(&Gpus::best().unwrap()).unwrap();
    let case = case_on(Grid::new(&gpus, [45, 38]).unwrap());
    for method in WITH_MULTIGRID {
        let [first, second] = [(); 2].map(|()| {
            let (mut solver, (b, mut u)) =
                (case.solver(method, Preconditioner::None), case.fields());
            let before = gpus.usage();
            solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-9)).unwrap();
            assert_eq!(gpus.usage(), before, "{method}");
            u.download().unwrap()
        });
        assert!(first == second, "{method}");
    }
}

fn with_small_bindings() -> Gpus {
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 1 << 16, ..Default::default() };
    borrowed(wgpu::Features::SHADER_F64, limits)
}

#[test]
fn a_field_too_large_for_a_binding_is_split() {
    let case = case_on(Grid::new(&with_small_bindings(), [90, 120]).unwrap());
    assert!(case.grid.field_bytes() > 1 << 16 && case.grid.parts().len() > 4);
    for (method, preconditioner) in
        [(Method::Cg, Preconditioner::Block), (Method::Ppcg, Preconditioner::None)]
    {
        let mut solver = case.solver(method, preconditioner);
        case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-12), 1e-10);
    }
    let refused = case.grid.subdomains([1, 1]).unwrap().zeros();
    assert!(matches!(refused, Err(Error::TooLarge { .. })));
}

#[test]
fn multigrid_keeps_in_parts_the_levels_too_large_for_a_binding() {
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 1 << 18, ..Default::default() };
    let case =
        case_on(Grid::new(&borrowed(wgpu::Features::SHADER_F64, limits), [70, 600]).unwrap());
    assert!(case.grid.parts().len() > 3);
    let mut solver = case.solver(Method::Multigrid, Preconditioner::None);
    case.assert_solved_by(&mut solver, Stop::relative_to_rhs(1e-12), 1e-10);
}

#[test]
fn an_operator_on_4200_squared_doubles_fits_default_limits() {
    needs!(Thorough);
    const N: usize = 4200;
    let gpus = borrowed(wgpu::Features::SHADER_F64, wgpu::Limits::default());
    let grid = Grid::new(&gpus, [N, N]).unwrap();
    assert_eq!(grid.split(), [2, 2, 1]);
    let operator = Diffusion::new(&grid).shift(1.0).build().unwrap();
    let (u, mut product) = (noise(1, N * N), grid.zeros().unwrap());
    operator.apply(&grid.upload(&u).unwrap(), &mut product).unwrap();
    let expected = (0..N * N).map(|i| {
        let (x, y) = (i % N, i / N);
        let [low_x, low_y, high_x, high_y] = [x > 0, y > 0, x + 1 < N, y + 1 < N].map(usize::from);
        5.0 * u[i] - u[i - low_x] - u[i + high_x] - u[i - N * low_y] - u[i + N * high_y]
    });
    assert_close(&product.download().unwrap(), &expected.collect::<Vec<_>>(), 1e-14);
}

#[test]
fn threads_share_an_operator_that_allocates_once() {
    needs!(Threads);
    let gpus = Gpus::best().unwrap().and(&Gpus::best().unwrap()).unwrap();
    let grid = Grid::new(&gpus, [20, 16]).unwrap().subdomains([2, 2]).unwrap();
    let operator = &Diffusion::new(&grid).shift(2.0).build().unwrap();
    let mut pairs =
        [1.0, 5.0].map(|value| (value, grid.upload(&[value; 320]).unwrap(), grid.zeros().unwrap()));
    operator.apply(&pairs[0].1, &mut pairs[0].2).unwrap();
    let before = gpus.usage().buffers_created;
    std::thread::scope(|scope| {
        for (_, input, output) in &mut pairs {
            scope.spawn(|| (0..20).for_each(|_| operator.apply(input, output).unwrap()));
        }
    });
    assert_eq!(gpus.usage().buffers_created, before);
    for (value, _, output) in pairs {
        assert_close(&output.download().unwrap(), &[2.0 * value; 320], 1e-14);
    }
}

#[test]
fn columns_are_dealt_over_the_devices() {
    let own = [(); 2].map(|()| Gpus::best().unwrap());
    let gpus = own[0].and(&own[1]).unwrap().weighted(&[1.0, 3.0]).unwrap();
    for order in [Order::LevelFastest, Order::ColumnFastest] {
        let sample = TridiagonalSample::new(20, 1001, order);
        let mut systems = Tridiagonal::new(&Columns::new(&gpus, 20, 1001).unwrap(), order).unwrap();
        systems.set_matrix(&sample.lower, &sample.diagonal, &sample.upper).unwrap();
        let (rhs, mut solution) = (systems.upload(&sample.rhs).unwrap(), systems.zeros().unwrap());
        systems.factor_and_solve(&rhs, &mut solution).unwrap();
        let mut answer = vec![0.0; sample.rhs.len()];
        solution.download_into(&mut answer).unwrap();
        assert!(sample.is_solved_by(&answer, Precision::Double));
        let [small, large] = own.each_ref().map(|gpus| gpus.usage().bytes as f64);
        assert!((2.5..3.5).contains(&(large / small)), "{small} bytes against {large}");
    }
}

#[test]
fn the_command_takes_adapters_and_subdomains() {
    needs!(ShaderCache);
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("tea.in"), DECK).unwrap();
    let run = |options: &str, status| {
        let arguments = format!("run --save u.npy {options}");
        sandbox.json(&arguments.split_whitespace().collect::<Vec<_>>(), status)
    };
    assert_eq!(run("", 0)["subdomains"], json!([1, 1, 1]));
    let (_, whole) = read_npy(&sandbox.path("u.npy"));
    for (options, devices, split) in [
        ("--adapter all --subdomains 2X3x1", None, [2, 3, 1]),
        ("--adapter 0 --adapter 0 --adapter 0 --balance", Some(3), [3, 1, 1]),
    ] {
        let json = run(options, 0);
        assert_eq!(json["subdomains"], json!(split));
        assert!(devices.is_none_or(|count| json["adapters"].as_array().unwrap().len() == count));
        assert_close(&read_npy(&sandbox.path("u.npy")).1, &whole, 1e-12);
    }
    for (options, words) in [
        ("--subdomains 38x1", "37 cells along x cannot be cut into 38"),
        ("--subdomains 2x2x2", "one number for each axis"),
        ("--subdomains 0x2", "positive whole numbers"),
        ("--subdomains 4", "such as 4x2"),
        ("--adapter 0 --adapter nothing", "no adapter matches"),
    ] {
        let error = run(options, 2)["error"].to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_halo_and_water_benchmarks_verify_themselves() {
    for arguments in first_or_all(
        1,
        [
            "halo shallow-water ppcg --size 40x36 --subdomains 2x2 --halo-depth 3",
            "halo --size 9x8x7 --adapter 0 --adapter 0 --precision single",
        ],
    ) {
        let arguments = format!("bench --tune off {arguments}");
        let json = Sandbox::new().json(&arguments.split(' ').collect::<Vec<_>>(), 0);
        let rows = json["rows"].as_array().unwrap();
        assert_eq!(rows[0]["kernel"], "halo");
        assert!(
            rows.iter().all(|row| row["verified"] == true && row["subdomains"] != json!([1, 1, 1]))
        );
    }
}
