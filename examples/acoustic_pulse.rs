//! A sound pulse in a dry isothermal column, stepped by MPAS's scheme. It draws height against time.

mod picture;

use halocline::column::{
    Acoustic, Array::*, Coefficients, Columns, ConstantEpssm, Constants, Mesh,
};
use halocline::{Axis, Gpus, Grid, Precision, copy};

const LEVELS: usize = 200;
const STEPS: usize = 600;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (Constants { gravity, rgas, cp, .. }, temperature, dz, dts) =
        (Constants::default(), 250.0, 100.0, 0.1);
    let scale_height = rgas * temperature / gravity;
    let layers = |value: &dyn Fn(f64) -> f64| -> Vec<f64> {
        (0..LEVELS).map(|k| value((-(k as f64 + 0.5) * dz / scale_height).exp())).collect()
    };
    let exner = layers(&|pressure| pressure.powf(rgas / cp));
    let theta = layers(&|pressure| temperature / pressure.powf(rgas / cp));
    let rho = layers(&|pressure| 1e5 * pressure / (rgas * temperature));
    let rho_theta: Vec<_> = rho.iter().zip(&theta).map(|(rho, theta)| rho * theta).collect();
    // The flux of a sound wave falls off as the root of the density.
    let envelope = |k: usize| (-(k as f64) * dz / (2.0 * scale_height)).exp();
    let pulse = |k: usize| (-((k as f64 * dz - 10e3) / 1e3).powi(2)).exp();
    let flux: Vec<_> = (0..=LEVELS).map(|k| pulse(k) * envelope(k)).collect();

    let gpus = Gpus::best()?;
    let columns = Columns::new(&gpus, LEVELS, 1)?.precision(Precision::Single);
    let mut mesh = Mesh::new(&columns);
    for (array, value) in
        [(Rdzw, 1.0 / dz), (Rdzu, 1.0 / dz), (Fzm, 0.5), (Fzp, 0.5), (Zz, 1.0), (Dss, 0.0)]
    {
        mesh.write(array, &[value; LEVELS])?;
    }
    let mut coefficients = Coefficients::new(&columns, ConstantEpssm(0.1))?;
    let (zeros, ones) = (vec![0.0; LEVELS], vec![1.0; LEVELS]);
    let air = [(P, &exner), (Pb, &exner), (T, &theta), (Rb, &rho), (Rtb, &rho_theta)];
    for (array, values) in air.into_iter().chain([(Rt, &zeros), (Qtot, &zeros), (Cqw, &ones)]) {
        coefficients.write(array, values)?;
    }
    coefficients.compute(&mesh, dts)?;
    let mut acoustic = Acoustic::new(&columns)?;
    for array in [TendRho, TendRt, TendRw, W, Rw, RwSave, RhoPp, RthetaPp, WwAvg] {
        acoustic.write(array, &vec![0.0; array.shape(LEVELS, 1)[1]])?;
    }
    acoustic.write(RhoZz, &rho)?;
    acoustic.write(RwP, &flux)?;

    // Each step leaves its column in one row of this.
    let mut history =
        Grid::new(&gpus, [LEVELS + 1, STEPS])?.precision(Precision::Single).zeros()?;
    for step in 0..STEPS {
        acoustic.step(&mesh, &coefficients, dts, 2)?;
        copy(acoustic.view(RwP)?, history.view_mut().slice(Axis::Y, step..step + 1)?)?;
    }
    let flux = history.download()?;
    picture::save("acoustic_pulse.png", [STEPS, LEVELS + 1], |step, k| {
        colorous::RED_BLUE.eval_continuous(0.5 - 0.7 * flux[k + (LEVELS + 1) * step] / envelope(k))
    })?;
    println!("saved acoustic_pulse.png: 20 km up, 60 s across");
    Ok(())
}
