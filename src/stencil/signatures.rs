//! What a stencil's WGSL must define.

use naga::{Function, Handle};

use crate::Result;
use crate::gpu::HIDDEN;
use crate::kernel::Checked;

/// Whether each of the user's functions has `Variables` in place of `State`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Signatures {
    update_is_named: bool,
    /// `None` without a `dt_limit`.
    limit_is_named: Option<bool>,
}

impl Signatures {
    pub fn of(checked: &Checked<'_>) -> Result<Self> {
        let (state, real) = (checked.result_of("start"), checked.real());
        let variables = checked.result_of(&format!("{HIDDEN}named"));
        let updates =
            [("fn update() -> State", vec![state]), ("fn update() -> Variables", vec![variables])];
        let limits = [
            ("fn dt_limit(q: State) -> Real", vec![state, real]),
            ("fn dt_limit(q: Variables) -> Real", vec![variables, real]),
        ];
        let update_is_named = checked.required("update", &updates)? == 1;
        let limit_is_named = checked.signature("dt_limit", &limits)?.map(|which| which == 1);
        checked.function("dt_limit").map_or(Ok(()), |(limit, _)| check_limit(checked, limit))?;
        Ok(Self { update_is_named, limit_is_named })
    }

    pub fn has_limit(self) -> bool {
        self.limit_is_named.is_some()
    }

    /// The functions through which our kernels call the user's.
    pub fn wrappers(self) -> String {
        let updated = if self.update_is_named {
            format!("{HIDDEN}unnamed(update())")
        } else {
            "update()".to_owned()
        };
        let limit = match self.limit_is_named {
            Some(true) => format!("dt_limit({HIDDEN}named(q))"),
            Some(false) => "dt_limit(q)".to_owned(),
            None => "real(UNLIMITED)".to_owned(),
        };
        format!(
            "fn updated() -> State {{ return {updated}; }}\nfn limit_of(q: State) -> Real {{ return {limit}; }}\n"
        )
    }
}

fn check_limit(
    Checked { text, module, info }: &Checked<'_>,
    limit: Handle<Function>,
) -> Result<()> {
    let used =
        module.global_variables.iter().filter(|&(global, _)| !info[limit][global].is_empty());
    for name in used.filter_map(|(_, variable)| variable.name.as_deref()) {
        let message = match name.trim_start_matches(HIDDEN) {
            "current" | "next" | "origin" => {
                "`dt_limit` sees only its argument and the coefficients, and cannot call `at`, `along` or `start`"
            }
            "dt" => "`dt_limit` decides dt, and cannot read it",
            _ => continue,
        };
        return Err(text.error([module.functions.get_span(limit)], message));
    }
    Ok(())
}
