//! A decomposition of the caller's own: stated cuts, and local arrays with ghost layers.

use halocline::stencil::Stencil;
use halocline::{
    Axis, Boundary, Cycle, Gpus, Grid, HaloArray, Method, Precision, Preconditioner, Region, Sides,
    Solver, Stop,
};
use proptest::prelude::*;

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::general::rough;
use crate::needs::{first_or_all, usual_or_thorough};
use crate::problem::Kind::{Dirichlet, Neumann, Periodic};
use crate::solvers::options;
use crate::{GPUS, TWO_GPUS, seeded};

fn cut(grid: Grid, cuts: &[&[usize]]) -> Grid {
    Axis::ALL.into_iter().zip(cuts).fold(grid, |grid, (axis, at)| grid.cut_at(axis, at).unwrap())
}

fn grown(own: Region, low: [usize; 3], high: [usize; 3]) -> Region {
    Region {
        first: [0, 1, 2].map(|axis| own.first[axis] - low[axis] as isize),
        extent: [0, 1, 2].map(|axis| low[axis] + own.extent[axis] + high[axis]),
    }
}

/// An array over `region` that has `value` in the cells of `own`, and `ghost` in the others.
fn local(region: Region, own: Region, ghost: f64, value: impl Fn([usize; 3]) -> f64) -> Vec<f64> {
    let [nx, ny, nz] = region.extent;
    let element = |index: usize| {
        let within = [index % nx, index / nx % ny, index / nx / ny];
        let cell = [0, 1, 2].map(|axis| region.first[axis] + within[axis] as isize);
        let is_own = |at: usize| (0..own.extent[at] as isize).contains(&(cell[at] - own.first[at]));
        if (0..3).all(is_own) { value(cell.map(|at| at as usize)) } else { ghost }
    };
    (0..nx * ny * nz).map(element).collect()
}

fn label([x, y, z]: [usize; 3]) -> f64 {
    (1 + x + 100 * y + 10_000 * z) as f64
}

fn assert_own_cells_move(grid: &Grid, low: [usize; 3], high: [usize; 3]) {
    let (own, whole) = (grid.own_region(), Region { first: [0; 3], extent: grid.extent() });
    let (region, mut field) = (grown(own, low, high), grid.zeros().unwrap());
    field.write_own(&local(region, own, f64::NAN, label), region).unwrap();
    assert_eq!(field.download().unwrap(), local(whole, whole, 0.0, label));

    let mut back = vec![-1.0_f32; region.extent.iter().product()];
    field.read_own(&mut back, region).unwrap();
    assert_eq!(Vec::from_iter(back.into_iter().map(f64::from)), local(region, own, -1.0, label));

    let mut cells = 0;
    let check = |[first, y, z]: [usize; 3], row: &[f64]| {
        (first..).zip(row).for_each(|(x, &value)| assert_eq!(value, label([x, y, z])));
        cells += row.len();
    };
    field.read_rows(check).unwrap();
    assert_eq!(cells, own.extent.iter().product::<usize>());

    let (mut array, mut back) =
        (HaloArray::new(grid, &[1; 3][..grid.axes()]).unwrap(), local(region, own, -1.0, |_| 0.0));
    array.write_own(&local(region, own, f64::NAN, label), region).unwrap();
    array.read_own(&mut back, region).unwrap();
    assert_eq!(back, local(region, own, -1.0, label));
}

#[test]
fn local_arrays_keep_their_ghosts_on_any_cuts() {
    let along = || (1..12_usize, any::<u16>());
    let ghosts = || [0..3_usize, 0..3, 0..3];
    proptest!(seeded(30), |(axes in prop::collection::vec(along(), 1..=3), low in ghosts(), high in ghosts(), is_single: bool)| {
        let cuts = axes.iter().map(|&(cells, bits)| (1..cells).filter(move |at| bits >> at & 3 == 0));
        let cuts: Vec<Vec<_>> = cuts.map(Iterator::collect).collect();
        let grid = Grid::with_extent(&TWO_GPUS, &Vec::from_iter(axes.iter().map(|it| it.0)))?;
        let grid = cut(grid, &Vec::from_iter(cuts.iter().map(Vec::as_slice)));
        for (axis, cuts) in cuts.iter().enumerate() {
            let starts = std::collections::BTreeSet::from_iter(grid.parts().iter().map(|it| it.offset[axis]));
            assert!(starts.iter().skip(1).eq(cuts));
        }
        let precision = if is_single { Precision::Single } else { Precision::Double };
        assert_own_cells_move(&grid.precision(precision), low, high);
    });
}

#[test]
fn impossible_cuts_and_regions_say_why() {
    let grid = || Grid::new(&GPUS, [10, 6]).unwrap();
    for cuts in [&[0][..], &[10], &[4, 4], &[5, 2], &[usize::MAX]] {
        assert_invalid(grid().cut_at(Axis::X, cuts), "must rise, and lie between 0 and 10");
    }
    assert_invalid(grid().cut_at(Axis::Z, [1]), "no axis z");
    assert_invalid(grid().cut_at(Axis::X, [9]).unwrap().reach(2), "each subdomain 2 cells");
    assert_invalid(grid().cuts_on([1, 4]).unwrap().cut_at(Axis::Y, [3]), "multiples of 4");
    let recut = grid().cut_at(Axis::X, [1]).unwrap().subdomains([2, 1]).unwrap();
    assert_eq!(recut.parts()[1].offset, [5, 0, 0]);

    let (mut field, own) =
        (grid().precision(Precision::Single).zeros().unwrap(), grid().own_region());
    assert_invalid(field.write_own(&[0.0; 59], own), "59 values do not fill");
    assert_invalid(
        field.read_own(&mut [0.0; 60], Region { first: [1, 0, 0], ..own }),
        "lacks some",
    );
    assert_invalid(field.write_own(&[0.0; 60], Region { first: [isize::MIN; 3], ..own }), "lacks");
    // Large ghosts must not hide that the cells themselves would be lost.
    let region = grown(own, [1, 0, 0], [0; 3]);
    assert_invalid(field.write_own(&local(region, own, 1.0, |_| 1e-50), region), "rescale");
}

fn assert_solved(gpus: &Gpus, extent: &[usize], cuts: &[&[usize]], method: Method, cycle: Cycle) {
    let problem = rough(extent, &[[Neumann, Dirichlet], [Periodic; 2]], 0.0, 3);
    let grid = cut(problem.grid(gpus), cuts);
    let operator = problem.builder(&grid).build().unwrap();
    let options = options(method, Preconditioner::Diagonal).cycle(cycle);
    let (f, mut u) = (grid.upload(&problem.f).unwrap(), grid.zeros().unwrap());
    Solver::new(&operator, &options)
        .unwrap()
        .solve(&f, &mut u, Stop::relative_to_rhs(1e-13))
        .unwrap();
    assert_close(&u.download().unwrap(), &problem.answer(), 1e-9);
}

#[test]
fn solvers_are_right_beside_slivers() {
    let splits = [
        (&[57, 19][..], &[&[1, 2, 55][..], &[18]][..]),
        (&[300], &[&[1, 3, 299]]),
        (&[13, 11, 9], &[&[12], &[1, 4], &[7]]),
        (&[70, 64], &[&[33, 34], &[5, 6, 63]]),
    ];
    let solvers = [
        (Method::Multigrid, Cycle::Geometric),
        (Method::Multigrid, Cycle::Algebraic),
        (Method::Cg, Cycle::Auto),
        (Method::Ppcg, Cycle::Auto),
    ];
    for (extent, cuts) in first_or_all(1, splits) {
        for (method, cycle) in solvers.into_iter().take(usual_or_thorough(1, 4)) {
            assert_solved(&TWO_GPUS, extent, cuts, method, cycle);
        }
    }
}

#[test]
fn a_stencil_keeps_the_cuts_and_shows_its_rows() {
    let grid = cut(Grid::new(&GPUS, [9]).unwrap(), &[&[1, 7]]);
    let shift = Stencil::new("fn update() -> State { return u(-1); }");
    let mut ring = shift.variable("u", Sides::all(Boundary::Periodic)).build(&grid).unwrap();
    ring.write("u", &Vec::from_iter((0..9).map(f64::from))).unwrap();
    ring.step(1.0).unwrap();
    let mut rows = Vec::new();
    ring.read_rows("u", |[x, ..], row| rows.push((x, row.to_vec()))).unwrap();
    assert_eq!(rows, [(0, vec![8.]), (1, vec![0., 1., 2., 3., 4., 5.]), (7, vec![6., 7.])]);
}

/// For three ranks, each with one device.
#[cfg(feature = "mpi")]
pub fn assert_ranks_keep_their_own_cells(gpus: &Gpus) {
    let (rank, edges) = (gpus.rank(), [0, 1, 6, 11]);
    let grid = cut(Grid::new(gpus, [11, 4]).unwrap(), &[&edges[1..3], &[]]);
    let extent = [edges[rank + 1] - edges[rank], 4, 1];
    assert_eq!(grid.own_region(), Region { first: [edges[rank] as isize, 0, 0], extent });
    assert_own_cells_move(&grid, [2, 1, 0], [1, 1, 0]);

    // The other ranks would never answer, if this waited for them.
    let (field, own) = (grid.zeros().unwrap(), grid.own_region());
    if rank == 1 {
        field.read_own(&mut [1.0; 20], own).unwrap();
    }

    let pencils =
        halocline::transpose::Pencils::<f64>::new(gpus, [5, 4, 7]).split([1, 3]).build().unwrap();
    let (mut along_x, along_z) = (pencils.zeros(Axis::X).unwrap(), pencils.zeros(Axis::Z).unwrap());
    let [from, to] = [&along_x, &along_z].map(|array| array.stored().own_region());
    along_x.write_stored(&local(from, from, 0.0, label), from).unwrap();
    pencils.transpose(&along_x, &along_z).unwrap().run().unwrap();
    let mut turned = local(to, to, 0.0, |_| 0.0);
    along_z.stored().read_own(&mut turned, to).unwrap();
    assert_eq!(turned, local(to, to, 0.0, |[z, x, y]| label([x, y, z])));
}

#[test]
fn one_process_has_all_cells() {
    let grid = cut(Grid::new(&TWO_GPUS, [11, 4]).unwrap(), &[&[3]]);
    assert_eq!(grid.own_region(), Region { first: [0; 3], extent: [11, 4, 1] });
}
