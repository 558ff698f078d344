//! Checks a device's arithmetic against the CPU's, before any kernel in emulated doubles is made.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::gpu::{Command, Gpu, Gpus, Kernel, Pipeline, Precision, Readback, Shader};
use crate::{Error, Result};

const ARITHMETIC: Kernel = Kernel("gpu/arithmetic");
const THREADS: usize = 64;
/// The results for each triple of operands.
const RESULTS: usize = OPERATIONS.len() + 1;
const LEAST: f64 = f64::MIN_POSITIVE;
/// A subnormal f32, which may become zero, is under one rounding of this.
const LEAST_FULL_SINGLE: f64 = (f32::MIN_POSITIVE / f32::EPSILON) as f64;

/// The CPU's result, and what its error is measured against.
type Expected = fn(f64, f64, f64) -> (f64, f64);

/// The operations, each with the error that emulation allows it, in units of 2⁻⁵² of that size. A result that is
/// rounded the other way than the CPU's is off by up to 1.
const OPERATIONS: [(&str, f64, Expected); 12] = [
    ("storing", 0.0, |a, _, _| (a, a)),
    ("a + b", 1.0, |a, b, _| (a + b, a + b)),
    ("a - b", 1.0, |a, b, _| (a - b, a - b)),
    ("a * b", 1.0, |a, b, _| (a * b, product_size(a, b))),
    ("a / b", 1.0, |a, b, _| (a / b, a / b)),
    ("a * b + c", 1.0, |a, b, c| (a.mul_add(b, c), product_size(a, b) + c.abs())),
    ("(a - b) * -(a + c)", 3.0, |a, b, c| ((a - b) * -(a + c), (a - b) * (a + c))),
    ("max(|a|, b)", 0.0, |a, b, _| (a.abs().max(b), 0.0)),
    ("f32(a)", (1 << 29) as f64, |a, _, _| ((a as f32).into(), a.abs().max(LEAST_FULL_SINGLE))),
    ("a <= b", 0.0, |a, b, _| ((a <= b).into(), 0.0)),
    ("a > 0", 0.0, |a, _, _| ((a > 0.0).into(), 0.0)),
    ("a is finite", 0.0, |a, _, _| (a.is_finite().into(), 0.0)),
];

/// A subnormal factor counts as the least normal number.
fn product_size(a: f64, b: f64) -> f64 {
    a.abs().max(LEAST) * b.abs().max(LEAST)
}

/// Triples of many sizes, and a third of them all but equal. Only emulation promises the ends of its range.
fn operands(arithmetic: Precision) -> Vec<[f64; 3]> {
    let decades = if arithmetic == Precision::Emulated { 308.0 } else { 6.0 };
    let number = |k: u32| {
        let [size, digits] = [0.7, 1.9].map(|turn| (turn * f64::from(k)).sin());
        digits * 10_f64.powf(decades * size)
    };
    let triple = |k: u32| match [0, 1, 2].map(|place| number(3 * k + place + 1)) {
        [a, _, c] if k.is_multiple_of(3) => [a, a * (1.0 + f64::from(k) * arithmetic.epsilon()), c],
        any => any,
    };
    (0..3072).map(|k| triple(k).map(|x| arithmetic.value(arithmetic.number(x)))).collect()
}

impl Gpu {
    /// Refuses a device whose compiler gets the emulation wrong. Nothing else would notice, since the true
    /// residual is formed with the same arithmetic. Only the first call tests it.
    pub fn verify_emulation(self: &Arc<Self>) -> Result<()> {
        if !self.is_emulation_verified.load(Ordering::Relaxed) {
            if let Some(fault) = self.arithmetic_fault(Precision::Emulated)? {
                return Err(self.failed(Error::Device(format!(
                    "{} gets emulated doubles wrong ({fault}); please report what `halocline adapters --check` prints",
                    self.adapter
                ))));
            }
            self.is_emulation_verified.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Describes the first wrong result on a fixed set of operands.
    pub fn arithmetic_fault(self: &Arc<Self>, precision: Precision) -> Result<Option<String>> {
        let at_once = self.adapter.binding_bytes as usize / (RESULTS * precision.bytes());
        for operands in operands(precision.on(&self.adapter)).chunks(at_once.max(1)) {
            if let Some(fault) = self.fault_on(precision, operands)? {
                return Ok(Some(fault));
            }
        }
        self.finiteness_fault(precision)
    }

    /// A compiler with fast-math may assume that every number is finite, and drop the test for that.
    fn finiteness_fault(self: &Arc<Self>, precision: Precision) -> Result<Option<String>> {
        let largest = if precision == Precision::Single { f32::MAX.into() } else { f64::MAX };
        let cases = [
            ([largest, 0.5, 1.0], [true, true]),
            ([largest, 4.0, 1.0], [true, false]),
            ([1.0, f64::INFINITY, f64::NEG_INFINITY], [true, false]),
            ([1.0, 1.0, f64::NAN], [true, false]),
            ([f64::INFINITY, 1.0, 1.0], [false, false]),
            ([f64::NEG_INFINITY, 0.0, 1.0], [false, false]),
            ([f64::NAN, 1.0, 1.0], [false, false]),
        ];
        let results = self.compute(precision, &cases.map(|(operands, _)| operands))?;
        let fault = cases.iter().zip(results).find_map(|((operands, expected), results)| {
            let got = [results[RESULTS - 2] == 1.0, results[RESULTS - 1] == 1.0];
            (got != *expected).then(|| {
                format!(
                    "a and a * b + c count as finite: {got:?}, not {expected:?}, for {operands:?}"
                )
            })
        });
        Ok(fault)
    }

    fn compute(
        self: &Arc<Self>,
        precision: Precision,
        operands: &[[f64; 3]],
    ) -> Result<Vec<[f64; RESULTS]>> {
        let bytes = precision.encoded(operands.as_flattened());
        let (input, output) =
            (self.buffer_with(&bytes)?, self.buffer((bytes.len() / 3 * RESULTS) as u64)?);
        let pipeline = self.pipeline(&ARITHMETIC.shader(precision).constant("THREADS", THREADS))?;
        let groups = [operands.len().div_ceil(THREADS) as u32, 1];
        let dispatch =
            self.dispatch(&pipeline, &[("operands", &input), ("results", &output)], groups)?;
        self.enqueue(&[Command::new(vec![dispatch], 0)])?;
        let (mut readback, mut results) =
            (Readback::new(self, output.bytes())?, vec![[0.0; RESULTS]; operands.len()]);
        readback.request(&output, 0..output.bytes())?;
        readback.receive(|bytes| precision.decode(bytes, results.as_flattened_mut()))?;
        Ok(results)
    }

    /// `precision` must hold these `operands` exactly.
    fn fault_on(
        self: &Arc<Self>,
        precision: Precision,
        operands: &[[f64; 3]],
    ) -> Result<Option<String>> {
        // WGSL allows the hardware's own division an error of 2.5, and `fma` two roundings.
        let slack = if precision.on(&self.adapter) == Precision::Emulated { 1.0 } else { 3.0 };
        for (&[a, b, c], results) in operands.iter().zip(self.compute(precision, operands)?) {
            for ((name, allowed, expected), got) in OPERATIONS.into_iter().zip(results) {
                let (expected, size) = expected(a, b, c);
                let allowed = slack * allowed * precision.epsilon() * size.abs().max(LEAST);
                // Emulation has more range between its operations.
                let is_right = (got - expected).abs() <= allowed
                    || !(expected.is_finite() && size.is_finite());
                if !is_right {
                    return Ok(Some(format!(
                        "{name} is {got:e}, not {expected:e}, for {:?}",
                        [a, b, c]
                    )));
                }
            }
        }
        Ok(None)
    }
}

impl Gpus {
    /// A pipeline for each of this process's devices. Emulated doubles are verified first.
    pub(crate) fn pipelines(&self, shader: &Shader) -> Result<Vec<Arc<Pipeline>>> {
        self.pipelines_of(|_| shader.clone())
    }

    /// As [`Gpus::pipelines`], where each device has a variant of its own.
    pub(crate) fn pipelines_of(
        &self,
        shader: impl Fn(&Gpu) -> Shader,
    ) -> Result<Vec<Arc<Pipeline>>> {
        let pipeline = |gpu: &Arc<Gpu>| {
            let shader = shader(gpu);
            if shader.precision().on(&gpu.adapter) == Precision::Emulated {
                gpu.verify_emulation()?;
            }
            gpu.pipeline(&shader)
        };
        self.local().iter().map(pipeline).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::gpu::testing::test_gpus;
    use crate::needs::usual_or_thorough;

    /// Any finite number, with the ends of the exponent's range and of the fraction's made likely.
    fn any_number() -> impl Strategy<Value = f64> {
        let field = prop_oneof![0..2047_u64, 0..60_u64, 2040..2047_u64, 960..1090_u64, Just(0)];
        let run = (0..53_u32, 0..53_u32).prop_map(|(a, b)| ((1_u64 << a) - 1) ^ ((1 << b) - 1));
        let fraction = prop_oneof![0..1_u64 << 52, run, Just(0), Just((1 << 52) - 1)];
        (0..2_u64, field, fraction)
            .prop_map(|(sign, field, fraction)| f64::from_bits(sign << 63 | field << 52 | fraction))
    }

    fn any_operands() -> impl Strategy<Value = [f64; 3]> {
        let nudged = |x: f64, ulps: i64| f64::from_bits(x.to_bits().wrapping_add_signed(ulps));
        let ulps = || (-9..9_i64, 0..56_u32).prop_map(|(ulps, shift)| ulps << shift);
        let operands = prop_oneof![
            [any_number(), any_number(), any_number()],
            (any_number(), ulps(), ulps()).prop_map(move |(a, b, c)| [
                a,
                nudged(a, b),
                nudged(-a, c)
            ]),
            (any_number(), ulps()).prop_map(move |(a, b)| [a, nudged(-a, b), a]),
            (any_number(), -4.0..4.0, ulps()).prop_map(move |(a, b, c)| [a, b, nudged(-a * b, c)]),
            (any_number(), -4.0..4.0, -70..0).prop_map(|(a, b, shift)| [
                a,
                a * b * 2_f64.powi(shift),
                b
            ]),
        ];
        operands.prop_map(|all| all.map(|x| if x.is_finite() { x } else { f64::MAX }))
    }

    proptest! {
        #![proptest_config(Config {
            cases: usual_or_thorough(3, 50), rng_seed: RngSeed::Fixed(3), failure_persistence: None, max_shrink_iters: 0, ..Config::default()
        })]

        #[test]
        fn emulated_operations_keep_their_stated_error(operands in prop::collection::vec(any_operands(), 4096).no_shrink().prop_map(Operands)) {
            prop_assert_eq!(test_gpus().first().fault_on(Precision::Emulated, &operands.0)?, None);
        }
    }

    #[test]
    fn a_device_that_gets_emulation_wrong_is_refused() {
        let gpus = crate::Gpus::best().unwrap();
        let field =
            crate::Grid::new(&gpus, [4]).unwrap().precision(Precision::Emulated).zeros().unwrap();
        gpus.first().with_empty_kernels(|| {
            assert!(field.sum().unwrap_err().to_string().contains("emulated doubles wrong"))
        });
    }

    #[test]
    fn a_compiler_that_drops_the_test_for_nan_is_found_out() {
        let optimistic = |shader: &crate::gpu::Shader| {
            let source = shader.source().replace("fn is_finite(", "fn unused(");
            source + "fn is_finite(a: Real) -> bool { return true; }"
        };
        for precision in [Precision::Single, Precision::Double] {
            assert_eq!(test_gpus().first().arithmetic_fault(precision).unwrap(), None);
            let gpus = crate::Gpus::best().unwrap();
            gpus.first().miscompiling(optimistic, || {
                let fault = gpus.first().arithmetic_fault(precision).unwrap();
                assert!(fault.is_some_and(|fault| fault.contains("count as finite")));
            });
        }
    }

    /// Keeps a failing case from printing thousands of numbers.
    struct Operands(Vec<[f64; 3]>);

    impl std::fmt::Debug for Operands {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "{} triples", self.0.len())
        }
    }

    #[test]
    fn emulation_is_exact_where_it_can_be_and_keeps_what_is_not_finite() {
        let (inf, nan, max) = (f64::INFINITY, f64::NAN, f64::MAX);
        let compute =
            |operands| test_gpus().first().compute(Precision::Emulated, &[operands]).unwrap()[0];
        assert_eq!(
            compute([6.0, -3.0, 18.0]),
            [6.0, 3.0, 9.0, -18.0, -2.0, 0.0, -216.0, 6.0, 6.0, 0.0, 1.0, 1.0, 1.0]
        );
        assert_eq!(compute([0.1, 0.25, 0.0])[3..6], [0.025, 0.4, 0.025]);
        assert_eq!(compute([1.0, f64::EPSILON / 2.0, 0.0])[1], 1.0, "ties go to even");
        assert_eq!(compute([0.0, max, 1e-300])[5], 1e-300);
        assert_eq!(compute([max, -max, 0.0])[1..4], [0.0, inf, -inf]);
        assert_eq!(compute([max, 2.0, -max])[5], max);
        assert!(compute([1.0, 0.0, 0.0])[4].is_nan() && compute([1.0, 1.0, inf])[5].is_nan());
        for lost in [inf, -inf, nan] {
            for other in [0.0, 1.0, lost] {
                let (first, second) = (compute([lost, other, 0.0]), compute([other, lost, 0.0]));
                assert!(first[..7].iter().chain(&second[1..7]).all(|result| result.is_nan()));
                assert!(first[8].is_nan() && first[9..] == [0.0; 4] && second[9] == 0.0);
            }
        }
    }
}
