//! `halocline adapters --check`.

use halocline::{Cycle, Effort, Gpus, Grid, Method, Precision, Tuner};
use serde_json::{Value, json};

use crate::bench::halo::Halos;
use crate::bench::problem::Problem;
use crate::bench::water::DamBreak;
use crate::common::choice::Choice;
use crate::console::Console;
use crate::failure::Failure;
use crate::{adapters, arguments};

pub fn run(arguments: &arguments::Adapters, console: &mut Console) -> Result<(), Failure> {
    let listed = halocline::adapters();
    let mut choices = arguments.adapters.clone();
    if choices.is_empty() || choices.contains(&Choice::All) {
        choices = (0..listed.len().max(1)).map(|index| Choice::One(index.to_string())).collect();
    }
    let (version, os, cpu) =
        (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    console.line(format!("halocline {version} on {os}, {cpu}"));
    console.keys(json!({ "version": version, "os": os, "cpu": cpu, "adapters": listed }));

    let mut rows = Vec::new();
    // One adapter that cannot be opened is no reason to leave the others out.
    let checked = choices.into_iter().map(|choice| {
        rows.extend(check(&Choice::open_all(&[choice])?, arguments, console));
        Ok::<_, Failure>(())
    });
    let opened = checked.fold(Ok(()), Result::and);
    console.keys(json!({ "checks": rows }));
    opened?;
    match rows.iter().filter(|row| row["passed"] == false).count() {
        0 => console.line(format!("\nAll {} checks passed.", rows.len())),
        failed => return Err(Failure::device(format!("{failed} of {} checks failed", rows.len()))),
    }
    Ok(())
}

fn check(gpus: &Gpus, arguments: &arguments::Adapters, console: &mut Console) -> Vec<Value> {
    let adapter = &gpus.adapters()[0];
    console.line(format!("\n{}", adapter.name));
    adapters::describe(adapter, console);
    let all = vec![Precision::Single, Precision::Emulated, Precision::Double];
    let wanted = arguments.precision.map_or(all, |stated| vec![stated.into()]);
    let mut precisions: Vec<_> = wanted.into_iter().map(|wanted| gpus.arithmetic(wanted)).collect();
    precisions.dedup();

    let mut rows = Vec::new();
    for precision in precisions {
        console.remark(&format!("checking {adapter} in {precision} precision\n"));
        let kernels = gpus.self_test(precision).into_iter().map(|found| (found.name, found.fault));
        let findings: Vec<_> = kernels.chain(whole_jobs(gpus, precision)).collect();
        let passed = findings.iter().filter(|(_, fault)| fault.is_none()).count();
        console.line(format!("   {precision:15}{passed} of {} checks passed", findings.len()));
        if is_too_slow_to_compile(gpus, precision) {
            console
                .line("      left out, as FXC takes minutes over them: functions, shallow water");
        }
        for (name, fault) in findings {
            fault.iter().for_each(|fault| console.line(format!("      FAILED {name}: {fault}")));
            rows.push(json!({
                "adapter": adapter.name, "backend": adapter.backend, "precision": precision,
                "name": name, "passed": fault.is_none(), "fault": fault,
            }));
        }
    }
    rows
}

fn is_too_slow_to_compile(gpus: &Gpus, precision: Precision) -> bool {
    precision == Precision::Emulated && gpus.adapters()[0].fxc
}

/// Small runs of the benchmarks, which verify their own answers. Each comes with its fault, if it has one.
fn whole_jobs(gpus: &Gpus, precision: Precision) -> Vec<(String, Option<String>)> {
    let grid = || Grid::new(gpus, [67, 45])?.precision(precision).subdomains([2, 2]);
    let halos = || {
        let mut halos = Halos::<u64>::new(&grid()?, 2)?;
        halos.exchange.run()?;
        halos.is_filled()
    };
    let solve = || {
        let mut problem =
            Problem::new(&grid()?, precision, Method::Ppcg, Cycle::Auto, Tuner::new(Effort::Off))?;
        problem.solve()?;
        problem.is_solved()
    };
    let water = || DamBreak::new(&grid()?, Tuner::new(Effort::Off))?.steps_rightly(precision);
    let mut jobs = vec![("halo", halos()), ("a solve in subdomains", solve())];
    jobs.extend((!is_too_slow_to_compile(gpus, precision)).then(|| ("shallow water", water())));
    let fault = |is_right: halocline::Result<bool>| match is_right {
        Ok(true) => None,
        Ok(false) => Some("the answer differs from the CPU's".to_owned()),
        Err(error) => Some(error.to_string()),
    };
    jobs.into_iter().map(|(name, is_right)| (name.to_owned(), fault(is_right))).collect()
}
