//! Halo exchanges and shallow-water steps. Each is verified on the host after it has been timed.

#[path = "../src/bin/halocline/bench/halo.rs"]
mod halo;
#[path = "../src/bin/halocline/bench/water/mod.rs"]
mod water;

use criterion::{Criterion, criterion_group, criterion_main};
use halocline::{Effort, Gpus, Grid, Precision, Result, Tuner};

use halo::Halos;
use water::DamBreak;

fn measure(criterion: &mut Criterion) -> Result<()> {
    let one = Gpus::best()?;
    let adapter = &one.adapters()[0];
    let side = if adapter.is_software() { 128 } else { 4096 };
    let mut group = criterion.benchmark_group(format!("{adapter}, {side} x {side}"));
    group.sample_size(10);
    for (name, gpus) in [("one device", one.clone()), ("two devices", one.and(&Gpus::best()?)?)] {
        let mut halos = Halos::<u64>::new(&Grid::new(&gpus, [side; 2])?.subdomains([2, 2])?, 2)?;
        halos.exchange.run()?;
        group.bench_function(format!("halo, {name}"), |bencher| {
            bencher.iter(|| halos.exchange.run().and_then(|()| gpus.wait()).expect("an exchange"));
        });
        assert!(halos.is_filled()?, "the halos are wrong on {name}");
    }
    let grid = Grid::new(&one, [side; 2])?.precision(Precision::Single);
    let mut dam = DamBreak::new(&grid, Tuner::new(Effort::Quick))?;
    group.bench_function("kp07, 10 steps", |bencher| {
        bencher.iter(|| dam.simulator.run(10).expect("ten steps"));
    });
    assert!(dam.steps_rightly(Precision::Single)?, "KP07 is wrong");
    Ok(())
}

fn exchange(criterion: &mut Criterion) {
    measure(criterion).expect("the benchmarks run");
}

criterion_group!(benches, exchange);
criterion_main!(benches);
