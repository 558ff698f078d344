//! Numbers as Fortran reads them.

/// A real in any of the forms `10`, `.5`, `1.e-15`, `1e-15`, `1.0d-15`, `1.0q-15` and `1.0-15`.
/// One too large for an f64 comes back infinite.
pub(super) fn real(text: &str) -> Option<f64> {
    let digits_from = usize::from(text.starts_with(['+', '-']));
    let mantissa_end = text[digits_from..]
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .map_or(text.len(), |end| digits_from + end);
    let (mantissa, rest) = text.split_at(mantissa_end);
    let exponent = match rest.strip_prefix(['e', 'E', 'd', 'D', 'q', 'Q']) {
        Some(exponent) => exponent,
        None if rest.is_empty() => "0",
        None if rest.starts_with(['+', '-']) => rest,
        None => return None,
    };
    format!("{mantissa}e{exponent}").parse().ok()
}

/// Whether a word was meant as a number, even if it is not a valid one.
pub(super) fn looks_numeric(text: &str) -> bool {
    text.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit())
}
