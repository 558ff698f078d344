//! `--boundary SIDE=KIND`.

use std::str::FromStr;

use halocline::{Axis, Condition, Sides};

use crate::failure::Failure;

const AXES: [(&str, Axis); 3] = [("x", Axis::X), ("y", Axis::Y), ("z", Axis::Z)];

#[derive(Clone)]
pub struct BoundaryRule {
    /// `None` for all.
    axis: Option<Axis>,
    /// Whether it sets the low end, and the high one.
    ends: [bool; 2],
    condition: Condition<'static>,
}

impl FromStr for BoundaryRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let (side, kind) =
            text.split_once('=').ok_or("expected SIDE=KIND, such as x-low=dirichlet:1")?;
        let (axis, ends) = side_of(side.trim()).ok_or_else(|| {
            format!("the side `{side}` is none of x, y, z, x-low, x-high and so on, or all")
        })?;
        let (kind, values) =
            kind.split_once(':').map_or((kind, None), |(kind, rest)| (kind, Some(rest)));
        let condition = match (kind.trim(), values) {
            ("neumann", _) => Condition::Neumann(values.map_or(Ok(0.0), number)?),
            ("dirichlet", _) => Condition::Dirichlet(values.map_or(Ok(0.0), number)?),
            ("robin", _) => robin(values.unwrap_or_default())?,
            ("periodic", None) => Condition::Periodic,
            ("periodic", Some(_)) => return Err("periodic takes no value".to_owned()),
            _ => {
                return Err(format!(
                    "the kind `{kind}` is none of neumann, dirichlet, robin or periodic"
                ));
            }
        };
        Ok(Self { axis, ends, condition })
    }
}

fn number(text: &str) -> Result<f64, String> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| format!("`{text}` is not a finite number"))
}

fn robin(values: &str) -> Result<Condition<'static>, String> {
    let (transfer, ambient) = values
        .split_once(':')
        .ok_or("robin needs a transfer coefficient and an ambient value, as in robin:25:298")?;
    match (number(transfer)?, number(ambient)?) {
        (transfer, ambient) if transfer >= 0.0 => Ok(Condition::Robin { transfer, ambient }),
        _ => Err(format!("the transfer coefficient is {transfer}; it may not be negative")),
    }
}

fn side_of(side: &str) -> Option<(Option<Axis>, [bool; 2])> {
    if side == "all" {
        return Some((None, [true; 2]));
    }
    AXES.into_iter().find_map(|(name, axis)| match side.strip_prefix(name)? {
        "" => Some((Some(axis), [true; 2])),
        "-low" => Some((Some(axis), [true, false])),
        "-high" => Some((Some(axis), [false, true])),
        _ => None,
    })
}

/// The sides of a grid with this many axes.
pub fn sides(rules: &[BoundaryRule], axes: usize) -> Result<Sides<Condition<'static>>, Failure> {
    let mut sides = Sides::all(Condition::Neumann(0.0));
    for &BoundaryRule { axis: named, ends: [low, high], condition } in rules {
        if let Some(axis) = named.filter(|&axis| axis as usize >= axes) {
            let message = format!("--boundary names {axis}, but the problem has only {axes} axes");
            return Err(Failure::input(message));
        }
        for (_, axis) in AXES.into_iter().filter(|&(_, axis)| named.is_none_or(|own| own == axis)) {
            sides = if low { sides.low(axis, condition) } else { sides };
            sides = if high { sides.high(axis, condition) } else { sides };
        }
    }
    Ok(sides)
}
