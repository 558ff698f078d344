//! The column kernels' shapes against their twins, and their WGSL against each backend's writer.

use super::tridiagonal::Mode;
use super::*;
use crate::gpu::{assert_translates, test_gpus};
use crate::{Gpus, Precision};

/// Verifies `tried` shapes of each kernel, spread over its candidates.
fn verify_shapes(gpus: &Gpus, levels: usize, precision: Precision, tried: usize) {
    let columns = Columns::new(gpus, levels, 1).unwrap().precision(precision);
    let check = |shapes: Vec<launch::Shape>,
                 verify: &dyn Fn(launch::Shape) -> crate::Result<bool>| {
        for turn in 1..=tried {
            let shape = shapes[turn * 37 % shapes.len()];
            assert!(verify(shape).unwrap(), "{columns}: {shape}");
        }
    };
    let coefficients = Coefficients::new(&columns, ConstantEpssm(0.1)).unwrap();
    check(coefficients.shapes(), &|shape| coefficients.verify(shape));
    let acoustic = Acoustic::<ConstantEpssm>::new(&columns).unwrap();
    check(acoustic.shapes(), &|shape| acoustic.verify(shape, levels % 2 == 1));
    for order in [Order::LevelFastest, Order::ColumnFastest] {
        let systems = Tridiagonal::new(&columns, order).unwrap();
        for mode in [Mode::Solve, Mode::Both] {
            check(systems.kernel(mode).1, &|shape| systems.verify(mode, shape));
        }
    }
}

#[test]
fn candidates_agree_with_the_twins() {
    // A GPU compiles fast enough to try far more of them.
    let tried = if test_gpus().first().adapter.is_software() { 1 } else { 6 };
    verify_shapes(test_gpus(), 41, Precision::Double, tried);
    verify_shapes(test_gpus(), 56, Precision::Single, tried);
}

#[test]
fn single_precision_kernels_translate_for_every_backend() {
    let gpus = Gpus::best().unwrap();
    verify_shapes(&gpus, 7, Precision::Single, 1);
    let shaders = gpus.first().compiled_shaders();
    assert_eq!(shaders.len(), 8);
    shaders.iter().for_each(assert_translates);
}
