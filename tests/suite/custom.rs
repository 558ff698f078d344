//! Users' own operators.

use halocline::{
    Axis, CustomOperator, Error, Grid, Method, Operator, Precision, Preconditioner, Solver, Stop,
};

use crate::command::assert_close;
use crate::direct::Matrix;
use crate::fields::assert_invalid;
use crate::needs::first_or_all;
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS, noise};

const NX: usize = 23;
const NY: usize = 18;

/// Each cell is tied to eight others, two of them two cells away. Beyond y's sides the ties are cut.
const TIES: &str = "
fn tie(x: i32, y: i32) -> Real {
    return stiffness(0, 0) * stiffness(x, y) * (2.0 * at(0, 0) - at(x, y) - at(0, 0));
}

fn apply() -> Real {
    var sum = (params.mass + Real(cell.x + cells.y * cell.y) / 100.0) * at(0, 0);
    for (var side = -1; side <= 1; side += 2) {
        sum += tie(side, 0) + tie(0, side) + tie(side, side) + tie(2 * side, -side);
    }
    return sum;
}";

fn ties(grid: &Grid, mass: f64) -> (Operator, Matrix) {
    let stiffness: Vec<_> = noise(1, NX * NY).iter().map(|x| 0.5 + 2.0 * x).collect();
    let operator = CustomOperator::new(TIES).coefficient("stiffness", &stiffness);
    let operator = operator.parameter("mass", mass).periodic(Axis::X).build(grid).unwrap();
    let mut links = Vec::new();
    for i in 0..NX * NY {
        for (x, y) in
            [(1, 0), (0, 1), (1, 1), (NX - 2, 1)].into_iter().filter(|(_, y)| i / NX + y < NY)
        {
            let j = (i + x) % NX + NX * (i / NX + y);
            links.push((i, j, stiffness[i] * stiffness[j]));
        }
    }
    let shift = (0..NX * NY).map(|i| mass + (i % NX + NY * (i / NX)) as f64 / 100.0).collect();
    (operator, Matrix::of_links(shift, &links))
}

#[test]
fn cg_chebyshev_and_ppcg_match_the_direct_solve() {
    let whole = Grid::new(&GPUS, [NX, NY]).unwrap().reach(2).unwrap();
    let parted =
        Grid::new(&TWO_GPUS, [NX, NY]).unwrap().subdomains([3, 2]).unwrap().reach(2).unwrap();
    for (grid, preconditioner, tolerance) in first_or_all(
        1,
        [
            (parted, Preconditioner::Diagonal, 1e-10),
            (whole.clone(), Preconditioner::None, 1e-10),
            (whole.precision(Precision::Single), Preconditioner::None, 1e-4),
        ],
    ) {
        let (b, mut u) = (noise(2, NX * NY), grid.zeros().unwrap());
        let (rhs, (operator, matrix)) = (grid.upload(&b).unwrap(), ties(&grid, 0.1));
        operator.apply(&rhs, &mut u).unwrap();
        assert_close(&u.download().unwrap(), &matrix.apply(&b), tolerance / 100.0);
        for method in [Method::Auto, Method::Chebyshev, Method::Ppcg] {
            let mut solver = Solver::new(&operator, &options(method, preconditioner)).unwrap();
            solver.solve(&rhs, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
            assert_close(&u.download().unwrap(), &matrix.solve(&b), tolerance);

            let (heavier, matrix) = ties(&grid, 2.0);
            solver.set_operator(&heavier).unwrap();
            solver.solve(&rhs, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
            assert_close(&u.download().unwrap(), &matrix.solve(&b), tolerance);
        }
    }
}

#[test]
fn one_and_three_dimensions_see_zeros_beyond_the_sides() {
    let line = "fn apply() -> Real { return 2.0 * at(0) - at(-1) - at(1); }";
    let pillars = "fn apply() -> Real { return 2.0 * at(0, 0, 0) - at(0, 0, -1) - at(0, 0, 1); }";
    for (wgsl, extent) in [(line, &[30][..]), (pillars, &[3, 2, 30])] {
        let grid = Grid::with_extent(&GPUS, extent).unwrap();
        let operator = CustomOperator::new(wgsl).build(&grid).unwrap();
        let (b, mut u) = (grid.upload(&vec![2.0; grid.cells()]).unwrap(), grid.zeros().unwrap());
        Solver::auto(&operator).unwrap().solve(&b, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
        let heights = (0..grid.cells()).map(|i| (i * 30 / grid.cells() + 1) as f64);
        assert_close(
            &u.download().unwrap(),
            &heights.map(|z| z * (31.0 - z)).collect::<Vec<_>>(),
            1e-11,
        );
    }
}

#[test]
fn operators_that_cannot_be_solved_are_refused() {
    let grid = Grid::new(&GPUS, [NX, NY]).unwrap();
    let of = |sum: &str| CustomOperator::new(&format!("fn apply() -> Real {{\nreturn {sum};\n}}"));
    for (sum, words) in [
        ("3.0 * at(0, 0) - at(1, 0)", "symmetric"),
        ("3.0 * at(0, 0) + 1.0", "symmetric"),
        ("at(1, 0) + at(-1, 0) - 2.0 * at(0, 0)", "positive definite"),
        ("3.0 * at(0, 0) - at(2, 0) - at(-2, 0)", "`Grid::reach`"),
    ] {
        assert_invalid(of(sum).build(&grid), words);
    }
    assert_invalid(of("0.0 * at(1, 0)").non_symmetric().build(&grid), "is zero in every cell");
    let spoilt: Vec<_> = (0..NX * NY).map(|i| if i == NX + 4 { f64::NAN } else { 1.0 }).collect();
    let weighted = of("w(0, 0) * at(0, 0)");
    assert_invalid(weighted.clone().coefficient("w", &spoilt).build(&grid), "`w` in cell (4, 1)");
    for name in ["at", "max", "w() {} fn v"] {
        assert_invalid(weighted.clone().coefficient(name, 1.0).build(&grid), name);
    }
    for (operator, at) in [(weighted, Some(2)), (CustomOperator::new("fn other() {}"), None)] {
        let refusal = operator.build(&grid);
        assert!(matches!(refusal, Err(Error::Wgsl { line, .. }) if line == at), "{refusal:?}");
    }

    let identity = of("at(0, 0)").build(&grid).unwrap();
    for (method, preconditioner) in
        [(Method::Multigrid, Preconditioner::None), (Method::Cg, Preconditioner::Block)]
    {
        assert_invalid(
            Solver::new(&identity, &options(method, preconditioner)),
            "needs a diffusion operator",
        );
    }
}

#[test]
pub fn aliases_and_array_constructors_run_in_any_arithmetic() {
    let apply = "fn apply() -> Real {
        let sides = array(at(-1), at(1));
        return sub(mul(real(2.0 * one(f32(cell.x))), at(0)), add(sides[0], sides[1]));
    }";
    let grid = Grid::new(&GPUS, [30]).unwrap().precision(Precision::Emulated);
    let operator = CustomOperator::new(&[include_str!("awkward.wgsl"), apply].concat());
    let (b, mut u) = (grid.upload(&[2.0; 30]).unwrap(), grid.zeros().unwrap());
    let mut solver = Solver::auto(&operator.build(&grid).unwrap()).unwrap();
    solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-13)).unwrap();
    let parabola: Vec<_> = (1..31).map(|x| f64::from(x * (31 - x))).collect();
    assert_close(&u.download().unwrap(), &parabola, 1e-11);
}
