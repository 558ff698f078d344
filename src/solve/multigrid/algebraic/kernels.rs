//! The algebraic cycle's kernels. All work in f32, whatever the grid's precision.

use crate::gpu::{Kernel, Precision, Shader};

macro_rules! kernels {
    ($($constant:ident = $file:literal $entry:literal,)+) => {
        $(pub(super) const $constant: EntryPoint =
            EntryPoint(Kernel(concat!("solve/multigrid/algebraic/", $file)), $entry);)+
    };
}

/// A kernel and one of its entry points.
#[derive(Clone, Copy)]
pub(super) struct EntryPoint(Kernel, &'static str);

kernels! {
    THRESHOLDS = "thresholds" "main",
    MEASURE = "split" "measure",
    DECIDE = "split" "decide",
    FLAG = "number" "flag",
    NUMBER = "number" "number",
    SCAN_TILES = "scan" "within_tiles",
    SCAN_ACROSS = "scan" "across_tiles",
    INTERPOLATE = "interpolate" "main",
    COUNT = "transpose" "count",
    FILL = "transpose" "fill",
    SORT = "transpose" "sort",
    GALERKIN = "galerkin" "main",
    DEFECT = "defect" "main",
    DIAGONALS = "diagonals" "main",
    RELAX = "relax" "main",
    RESTRICT = "restrict" "main",
    PROLONG = "prolong" "main",
    FROM_ZERO = "relax" "from_zero",
    FIND_GHOSTS = "localise" "find_ghosts",
    RENUMBER = "localise" "renumber",
    PACK_SHARED = "halo" "pack_shared",
    ADD_RECEIVED = "halo" "add_received",
}

impl EntryPoint {
    pub fn shader(self) -> Shader {
        self.0.shader(Precision::Single).entry(self.1)
    }
}

/// The first pass of interpolation, or the second.
pub(super) fn interpolation(extends: bool, most_parents: u32) -> Shader {
    let candidates = if extends { 12 } else { 4 };
    INTERPOLATE
        .shader()
        .constant("EXTENDS", extends)
        .constant("CANDIDATES", candidates)
        .constant("MOST_PARENTS", most_parents)
}

/// The places in the Galerkin product's hash table, for each thread. A sparse matrix's loads need more threads
/// to hide them than the finest level's.
pub(super) fn places_a_thread(is_finest: bool) -> u32 {
    if is_finest { 4 } else { 2 }
}

pub(super) fn galerkin(is_finest: bool) -> Shader {
    GALERKIN.shader().constant("PLACES", places_a_thread(is_finest))
}

/// The shaders that have yet to import a matrix: the finest level's, or a sparse one.
pub(super) fn reading_the_matrix(
    is_finest: bool,
    most_parents: u32,
) -> impl Iterator<Item = Shader> {
    let plain = [THRESHOLDS, MEASURE, DECIDE, DEFECT].map(EntryPoint::shader);
    plain
        .into_iter()
        .chain([galerkin(is_finest)])
        .chain([false, true].map(|extends| interpolation(extends, most_parents)))
}

/// The shaders that [`reading_the_matrix`] leaves out, for a level in several blocks or in one.
pub(super) fn others(is_split: bool) -> impl Iterator<Item = Shader> {
    let always = [
        FLAG,
        NUMBER,
        SCAN_TILES,
        SCAN_ACROSS,
        COUNT,
        FILL,
        SORT,
        DIAGONALS,
        RELAX,
        RESTRICT,
        PROLONG,
    ];
    let split = [FROM_ZERO, FIND_GHOSTS, RENUMBER, PACK_SHARED, ADD_RECEIVED];
    always.into_iter().chain(split.into_iter().filter(move |_| is_split)).map(EntryPoint::shader)
}
