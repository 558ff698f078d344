//! Whole solves of the benchmark problem. Each is verified on the host after it has been timed.

#[path = "../src/bin/halocline/bench/problem.rs"]
mod problem;

use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use halocline::{Cycle, Effort, Gpus, Grid, Method, Precision, Tuner};

use problem::Problem;

fn solvers(criterion: &mut Criterion) {
    let gpus = Gpus::best().expect("an adapter");
    let adapter = &gpus.adapters()[0];
    let precision = gpus.arithmetic(Precision::Double);
    let sides: &[usize] = if adapter.is_software() { &[64] } else { &[250, 1000, 4000] };
    let mut group = criterion.benchmark_group(format!("{adapter}, {precision}"));
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for method in [Method::Cg, Method::Chebyshev, Method::Ppcg, Method::Multigrid] {
        for &side in sides {
            // Built on first use, so that a filter also skips the tuning.
            let mut problem = None;
            group.bench_function(BenchmarkId::new(method.to_string(), side), |bencher| {
                let problem = problem.get_or_insert_with(|| {
                    let grid = Grid::new(&gpus, [side; 2]).expect("it has cells");
                    Problem::new(&grid, precision, method, Cycle::Auto, Tuner::new(Effort::Quick))
                        .expect("the problem fits")
                });
                bencher.iter(|| problem.solve().expect("the solve converges"));
            });
            if let Some(problem) = problem {
                assert!(problem.is_solved().expect("a download"), "{method} is wrong at {side}");
            }
        }
    }
}

criterion_group!(benches, solvers);
criterion_main!(benches);
