//! The algebraic levels and cycle against their twin, and the paths that small problems seldom take.

use super::blocks::{Block, Blocks};
use super::galerkin::{self, HostRow};
use super::halo::{Ghosts, Halo};
use super::level::{Storage, Vectors};
use super::tuning::TeamsTrial;
use super::twin::{Row, Twin};
use super::*;
use crate::gpu::testing::test_gpus;
use crate::needs::first_or_all;
use crate::solve::multigrid::levels::Smoother;
use crate::solve::multigrid::{Multigrid, Settings};
use crate::solve::system::System;
use crate::solve::variant::Variant;
use crate::solve::{Apply, Cycle, Diffusion, Preconditioner};
use crate::tune::Trial;
use crate::{Gpus, Grid};

fn finished<T>(mut task: Task<T>) -> T {
    // A small budget, so that the work is cut in many places.
    std::iter::repeat_with(|| task.advance(20_000)).flatten().next().unwrap().unwrap()
}

/// k spans four decades.
fn rough(grid: &Grid) -> (System, Vec<f64>) {
    let noise = |i: usize| (1e3 * (i as f64).sin()).rem_euclid(1.0);
    let k: Vec<_> = (0..grid.cells()).map(|i| 1e4_f64.powf(noise(i))).collect();
    let operator = Diffusion::new(grid).conductivity(&k).shift(0.01).build().unwrap();
    let system = System::new(&operator, Preconditioner::None, None).unwrap();
    system.set_control(&Control::endless(system.precision(), 1.0)).unwrap();
    (system, k)
}

fn multigrid(system: &System, limits: Limits) -> Multigrid {
    let shape = Variant::Tiled(system.default_tiling()).marching(system);
    let settings = Settings { limits, ..Settings::new(system, Cycle::Algebraic, shape) };
    let mut multigrid = Multigrid::new(system, settings).unwrap();
    while !multigrid.prepare(&system.operator, 1_000_000).unwrap() {}
    multigrid
}

fn cycle(system: &System, multigrid: &Multigrid, b: &[f64]) -> Vec<f64> {
    let (b, x) = (system.grid().upload(b).unwrap(), system.grid().zeros().unwrap());
    system.gpus().submit(&multigrid.preconditioner().program(&b, &x, &x).unwrap()).unwrap();
    x.download().unwrap()
}

/// The next level of one block, with its prolongation and itself as the host holds them.
async fn read_next_level(worker: &mut Worker, fine: &Level) -> Result<(Level, Vec<Row>, Twin)> {
    let running = fine.blocks.gpus().shared_of(&Control::default())?;
    let commands =
        Commands { teams: Teams::NONE.into(), smoother: Smoother::Damped, control: &running };
    let (transfer, coarse) = next_level(worker, fine, Limits::DEFAULT, commands).await?;
    let (words, own) =
        (worker.download(&fine.blocks, &transfer.prolongation.parents).await?, fine.points[0]);
    let row = |n: u32| {
        let line = n / own.width;
        let point = own.origin
            + n % own.width
            + line % own.height * own.pitch
            + line / own.height * own.slice;
        let word = |k: u32| words[0][(2 * (point + k / 2 * own.plane) + k % 2) as usize];
        let others = [word(4) >> 16, word(5) & 0xffff, word(5) >> 16]
            .map(|steps| f64::from(steps) / 65536.0);
        let first =
            1.0 - others.iter().sum::<f64>() - f64::from(f32::from_bits((word(4) & 0xffff) << 14));
        let entries = (0..4).map(word).zip([first].into_iter().chain(others));
        entries
            .filter_map(|(stored, weight)| Some((stored.checked_sub(1)? as usize, weight)))
            .collect()
    };
    let Storage::Sparse { matrix, .. } = &coarse.storage else { unreachable!() };
    let rows = galerkin::download(worker, &coarse.blocks, matrix).await?.concat();
    let records = worker.download(&coarse.blocks, &matrix.rows).await?.concat();
    let value = |bits| f64::from(f32::from_bits(bits));
    assert!(rows.iter().all(|row| row.len() > 384 || row.is_sorted()));
    let twin = Twin {
        weights: rows
            .iter()
            .map(|row| row.iter().map(|&[j, w]| (j as usize, value(w))).collect())
            .collect(),
        sums: (0..rows.len()).map(|i| value(records[4 * i + 2])).collect(),
    };
    Ok((coarse, (0..own.count).map(row).collect(), twin))
}

/// The device's P and next level, given the `fine` one.
fn assert_coarsened_as_twin(fine: &Twin, p: &[Row], coarse: &Twin) {
    let numbers = fine.split();
    assert_eq!(numbers.iter().flatten().count(), coarse.sums.len());
    let mut uncut = 0;
    for (row, whole) in p.iter().zip(fine.interpolation(&numbers)) {
        let sum = |row: &Row| row.values().sum::<f64>();
        assert!(
            (sum(row) - sum(&whole)).abs() <= 3e-3 * (1.0 - sum(&whole)) + 1e-12,
            "{row:?}, {whole:?}"
        );
        assert!(row.keys().all(|parent| whole.contains_key(parent)));
        if whole.len() <= 4 {
            assert!(
                whole.iter().all(|(j, w)| (row.get(j).unwrap_or(&0.0) - w).abs() < 3e-3),
                "{row:?}, {whole:?}"
            );
            uncut += 1;
        }
    }
    assert!(3 * uncut > p.len());
    let expected = fine.galerkin(p, coarse.sums.len());
    for (i, (row, wanted)) in coarse.weights.iter().zip(&expected.weights).enumerate() {
        let size = expected.sums[i].abs() + wanted.values().map(|w| w.abs()).sum::<f64>();
        assert!(row.keys().eq(wanted.keys()), "row {i}");
        assert!(
            row.values().zip(wanted.values()).all(|(a, b)| (a - b).abs() <= 1e-4 * size),
            "row {i}"
        );
        assert!(
            (coarse.sums[i] - expected.sums[i]).abs()
                <= 1e-3 * expected.sums[i].abs() + 1e-7 * size
        );
    }
}

#[test]
fn the_levels_and_the_cycle_agree_with_their_twin() {
    for extent in first_or_all(1, [&[61, 47][..], &[17, 13, 11]]) {
        let grid = Grid::with_extent(test_gpus(), extent).unwrap();
        let (system, k) = rough(&grid);
        let (multigrid, root) =
            (multigrid(&system, Limits::DEFAULT), system.operator.root_of_scale());
        let mut weights = vec![Row::new(); k.len()];
        for (i, axis) in (0..k.len()).flat_map(|i| (0..3).map(move |axis| (i, axis))) {
            if grid.cell_at(i)[axis] > 0 {
                let j = i - grid.extent()[..axis].iter().product::<usize>();
                let weight = f64::from((root * root * 2.0 / (k[i].recip() + k[j].recip())) as f32);
                weights[i].insert(j, weight);
                weights[j].insert(i, weight);
            }
        }
        let finest = Twin { weights, sums: vec![0.01 * root * root; k.len()] };

        let mut fine = Level::finest(&multigrid.finest).unwrap();
        let levels = finished(Task::new(test_gpus(), async move |mut worker| {
            let mut levels = Vec::new();
            while fine.blocks.points() > MOST_COARSEST {
                let (coarse, p, twin) = read_next_level(&mut worker, &fine).await?;
                levels.push((p, twin));
                fine = coarse;
            }
            Ok(levels)
        }));
        assert!(levels.len() > 1);
        levels.iter().fold(&finest, |fine, (p, coarse)| {
            assert_coarsened_as_twin(fine, p, coarse);
            coarse
        });
        let expected = finest.cycle(&levels, &k);
        let largest = expected.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        let pairs = cycle(&system, &multigrid, &k).into_iter().zip(expected);
        assert!(
            pairs.into_iter().all(|(x, expected)| (x / root - expected).abs() < 1e-4 * largest)
        );
    }
}

/// Pairs of points, each tied weakly to one hub. The hub's coarse row has an entry for every pair.
#[test]
fn a_row_longer_than_any_table_is_formed_in_parts() {
    let (pairs, weak) = (1500, 1e-3_f32);
    let hub = 2 * pairs;
    let entry = |j: u32, weight: f32| [j, weight.to_bits()];
    let mut rows: Vec<HostRow> =
        (0..hub).map(|i| vec![entry(i ^ 1, 1.0), entry(hub, weak)]).collect();
    rows.push((0..hub).map(|i| entry(i, weak)).chain([entry(hub + 1, 10.0)]).collect());
    rows.push(vec![entry(hub, 10.0)]);

    let count = rows.len() as u32;
    let blocks = Blocks::new(
        &Grid::new(test_gpus(), [1]).unwrap(),
        vec![Block { site: 0, first: 0, count }],
        false,
    );
    let (vectors, halo) =
        (Vectors::new(&blocks, &[count]).unwrap(), Halo::new(&Ghosts::none(&blocks).unwrap()));
    let matrix = galerkin::upload(&blocks, &rows).unwrap();
    let fine = Level::sparse(blocks, matrix, halo.unwrap(), vectors.clone()).unwrap();
    let (_, p, coarse) = finished(Task::new(test_gpus(), async move |mut worker| {
        let bindings = [("rhs", &vectors.rhs[..]), ("reciprocals", &vectors.reciprocals)];
        worker.run(&[fine.command(&DIAGONALS.shader(), &bindings)?]).await?;
        read_next_level(&mut worker, &fine).await
    }));
    assert_eq!(coarse.weights.iter().map(Row::len).max(), Some(pairs as usize));
    let weights = rows
        .iter()
        .map(|row| row.iter().map(|&[j, w]| (j as usize, f32::from_bits(w).into())).collect());
    assert_coarsened_as_twin(
        &Twin { weights: weights.collect(), sums: vec![0.0; rows.len()] },
        &p,
        &coarse,
    );
}

/// Levels this small are usually gathered at once. Where that happens changes only the order of sums.
#[test]
fn levels_in_blocks_give_the_cycle_of_gathered_ones() {
    let two = test_gpus().and(&Gpus::best().unwrap()).unwrap();
    let cases = [
        (test_gpus(), &[61, 47][..], &[3, 2][..]),
        (&two, &[61, 47], &[1, 5]),
        (&two, &[17, 13, 11], &[2, 2, 2]),
    ];
    for (gpus, extent, split) in first_or_all(1, cases) {
        let (system, b) =
            rough(&Grid::with_extent(gpus, extent).unwrap().subdomains(split).unwrap());
        let [gathered, in_blocks] = [u32::MAX, MOST_COARSEST].map(|most_gathered| {
            cycle(&system, &multigrid(&system, Limits { most_gathered, ..Limits::DEFAULT }), &b)
        });
        assert!(gathered.iter().zip(&in_blocks).all(|(a, b)| (a / b - 1.0).abs() < 1e-3));
    }
}

#[test]
fn every_size_of_team_agrees_with_the_host() {
    let grid = Grid::new(test_gpus(), [9, 9, 9]).unwrap();
    let mut trial = TeamsTrial { grid: &grid, gpus: grid.gpus().clone(), timed: None };
    for (teams, _) in trial.candidates() {
        assert!(trial.verify(teams).unwrap(), "{teams}");
    }
}
