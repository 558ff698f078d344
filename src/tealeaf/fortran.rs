//! Numbers as Fortran writes them. Where Fortran would drop the `E` or print stars, these grow instead.

/// The digits and the exponent of `value`, rounded to `digits` significant ones.
fn split(value: f64, digits: usize) -> Option<(String, i32)> {
    let text = format!("{:.*e}", digits - 1, value.abs());
    let (mantissa, exponent) = text.split_once('e')?;
    Some((mantissa.to_owned(), exponent.parse().ok()?))
}

fn signed(value: f64, width: usize, text: Option<String>) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    let text = text.map_or_else(|| value.to_string(), |text| format!("{sign}{text}"));
    // At least one blank, so that columns never run together.
    format!(" {text:>0$}", width - 1)
}

/// E*width*.*digits*, such as `0.1575E+03`.
pub(super) fn e(value: f64, width: usize, digits: usize) -> String {
    let text = split(value, digits).map(|(mantissa, exponent)| {
        let exponent = if value == 0.0 { 0 } else { exponent + 1 };
        format!("0.{}E{exponent:+03}", mantissa.replace('.', ""))
    });
    signed(value, width, text)
}

/// ES*width*.*decimals*, such as `1.575E+02`.
pub(super) fn es(value: f64, width: usize, decimals: usize) -> String {
    let text =
        split(value, decimals + 1).map(|(mantissa, exponent)| format!("{mantissa}E{exponent:+03}"));
    signed(value, width, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_fortran_s_forms() {
        assert_eq!(e(157.550_841_832_792_94, 26, 17), "   0.15755084183279294E+03");
        assert_eq!(e(9.917_184e-16, 14, 7), " 0.9917184E-15");
        assert_eq!(e(0.0, 16, 7), "   0.0000000E+00");
        assert_eq!(e(0.999_999_99, 14, 7), " 0.1000000E+01");
        assert_eq!(e(-2.5e-120, 12, 4), " -0.2500E-119");
        assert_eq!(e(f64::NAN, 8, 2), "     NaN");
        assert_eq!(es(0.004, 9, 2), " 4.00E-03");
    }
}
