//! The published answers that `test_problem` is checked against.

use serde::Serialize;

use super::deck::{Dialect, Settings};

/// (cells along each side, steps, final U) on the square from 0 to 10. The first six are problems 1 to
/// 6 of UK-MAC/TeaLeaf_ref, and the rest are figures from UoB-HPC/TeaLeaf's `tea.problems`.
const PUBLISHED: [(usize, u64, f64); 19] = [
    (10, 10, 157.550_841_832_792_94),
    (250, 10, 106.272_211_786_465_69),
    (500, 10, 99.955_877_498_324),
    (1000, 10, 97.277_332_050_749_98),
    (4000, 10, 95.462_351_583_362_25),
    (8000, 10, 95.174_738_768_320_85),
    (64, 1, 108.469_772_000_311_1),
    (512, 20, 103.469_709_189_828_2),
    (1024, 20, 101.210_093_268_34),
    (4096, 1, 87.898_261_159_154_87),
    (2000, 10, 96.050_269_996_050_91),
    (1000, 4, 93.488_445_421_727_45),
    (2000, 4, 92.133_133_381_022_08),
    (4000, 4, 91.507_885_144_281_32),
    (8000, 4, 91.207_463_255_167_82),
    (1000, 2, 91.610_515_490_040_94),
    (2000, 2, 90.106_186_063_817_39),
    (4000, 2, 89.442_585_371_251_11),
    (8000, 2, 89.132_031_738_645_31),
];
/// (cells along each side, Δt, U after 10 steps) on the cube from 0 to 10: problems 1 to 6 of
/// UK-MAC/TeaLeaf3D_ref.
const PUBLISHED_3D: [(usize, f64, f64); 6] = [
    (10, 0.004, 1_099.623_730_586_266_7),
    (125, 0.004, 1_039.004_662_346_101_7),
    (250, 0.004, 1_018.190_010_231_820_1),
    (10, 0.04, 1_176.311_425_229_048_6),
    (125, 0.04, 1_059.336_798_175_186_5),
    (250, 0.04, 1_048.058_933_573_647_7),
];
const NUMBERED_PROBLEMS: u64 = 6;
/// Upstream's own pass mark, in percent.
const PASS_PERCENT: f64 = 0.001;

/// A run's final U beside the published one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The deck's `test_problem`.
    pub problem: u64,
    /// The published U.
    pub expected: f64,
    /// |100·U/expected − 100|
    pub percent_off: f64,
    /// Whether that is below 0.001.
    pub passed: bool,
}

impl Check {
    /// The error says why there is nothing to compare with.
    pub(super) fn of(settings: &Settings, steps: u64, u: f64) -> Result<Self, String> {
        let (problem, mesh) = (settings.test_problem, settings.mesh);
        if settings.dialect == Dialect::Reference && problem > NUMBERED_PROBLEMS {
            return Err(format!("test_problem {problem} is not checked: the problems are 1 to 6"));
        }
        let is_benchmark = |side: usize| {
            (0..mesh.axes).all(|a| (mesh.cells[a], mesh.low[a], mesh.high[a]) == (side, 0.0, 10.0))
        };
        let published = if mesh.axes == 2 {
            PUBLISHED.iter().find(|row| is_benchmark(row.0) && steps == row.1).map(|row| row.2)
        } else {
            let mut rows = PUBLISHED_3D.iter().filter(|row| is_benchmark(row.0) && steps == 10);
            rows.find(|row| settings.timestep == row.1).map(|row| row.2)
        };
        let Some(expected) = published else {
            let cells: Vec<_> = mesh.cells[..mesh.axes].iter().map(usize::to_string).collect();
            let cells = cells.join(" x ");
            return Err(format!(
                "test_problem {problem} is not checked: no answer is published for this mesh \
                 ({cells} cells) after {steps} steps"
            ));
        };
        let percent_off = (100.0 * (u / expected) - 100.0).abs();
        Ok(Self { problem, expected, percent_off, passed: percent_off < PASS_PERCENT })
    }
}
