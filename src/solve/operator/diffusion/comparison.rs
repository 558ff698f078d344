//! A uniform operator that conducts no better than a diffusion operator, and so bounds that one's inverse.
//!
//! Its eigenvectors are products of sines. For A no less than it, |(A⁻¹r)ᵢ|² ≤ ‖r‖₂²·(A⁻¹)ᵢᵢ/λ, where λ is the least
//! eigenvalue, and both factors are no greater than its own.

use std::f64::consts::FRAC_PI_2;

/// One axis of the uniform operator.
#[derive(Debug, Clone, Copy)]
pub(super) struct UniformAxis {
    pub cells: usize,
    /// The weight of a face between cells. A Dirichlet face has twice that.
    pub weight: f64,
    pub dirichlet_ends: usize,
}

/// Modes of like frequency.
#[derive(Clone, Copy)]
struct Band {
    least_eigenvalue: f64,
    /// No cell has a greater sum of their squares.
    density: f64,
}

impl UniformAxis {
    /// The first mode alone, and then bands that double in width.
    fn bands(self) -> Vec<Band> {
        let Self { cells, weight, dirichlet_ends } = self;
        let band = |first: usize| {
            let half_waves = first as f64 + 0.5 * dirichlet_ends as f64;
            let modes = first.max(1).min(cells - first) as f64;
            Band {
                least_eigenvalue: 4.0
                    * weight
                    * (FRAC_PI_2 * half_waves / cells as f64).sin().powi(2),
                density: (modes * if half_waves > 0.0 { 2.0 } else { 1.0 } / cells as f64).min(1.0),
            }
        };
        let firsts = std::iter::successors(Some(0), |first: &usize| Some((2 * first).max(1)));
        firsts.take_while(|&first| first < cells).map(band).collect()
    }
}

/// A bound on max|A⁻¹r| over ‖r‖₂, which may be infinite. If A `is_singular`, constants are left out.
pub(super) fn inverse_bound(axes: [UniformAxis; 3], shift: f64, is_singular: bool) -> f64 {
    let mut bands = vec![Band { least_eigenvalue: shift, density: 1.0 }];
    for along in axes.map(UniformAxis::bands) {
        let product = |(a, b): (&Band, &Band)| Band {
            least_eigenvalue: a.least_eigenvalue + b.least_eigenvalue,
            density: a.density * b.density,
        };
        bands = bands.iter().flat_map(|a| along.iter().map(move |b| (a, b))).map(product).collect();
    }
    let bands = &bands[usize::from(is_singular)..];
    let least = bands.iter().fold(f64::MAX, |least, band| band.least_eigenvalue.min(least));
    let diagonal: f64 = bands.iter().map(|band| band.density / band.least_eigenvalue).sum();
    diagonal.sqrt() / least.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_bound_of_a_rod_is_near_its_greens_function() {
        let point = UniformAxis { cells: 1, weight: 1.0, dirichlet_ends: 0 };
        for (cells, dirichlet_ends) in [(1, 1), (1, 2), (2, 2), (7, 1), (100, 1), (100, 2)] {
            let rod = UniformAxis { cells, weight: 3.0, dirichlet_ends };
            let green = |i: usize, j: usize| {
                let (near, far) = (i.min(j) as f64 + 0.5, i.max(j) as f64 + 0.5);
                near * if dirichlet_ends == 2 { 1.0 - far / cells as f64 } else { 1.0 } / 3.0
            };
            let row = |i| (0..cells).map(|j| green(i, j).powi(2)).sum::<f64>().sqrt();
            let exact = (0..cells).map(row).fold(0.0, f64::max);
            let ratio = inverse_bound([point, rod, point], 0.0, false) / exact;
            assert!((0.999..1.6).contains(&ratio), "{cells} {dirichlet_ends}: {ratio}");
        }
        assert_eq!(inverse_bound([point; 3], 0.0, false), f64::INFINITY);
        assert_eq!(inverse_bound([point; 3], 4.0, false), 0.25);
    }
}
