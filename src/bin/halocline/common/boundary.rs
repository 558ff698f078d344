//! Sides and their conditions as text, as in `--boundary SIDE=KIND`.

use std::str::FromStr;

use halocline::{Axis, Condition, Error, Result, Sides};

/// SIDE: one side, both ends of an axis, or all sides.
#[derive(Debug, Clone, Copy)]
pub struct SideName {
    /// `None` for all.
    axis: Option<Axis>,
    /// Whether it names the low end, and the high one.
    ends: [bool; 2],
}

impl FromStr for SideName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let side = text.trim().to_ascii_lowercase();
        let along = |axis: Axis| match side.strip_prefix(&axis.to_string())? {
            "" => Some(Self { axis: Some(axis), ends: [true; 2] }),
            "-low" => Some(Self { axis: Some(axis), ends: [true, false] }),
            "-high" => Some(Self { axis: Some(axis), ends: [false, true] }),
            _ => None,
        };
        let all = (side == "all").then_some(Self { axis: None, ends: [true; 2] });
        all.or_else(|| Axis::ALL.into_iter().find_map(along)).ok_or_else(|| {
            Error::Invalid(format!(
                "the side `{side}` is none of x, y, z, x-low, x-high and so on, or all"
            ))
        })
    }
}

impl SideName {
    /// Each side's axis and end, on a grid of this many axes. The low end is 0.
    pub fn among(self, axes: usize) -> Result<Vec<(Axis, usize)>> {
        if let Some(axis) = self.axis.filter(|&axis| axis as usize >= axes) {
            let message = format!("the side names {axis}, but the problem has only {axes} axes");
            return Err(Error::Invalid(message));
        }
        let all = Axis::ALL[..axes].iter().flat_map(|&axis| [(axis, 0), (axis, 1)]);
        let is_named = |&(axis, end): &(Axis, usize)| {
            self.ends[end] && self.axis.is_none_or(|own| own == axis)
        };
        Ok(all.filter(is_named).collect())
    }

    /// `sides`, with `value` on these.
    pub fn set<B: Copy>(self, sides: Sides<B>, axes: usize, value: B) -> Result<Sides<B>> {
        Ok(self.among(axes)?.into_iter().fold(sides, |sides, (axis, end)| match end {
            0 => sides.low(axis, value),
            _ => sides.high(axis, value),
        }))
    }
}

/// One `--boundary`.
#[derive(Clone)]
pub struct BoundaryRule {
    side: SideName,
    condition: Condition<'static>,
}

impl FromStr for BoundaryRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || invalid("expected SIDE=KIND, such as x-low=dirichlet:1");
        let (side, kind) = text.split_once('=').ok_or_else(malformed)?;
        Ok(Self { side: side.parse()?, condition: condition(kind)? })
    }
}

/// The sides of a grid with this many axes.
pub fn sides(rules: &[BoundaryRule], axes: usize) -> Result<Sides<Condition<'static>>> {
    let insulated = Sides::all(Condition::Neumann(0.0));
    rules.iter().try_fold(insulated, |sides, rule| rule.side.set(sides, axes, rule.condition))
}

/// KIND's name in lower case, and what follows its colon.
pub fn kind_and_values(text: &str) -> (String, Option<&str>) {
    let (kind, values) =
        text.split_once(':').map_or((text, None), |(kind, rest)| (kind, Some(rest)));
    (kind.trim().to_ascii_lowercase(), values)
}

/// What KIND stands for.
pub fn condition(text: &str) -> Result<Condition<'static>> {
    let (kind, values) = kind_and_values(text);
    match (&kind[..], values) {
        ("neumann", _) => values.map_or(Ok(0.0), number).map(Condition::Neumann),
        ("dirichlet", _) => values.map_or(Ok(0.0), number).map(Condition::Dirichlet),
        ("robin", _) => robin(values.unwrap_or_default()),
        ("periodic", None) => Ok(Condition::Periodic),
        ("periodic", Some(_)) => Err(invalid("periodic takes no value")),
        _ => Err(invalid(format!(
            "the kind `{kind}` is none of neumann, dirichlet, robin or periodic"
        ))),
    }
}

pub fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| invalid(format!("`{text}` is not a finite number")))
}

fn robin(values: &str) -> Result<Condition<'static>> {
    let (transfer, ambient) = values.split_once(':').ok_or_else(|| {
        invalid("robin needs a transfer coefficient and an ambient value, as in robin:25:298")
    })?;
    match (number(transfer)?, number(ambient)?) {
        (transfer, ambient) if transfer >= 0.0 => Ok(Condition::Robin { transfer, ambient }),
        (transfer, _) => {
            Err(invalid(format!("the transfer coefficient is {transfer}; it may not be negative")))
        }
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::Invalid(message.into())
}
