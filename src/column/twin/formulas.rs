//! The MPAS kernels' twins: the formulas of docs/columns.md, one column at a time.

use std::collections::BTreeMap;

use halocline::column::Array::{self, *};
use halocline::column::{ByHeight, ConstantEpssm, Constants, Convention};

use super::arrays::Arrays;
use super::atmosphere::Atmosphere;
use super::entries::{is_profile, per_column};

/// A convention's numbers: `epssm`, or `etp`, `etm`, `ewp` and `ewm`.
#[derive(Clone, Copy)]
pub enum Weights<'a> {
    Constant(f64),
    ByHeight([&'a [f64]; 4]),
}

/// A convention whose numbers the twins can read.
pub trait TwinConvention: Convention {
    fn twin_weights(&self) -> Weights<'_>;
}

impl TwinConvention for ConstantEpssm {
    fn twin_weights(&self) -> Weights<'_> {
        Weights::Constant(self.0)
    }
}

impl TwinConvention for ByHeight {
    fn twin_weights(&self) -> Weights<'_> {
        Weights::ByHeight(self.weights())
    }
}

impl Arrays {
    fn column(&self, array: Array, cell: usize) -> &[f64] {
        let per_column = per_column(array, self.levels);
        &self[array][if is_profile(array) { 0 } else { cell * per_column }..][..per_column]
    }

    /// Joins what `column` gives for each cell.
    fn collect<const N: usize>(
        sample: &Atmosphere,
        arrays: [Array; N],
        column: impl Fn(usize) -> [Vec<f64>; N],
    ) -> Self {
        let mut joined: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
        for cell in 0..sample.cells {
            joined.iter_mut().zip(column(cell)).for_each(|(all, own)| all.extend(own));
        }
        Self { levels: sample.levels, values: BTreeMap::from_iter(arrays.into_iter().zip(joined)) }
    }
}

impl Atmosphere {
    fn at_interface(&self, layers: &[f64], k: usize) -> f64 {
        self[Fzm][k] * layers[k] + self[Fzp][k] * layers[k - 1]
    }

    /// The eight coefficients, with zero in the entries that MPAS does not write.
    pub fn expected_coefficients(
        &self,
        convention: &impl TwinConvention,
        constants: Constants,
    ) -> Arrays {
        let (levels, dts, centring) = (self.levels, self.dts, convention.twin_weights());
        let Constants { gravity, rgas, cp, .. } = constants;
        let kappa = rgas / (cp - rgas);
        let tau = match centring {
            Weights::Constant(epssm) => dts * (1.0 + epssm) / 2.0,
            Weights::ByHeight(_) => 1.0,
        };
        let (d, rdzu) = (&self[Rdzw], &self[Rdzu]);
        let cofrz: Vec<_> = d.iter().map(|d| tau * d).collect();
        let mut all =
            Arrays::collect(self, [Cofwr, Cofwz, Cofwt, ATri, AlphaTri, GammaTri, Coftz], |cell| {
                let [zz, p, pb, t, rb, rtb, rt, qtot, cqw] =
                    [Zz, P, Pb, T, Rb, Rtb, Rt, Qtot, Cqw].map(|array| self.column(array, cell));
                let [mut cofwr, mut cofwz, mut cofwt, mut a, mut alpha, mut gamma] =
                    [(); 6].map(|()| vec![0.0; levels]);
                let mut coftz = vec![0.0; levels + 1];
                for k in 0..levels {
                    cofwt[k] = tau * kappa * gravity * zz[k] * rb[k] * p[k]
                        / (2.0 * (1.0 + qtot[k]) * (rtb[k] + rt[k]) * pb[k]);
                }
                for k in 1..levels {
                    let zz = self.at_interface(zz, k);
                    cofwr[k] = tau * gravity * zz / 2.0;
                    cofwz[k] = tau * kappa * cp * rdzu[k] * cqw[k] * zz * self.at_interface(p, k);
                    coftz[k] = tau * self.at_interface(t, k);
                }
                for k in 1..levels {
                    let upper = d[k] * (cofwz[k] * zz[k] - cofwt[k]);
                    let lower = d[k - 1] * (cofwz[k] * zz[k - 1] + cofwt[k - 1]);
                    a[k] = cofwr[k] * cofrz[k - 1] - lower * coftz[k - 1];
                    let c = -cofwr[k] * cofrz[k] - upper * coftz[k + 1];
                    if let Weights::ByHeight([etp, _, ewp, _]) = centring {
                        let (above, below) = (etp[k], etp[k - 1]);
                        a[k] *= below * ewp[k - 1];
                        let c = if k + 1 < levels { above * ewp[k + 1] * c } else { 0.0 };
                        let weight = cofwr[k] * (above * cofrz[k] - below * cofrz[k - 1]);
                        let b = ewp[k] * ((above * upper + below * lower) * coftz[k] + weight);
                        alpha[k] = 1.0 / (1.0 + dts * dts * (b - a[k] * gamma[k - 1]));
                        gamma[k] = dts * dts * c * alpha[k];
                    } else {
                        let b =
                            1.0 + (upper + lower) * coftz[k] + cofwr[k] * (cofrz[k] - cofrz[k - 1]);
                        alpha[k] = 1.0 / (b - a[k] * gamma[k - 1]);
                        gamma[k] = c * alpha[k];
                    }
                }
                [cofwr, cofwz, cofwt, a, alpha, gamma, coftz]
            });
        all.values.insert(Cofrz, cofrz);
        all
    }

    /// The state after one step, and `rtheta_pp_old`.
    pub fn expected_state(
        &self,
        convention: &impl TwinConvention,
        coefficients: &Arrays,
        small_step: u32,
    ) -> Arrays {
        let weights = StepWeights::of(convention.twin_weights(), self.levels, self.dts);
        Arrays::collect(self, [RwP, RhoPp, RthetaPp, WwAvg, RthetaPpOld], |cell| {
            let mut state = [RwP, RhoPp, RthetaPp, WwAvg].map(|array| match small_step {
                1 => vec![0.0; per_column(array, self.levels)],
                _ => self.column(array, cell).to_vec(),
            });
            let old_theta = state[2].clone();
            if self.values.get(&SpecZoneMaskCell).is_some_and(|mask| mask[cell] != 0.0) {
                self.follow_tendencies(cell, &weights, &mut state);
            } else {
                self.step_column(cell, &weights, coefficients, &mut state);
            }
            let [flux, rho, theta, average] = state;
            [flux, rho, theta, average, old_theta]
        })
    }

    fn follow_tendencies(
        &self,
        cell: usize,
        weights: &StepWeights,
        [flux, rho, theta, average]: &mut [Vec<f64>; 4],
    ) {
        for k in 0..self.levels {
            flux[k] += self.dts * self.column(TendRw, cell)[k];
            rho[k] += self.dts * self.column(TendRho, cell)[k];
            theta[k] += self.dts * self.column(TendRt, cell)[k];
            average[k] += weights.shares[k][1] * flux[k];
        }
    }

    fn step_column(
        &self,
        cell: usize,
        weights: &StepWeights,
        coefficients: &Arrays,
        [flux, rho, theta, average]: &mut [Vec<f64>; 4],
    ) {
        let (levels, dts, d) = (self.levels, self.dts, &self[Rdzw]);
        let [cofrz, cofwr, cofwz, cofwt, coftz, a, alpha, gamma] =
            [Cofrz, Cofwr, Cofwz, Cofwt, Coftz, ATri, AlphaTri, GammaTri]
                .map(|array| coefficients.column(array, cell));
        let [zz, dss, tend_rho, tend_rt, tend_rw, rho_zz, w, rw, rw_save] =
            [Zz, Dss, TendRho, TendRt, TendRw, RhoZz, W, Rw, RwSave]
                .map(|array| self.column(array, cell));
        // Takes the divergence of the old (0) or the new (1) flux off the layers.
        let diverge = |which: usize, flux: &[f64], rho: &mut [f64], theta: &mut [f64]| {
            let e = |k: usize| {
                if k > 0 && k < levels { weights.fluxes[k][which] * flux[k] } else { 0.0 }
            };
            for k in 0..levels {
                rho[k] -= cofrz[k] * (e(k + 1) - e(k));
                theta[k] -= d[k] * (coftz[k + 1] * e(k + 1) - coftz[k] * e(k));
            }
        };

        let (old_rho, old_theta) = (rho.clone(), theta.clone());
        for k in 0..levels {
            rho[k] += dts * tend_rho[k];
            theta[k] += dts * tend_rt[k];
        }
        diverge(0, flux, rho, theta);
        let g = |k: usize| weights.layers[k][0] * old_rho[k] + weights.layers[k][1] * rho[k];
        let h = |k: usize| weights.layers[k][0] * old_theta[k] + weights.layers[k][1] * theta[k];
        let mut x = vec![0.0; levels + 1];
        for k in 1..levels {
            let f = flux[k] + dts * tend_rw[k]
                - cofwz[k] * (zz[k] * h(k) - zz[k - 1] * h(k - 1))
                - cofwr[k] * (g(k) + g(k - 1))
                + cofwt[k] * h(k)
                + cofwt[k - 1] * h(k - 1);
            x[k] = alpha[k] * (f - weights.a_scale * a[k] * x[k - 1]);
        }
        for k in (1..levels).rev() {
            x[k] -= gamma[k] * x[k + 1];
            let sigma = dts * dss[k];
            let full =
                rw_save[k] - rw[k] + self.at_interface(zz, k) * self.at_interface(rho_zz, k) * w[k];
            let damped = (x[k] - sigma * full) / (1.0 + sigma);
            average[k] += weights.shares[k][0] * flux[k] + weights.shares[k][1] * damped;
            flux[k] = damped;
        }
        diverge(1, flux, rho, theta);
    }
}

/// For each level, the weights of the old value and the new.
struct StepWeights {
    fluxes: Vec<[f64; 2]>,
    layers: Vec<[f64; 2]>,
    shares: Vec<[f64; 2]>,
    a_scale: f64,
}

impl StepWeights {
    fn of(centring: Weights<'_>, levels: usize, dts: f64) -> Self {
        match centring {
            Weights::Constant(epssm) => {
                let ratio = vec![[(1.0 - epssm) / (1.0 + epssm), 1.0]; levels];
                let shares = vec![[(1.0 - epssm) / 2.0, (1.0 + epssm) / 2.0]; levels];
                Self { fluxes: ratio.clone(), layers: ratio, shares, a_scale: 1.0 }
            }
            Weights::ByHeight([etp, etm, ewp, ewm]) => {
                let pairs = |old: &[f64], new: &[f64], by: f64| {
                    (0..levels).map(|k| [by * old[k], by * new[k]]).collect()
                };
                Self {
                    fluxes: pairs(ewm, ewp, dts),
                    layers: pairs(etm, etp, dts),
                    shares: pairs(ewm, ewp, 1.0),
                    a_scale: dts * dts,
                }
            }
        }
    }
}
