//! The MPAS kernels against their formulas, and against the physics of a sound pulse.

use halocline::column::{
    Acoustic, Array, ByHeight, Coefficients, Columns, ConstantEpssm, Constants, Convention, Mesh,
};
use halocline::{Effort, Gpus, Precision, Tuner, wgpu};
use proptest::prelude::*;

use crate::column_twin::{Atmosphere, TwinConvention};
use crate::devices::borrowed;
use crate::fields::assert_invalid;
use crate::needs::{first_or_all, needs, usual_or_thorough};
use crate::{GPUS, seeded};

pub const PRECISIONS: [Precision; 2] = [Precision::Double, Precision::Single];

pub fn columns(gpus: &Gpus, levels: usize, cells: usize, precision: Precision) -> Columns {
    Columns::new(gpus, levels, cells).unwrap().precision(precision).tuner(Tuner::new(Effort::Off))
}

struct Model<C> {
    mesh: Mesh,
    coefficients: Coefficients<C>,
    acoustic: Acoustic<C>,
}

impl<C: Convention> Model<C> {
    fn new(columns: &Columns, sample: &Atmosphere, convention: &C, constants: Constants) -> Self {
        let mesh = sample.mesh(columns).unwrap();
        let mut coefficients = Coefficients::new(columns, convention.clone()).unwrap();
        coefficients.set_constants(constants).unwrap();
        sample
            .upload(Array::THERMODYNAMICS, |array, values| coefficients.write(array, values))
            .unwrap();
        coefficients.compute(&mesh, sample.dts).unwrap();
        let mut acoustic = Acoustic::new(columns).unwrap();
        let arrays = [Array::FORCING, Array::STATE].concat();
        sample.upload(&arrays, |array, values| acoustic.write(array, values)).unwrap();
        Self { mesh, coefficients, acoustic }
    }

    fn step(&mut self, dts: f64, small_step: u32) -> halocline::Result<()> {
        self.acoustic.step(&self.mesh, &self.coefficients, dts, small_step)
    }

    fn download(&self, array: Array, values: &mut [f64]) {
        self.coefficients
            .download_into(array, values)
            .or_else(|_| self.acoustic.download_into(array, values))
            .unwrap();
    }
}

/// The coefficients, and then steps that keep their state on the device, the first from NaN if it may.
fn assert_matches_twin(
    columns: &Columns,
    precision: Precision,
    mut sample: Atmosphere,
    convention: &impl TwinConvention,
    small_steps: &[u32],
) {
    let mut constants = Constants::default();
    (constants.gravity, constants.rgas, constants.cp) = (9.7, 290.0, 1000.0);
    if small_steps[0] == 1 {
        Array::STATE
            .iter()
            .for_each(|array| sample.arrays.values.get_mut(array).unwrap().fill(f64::NAN));
    }
    let mut model = Model::new(columns, &sample, convention, constants);
    let mut expected = sample.expected_coefficients(convention, constants);
    for &small_step in small_steps {
        model.step(sample.dts, small_step).unwrap();
        let stepped = sample.expected_state(convention, &expected, small_step);
        sample.arrays.values.extend(stepped.values.clone());
        expected.values.extend(stepped.values);
    }
    for (&array, values) in &expected.values {
        let mut got = vec![0.0; values.len()];
        model.download(array, &mut got);
        let error = expected.error(array, &got);
        assert!(
            error <= expected.tolerance(array, precision),
            "{columns}: {array} is off by {error:e}"
        );
    }
}

fn ramp(sample: &Atmosphere) -> ByHeight {
    ByHeight::ramp(&sample[Array::Rdzw], [0.1, 0.5], [5e3, 25e3])
}

proptest! {
    #![proptest_config(seeded(usual_or_thorough(2, 10)))]

    #[test]
    fn any_columns_match_the_formulas(
        levels in prop_oneof![2..6_usize, 6..300_usize],
        cells in 20..90_usize,
        precision in prop::sample::select(&PRECISIONS[..]),
        (is_masked, is_by_height) in any::<(bool, bool)>(),
        small_steps in prop::sample::select(vec![vec![1], vec![2], vec![1, 2], vec![3, 4]]),
    ) {
        let (columns, mut sample) = (columns(&GPUS, levels, cells, precision), Atmosphere::new(levels, cells));
        if is_masked {
            sample.mask_every(4);
        }
        match is_by_height {
            true => assert_matches_twin(&columns, precision, sample.clone(), &ramp(&sample), &small_steps),
            false => assert_matches_twin(&columns, precision, sample, &ConstantEpssm(0.3), &small_steps),
        }
    }
}

/// WebGPU's default limits, but for bindings so small that few columns make several chunks.
pub fn cramped() -> Gpus {
    borrowed(
        wgpu::Features::SHADER_F64,
        wgpu::Limits { max_storage_buffer_binding_size: 1 << 19, ..Default::default() },
    )
}

#[test]
fn default_limits_hold_the_longest_columns_and_many_chunks() {
    let gpus = cramped();
    for (levels, cells, precision) in first_or_all(
        1,
        [
            (55, 700, Precision::Single),
            (1024, 23, Precision::Double),
            (1023, 31, Precision::Single),
        ],
    ) {
        let mut sample = Atmosphere::new(levels, cells);
        sample.mask_every(5);
        assert_matches_twin(
            &columns(&gpus, levels, cells, precision),
            precision,
            sample.clone(),
            &ramp(&sample),
            &[2],
        );
    }
}

#[test]
fn columns_outside_the_solve_range_are_neither_read_nor_written() {
    let (levels, cells, range) = (9, 12, 2..9);
    let clean = Atmosphere::new(levels, cells);
    let mut expected = clean.expected_coefficients(&ConstantEpssm(0.1), Constants::default());
    expected.values.extend(clean.expected_state(&ConstantEpssm(0.1), &expected, 2).values);
    let mut sample = clean.clone();
    for values in sample.arrays.values.values_mut().filter(|values| values.len() > levels) {
        let count = values.len() / cells;
        (0..values.len())
            .filter(|i| !range.contains(&(i / count)))
            .for_each(|i| values[i] = f64::NAN);
    }
    let columns =
        columns(&GPUS, levels, cells, Precision::Double).solve_range(range.clone()).unwrap();
    let mut model = Model::new(&columns, &sample, &ConstantEpssm(0.1), Constants::default());
    model.step(sample.dts, 2).unwrap();
    expected.values.remove(&Array::Cofrz);
    for (array, values) in expected.values.clone() {
        let count = values.len() / cells;
        let is_kept = |i: usize| {
            !range.contains(&(i / count))
                || i.is_multiple_of(count) && matches!(array, Array::Cofwr | Array::Cofwz)
        };
        let mut got = vec![-7.0; values.len()];
        model.download(array, &mut got);
        for i in (0..values.len()).filter(|&i| is_kept(i)) {
            assert_eq!(std::mem::replace(&mut got[i], values[i]), -7.0, "{array}[{i}]");
        }
        assert!(expected.error(array, &got) < 1e-11, "{array}");
    }

    let none = columns.solve_range(3..3).unwrap();
    let mut model = Model::new(&none, &sample, &ConstantEpssm(0.1), Constants::default());
    model.step(sample.dts, 1).unwrap();
    let mut untouched = vec![-7.0; levels * cells];
    model.download(Array::RhoPp, &mut untouched);
    assert_eq!(untouched, vec![-7.0; levels * cells]);
}

#[test]
fn tuning_and_batching_change_no_result() {
    let (sample, convention) = (Atmosphere::new(9, 40), ConstantEpssm(0.1));
    let flux = |columns: Columns, is_batched: bool| {
        let mut model = Model::new(&columns, &sample, &convention, Constants::default());
        let mut steps = || {
            (0..70).try_for_each(|_| model.step(sample.dts, 2))?;
            // An upload must land between the steps on either side of it.
            model.acoustic.write(Array::TendRt, &[1e-4_f32; 360])?;
            model.step(sample.dts, 2)
        };
        if is_batched { GPUS.batch(steps) } else { steps() }.unwrap();
        let mut flux = vec![0.0; 400];
        model.download(Array::RwP, &mut flux);
        flux
    };
    let plain = columns(&GPUS, 9, 40, Precision::Double);
    let tuned =
        plain.clone().tuner(Tuner::new(Effort::Quick).cache_dir(None)).expected_calls(u64::MAX);
    let expected = flux(plain.clone(), false);
    assert_eq!(flux(plain, true), expected);
    crate::command::assert_close(&flux(tuned, false), &expected, 1e-12);
}

#[test]
fn misuse_is_named() {
    let (sample, columns) = (Atmosphere::new(9, 40), columns(&GPUS, 9, 40, Precision::Double));
    let mut model = Model::new(&columns, &sample, &ConstantEpssm(0.1), Constants::default());
    assert_invalid(Columns::new(&GPUS, 1, 5), "2 to 1,024 levels");
    assert_invalid(Columns::new(&GPUS, 1025, 5), "2 to 1,024 levels");
    assert_invalid(columns.clone().solve_range(0..41), "solve range");
    assert_invalid(model.step(sample.dts + 1.0, 2), "the coefficients are for");
    assert_invalid(model.step(sample.dts, 0), "small_step");
    assert_invalid(model.coefficients.compute(&model.mesh, f64::NAN), "dts");
    assert_invalid(
        model.acoustic.write(Array::RwP, &[0.0; 360]),
        "`rw_p` needs 40 x 10 = 400 values, not 360",
    );
    assert_invalid(model.acoustic.write(Array::Zz, &[0.0; 360]), "and not `zz`");
    assert_invalid(model.mesh.write(Array::Rdzw, &[f32::NAN; 9]), "`rdzw` is NaN at level 0");
    assert_invalid(model.coefficients.compute(&Mesh::new(&columns), 1.0), "no `zz` yet");
    assert_invalid(
        model.coefficients.compute(&Mesh::new(&columns.clone().precision(Precision::Single)), 1.0),
        "other columns",
    );
    assert_invalid(
        Acoustic::new(&columns).unwrap().step(&model.mesh, &model.coefficients, sample.dts, 1),
        "no `tend_rho` yet",
    );
    assert_invalid(Coefficients::new(&columns, ConstantEpssm(-1.0)), "epssm");
    assert_invalid(
        Coefficients::new(&columns, ByHeight::new(&[0.5; 9], &[0.5; 9], &[0.5; 9], &[0.5; 10])),
        "`ewp` needs 10",
    );
}

/// A pulse of flux in a dry isothermal column of 200 layers of 100 m, in single precision.
struct Pulse {
    model: Model<ConstantEpssm>,
    dts: f64,
}

impl Pulse {
    const SCALE_HEIGHT: f64 = 287.0 * 250.0 / 9.80616;

    fn new(dts: f64, epssm: f64) -> Self {
        let mut sample = Atmosphere::new(200, 1);
        sample.dts = dts;
        for (&array, values) in &mut sample.arrays.values {
            for (k, value) in values.iter_mut().enumerate() {
                let (z, pressure) =
                    (100.0 * k as f64, (-100.0 * (k as f64 + 0.5) / Self::SCALE_HEIGHT).exp());
                let (exner, density) = (pressure.powf(1.0 / 3.5), 1e5 * pressure / (287.0 * 250.0));
                *value = match array {
                    Array::Rdzw | Array::Rdzu => 0.01,
                    Array::Fzm | Array::Fzp => 0.5,
                    Array::Zz | Array::Cqw => 1.0,
                    Array::P | Array::Pb => exner,
                    Array::T => 250.0 / exner,
                    Array::Rb | Array::RhoZz => density,
                    Array::Rtb => density * 250.0 / exner,
                    Array::RwP if k % 200 > 0 => {
                        (-((z - 10e3) / 1e3).powi(2) - z / (2.0 * Self::SCALE_HEIGHT)).exp()
                    }
                    _ => 0.0,
                };
            }
        }
        let columns = columns(&GPUS, 200, 1, Precision::Single);
        Self {
            model: Model::new(&columns, &sample, &ConstantEpssm(epssm), Constants::default()),
            dts,
        }
    }

    fn get(&self, array: Array) -> Vec<f64> {
        let mut values = vec![0.0; array.shape(200, 1)[1]];
        self.model.download(array, &mut values);
        assert!(values.iter().all(|value| value.is_finite()));
        values
    }

    /// The flux with its fall-off taken out.
    fn wave(&self) -> Vec<f64> {
        (0..)
            .zip(self.get(Array::RwP))
            .map(|(k, flux)| flux * (50.0 * f64::from(k) / Self::SCALE_HEIGHT).exp())
            .collect()
    }

    /// The wave's largest size after each step. Mass must be conserved throughout.
    fn run(&mut self, steps: usize) -> Vec<f64> {
        let (mut imbalance, mut moved) = (0.0_f64, 0.0_f64);
        let sizes = (0..steps).map(|_| {
            self.model.step(self.dts, 2).unwrap();
            let rho = self.get(Array::RhoPp);
            imbalance = imbalance.max(rho.iter().sum::<f64>().abs());
            moved = moved.max(rho.iter().map(|rho| rho.abs()).sum());
            largest(&self.wave())
        });
        let sizes = sizes.collect();
        assert!(imbalance <= 3e-5 * moved, "{imbalance:e} of {moved:e}");
        sizes
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| most.max(value.abs()))
}

#[test]
fn a_pulse_splits_and_travels_at_the_speed_of_sound() {
    let mut pulse = Pulse::new(0.1, 0.1);
    pulse.run(200);
    let wave = pulse.wave();
    let [down, up] = [1..100, 100..200].map(|half| {
        let k = half.max_by(|&a, &b| wave[a].total_cmp(&wave[b])).unwrap();
        assert!((wave[k] - 0.483).abs() < 0.005, "{}", wave[k]);
        100.0
            * (k as f64
                + 0.5 * (wave[k - 1] - wave[k + 1]) / (wave[k - 1] - 2.0 * wave[k] + wave[k + 1]))
    });
    let speed = (up - down) / 2.0 / 20.0;
    assert!((speed / 316.94 - 1.0).abs() < 0.005, "{speed}");

    let divergence: Vec<_> =
        pulse.get(Array::WwAvg).windows(2).map(|pair| -0.1 * 0.01 * (pair[1] - pair[0])).collect();
    crate::command::assert_close(&divergence, &pulse.get(Array::RhoPp), 2e-4);
}

#[test]
fn off_centring_decides_stability_at_a_courant_number_of_951() {
    needs!(Thorough);
    let damped = Pulse::new(300.0, 0.1).run(1000);
    assert!(largest(&damped) <= 1.0 && damped[99] < 1e-6, "{} {}", largest(&damped), damped[99]);
    let centred = Pulse::new(300.0, 0.0).run(1000);
    assert!(
        largest(&centred) <= 1.01 && centred[999] > 0.3,
        "{} {}",
        largest(&centred),
        centred[999]
    );
    assert!(Pulse::new(300.0, -0.1).run(100)[99] > 1e6);
}
