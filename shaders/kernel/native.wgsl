// What a user's text needs beside the prelude of the hardware's own floats.

alias Real2 = vec2<Real>;
alias Real3 = vec3<Real>;
alias Real4 = vec4<Real>;

// An arithmetic fence: `a` as it has been rounded, unless it is NaN. No compiler knows that the bound is infinite, so
// none can merge what made `a` with what uses it.
fn fenced(a: Real) -> Real { return min(a, Real(bitcast<f32>(0x7f800000u - (tiles.fold >> 31u)))); }
