//! The column kernels, one call at a time. Each is verified on the host after it has been timed.

#[path = "../src/column/twin/mod.rs"]
mod column_twin;
#[path = "../src/bin/halocline/bench/columns.rs"]
mod workloads;

use std::time::Instant;

use criterion::{Criterion, criterion_group, criterion_main};
use halocline::column::Columns;
use halocline::{Gpus, Precision};

use workloads::{Mpas, Systems, Workload};

fn columns(criterion: &mut Criterion) {
    let gpus = Gpus::best().expect("an adapter");
    let adapter = &gpus.adapters()[0];
    let (size, precision) =
        ([56, if adapter.is_software() { 162 } else { 163_842 }], Precision::Single);
    let columns = Columns::new(&gpus, size[0], size[1]).expect("a valid size").precision(precision);
    let mut group = criterion.benchmark_group(format!("{adapter}, {columns}"));
    for name in ["coefficients", "acoustic", "tridiagonal"] {
        // Built on first use, so that a filter also skips the set-up.
        let mut workload: Option<Box<dyn Workload>> = None;
        group.bench_function(name, |bencher| {
            let workload = workload.get_or_insert_with(|| match name {
                "tridiagonal" => Box::new(Systems::new(&columns, size, precision).expect("room")),
                _ => Box::new(
                    Mpas::new(&columns, size, precision, name == "acoustic").expect("room"),
                ),
            });
            bencher.iter_custom(|calls| {
                let started = Instant::now();
                gpus.batch(|| (0..calls).try_for_each(|_| workload.call()))
                    .and_then(|()| gpus.wait())
                    .expect("a device");
                started.elapsed()
            });
        });
        if let Some(mut workload) = workload {
            assert!(
                workload.round_trip(&mut |trip| trip()).expect("a device"),
                "{name} is wrong: {:?}",
                workload.variant()
            );
        }
    }
}

criterion_group!(benches, columns);
criterion_main!(benches);
