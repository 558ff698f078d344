//! The arrays that the MPAS kernels read and write.

/// How many entries a column has.
#[derive(Clone, Copy)]
enum Span {
    Layers,
    /// One more, for the lid.
    Interfaces,
    /// One set of layers for all columns.
    Profile,
    Cell,
}

macro_rules! arrays {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $span:ident;)+) => {
        /// An array, by its name in MPAS's routines. `docs/columns.md` says which object holds each.
        ///
        /// The level is fastest. With L layers, a column has L entries unless its description says otherwise.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Array {
            $($(#[$doc])* $variant,)+
        }

        impl Array {
            /// MPAS's name for it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            fn span(self) -> Span {
                match self { $(Self::$variant => Span::$span,)+ }
            }
        }
    };
}

arrays! {
    /// 1/Δζ of each layer, the same for all columns.
    Rdzw = "rdzw", Profile;
    /// One over the distance between layer centres, the same for all columns. Entry 0 is not read.
    Rdzu = "rdzu", Profile;
    /// The weight of the layer above an interface, the same for all columns. Entry 0 is not read.
    Fzm = "fzm", Profile;
    /// The weight of the layer below an interface, the same for all columns. Entry 0 is not read.
    Fzp = "fzp", Profile;
    /// ∂ζ/∂z.
    Zz = "zz", Layers;
    /// The Rayleigh damping rate. Entry 0 is not read.
    Dss = "dss", Layers;
    /// One entry a column: not zero in a regional run's boundary cells. It is optional.
    SpecZoneMaskCell = "specZoneMaskCell", Cell;

    /// The Exner function (`exner`).
    P = "p", Layers;
    /// The reference state's Exner function (`exner_base`).
    Pb = "pb", Layers;
    /// Moist potential temperature (`theta_m`).
    T = "t", Layers;
    /// Reference density over zz (`rho_base`).
    Rb = "rb", Layers;
    /// Reference ρθ over zz (`rtheta_base`).
    Rtb = "rtb", Layers;
    /// The departure from it (`rtheta_p`).
    Rt = "rt", Layers;
    /// The summed mixing ratios.
    Qtot = "qtot", Layers;
    /// The moisture factor at interfaces. Entry 0 is not read.
    Cqw = "cqw", Layers;

    /// The effect of mass flux on density, the same for all columns.
    Cofrz = "cofrz", Profile;
    /// The effect of density on flux. Entry 0 is neither read nor downloaded.
    Cofwr = "cofwr", Layers;
    /// The effect of ρθ on flux. Entry 0 is neither read nor downloaded.
    Cofwz = "cofwz", Layers;
    /// Buoyancy's effect on flux.
    Cofwt = "cofwt", Layers;
    /// The effect of flux on ρθ; L + 1 entries.
    Coftz = "coftz", Interfaces;
    /// The subdiagonal. Entry 0 is set to zero, and not read.
    ATri = "a_tri", Layers;
    /// The reciprocal pivots. Entry 0 is set to zero, and not read.
    AlphaTri = "alpha_tri", Layers;
    /// The scaled superdiagonal. Entry 0 is set to zero, and not read.
    GammaTri = "gamma_tri", Layers;

    /// The forcing of `rho_pp`, with the horizontal acoustic flux's divergence.
    TendRho = "tend_rho", Layers;
    /// The forcing of `rtheta_pp`, with the horizontal acoustic flux's divergence.
    TendRt = "tend_rt", Layers;
    /// The forcing of `rw_p`; L + 1 entries. The last is not read, and the first only in masked columns.
    TendRw = "tend_rw", Interfaces;
    /// Dry density over zz.
    RhoZz = "rho_zz", Layers;
    /// Vertical velocity; L + 1 entries. The first and last are not read.
    W = "w", Interfaces;
    /// The full flux at this Runge-Kutta stage; L + 1 entries. The first and last are not read.
    Rw = "rw", Interfaces;
    /// The full flux at the start of the cycle; L + 1 entries. The first and last are not read.
    RwSave = "rw_save", Interfaces;

    /// The acoustic mass flux; L + 1 entries. The first and last are taken to be zero.
    RwP = "rw_p", Interfaces;
    /// The acoustic perturbation of density.
    RhoPp = "rho_pp", Layers;
    /// The acoustic perturbation of ρθ.
    RthetaPp = "rtheta_pp", Layers;
    /// The running sum of the flux; L + 1 entries.
    WwAvg = "wwAvg", Interfaces;
    /// `rtheta_pp` as the last step found it.
    RthetaPpOld = "rtheta_pp_old", Layers;
}

use Array::*;

// The arrays that share a buffer, in the order of their planes in shaders/column/.
pub(in crate::column) const THERMODYNAMICS: &[Array] = &[P, Pb, T, Rb, Rtb, Rt, Qtot, Cqw];
pub(in crate::column) const COEFFICIENTS: &[Array] =
    &[Cofwr, Cofwz, Cofwt, Coftz, ATri, AlphaTri, GammaTri];
pub(in crate::column) const FORCING: &[Array] = &[TendRho, TendRt, TendRw, RhoZz, W, Rw, RwSave];
pub(in crate::column) const STATE: &[Array] = &[RwP, RhoPp, RthetaPp, WwAvg, RthetaPpOld];

impl Array {
    /// What a [`Mesh`](super::Mesh) holds.
    pub const MESH: &[Self] = &[Rdzw, Rdzu, Fzm, Fzp, Zz, Dss, SpecZoneMaskCell];
    /// What [`Coefficients::compute`](crate::column::Coefficients::compute) needs, besides the mesh.
    pub const THERMODYNAMICS: &[Self] = THERMODYNAMICS;
    /// What it gives.
    pub const COEFFICIENTS: &[Self] =
        &[Cofrz, Cofwr, Cofwz, Cofwt, Coftz, ATri, AlphaTri, GammaTri];
    /// What [`Acoustic::step`](crate::column::Acoustic::step) needs, besides the mesh, the coefficients and the state.
    pub const FORCING: &[Self] = FORCING;
    /// What it reads and updates.
    pub const STATE: &[Self] = &[RwP, RhoPp, RthetaPp, WwAvg];

    /// The array's shape on the host, slowest axis first, as numpy gives it.
    pub fn shape(self, levels: usize, cells: usize) -> Vec<usize> {
        match self.span() {
            Span::Layers | Span::Interfaces => vec![cells, self.per_column(levels)],
            Span::Profile => vec![levels],
            Span::Cell => vec![cells],
        }
    }

    pub(in crate::column) fn per_column(self, levels: usize) -> usize {
        match self.span() {
            Span::Layers | Span::Profile => levels,
            Span::Interfaces => levels + 1,
            Span::Cell => 1,
        }
    }

    pub(in crate::column) fn is_profile(self) -> bool {
        matches!(self.span(), Span::Profile)
    }
}

impl std::fmt::Display for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
