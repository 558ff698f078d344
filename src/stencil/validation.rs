//! What a stencil's WGSL must define.

use naga::{Function, Handle};

use super::source::Source;
use crate::Result;
use crate::gpu::HIDDEN;
use crate::gpu::user_text::{Checked, Text, check_identifier};
use crate::grid::Sweep;

/// Returns whether the text defines `dt_limit`.
pub(super) fn validate(source: Source<'_>) -> Result<bool> {
    let Source { stencil, grid } = source;
    stencil.parameters.iter().try_for_each(|(name, _)| check_identifier("parameter", name))?;
    // A constant expression can be wrong for one value of SUBSTEP alone.
    (0..stencil.substeps).try_fold(false, |_, substep| {
        let shader = Sweep::completed(source.interface(substep), [1, 1], None);
        signatures(&Text(&stencil.wgsl).check(&shader, grid.gpus(), "fn update() -> State")?)
    })
}

/// Returns whether there is a `dt_limit`.
fn signatures(checked: &Checked<'_>) -> Result<bool> {
    let Checked { text, module, info } = checked;
    let inner = |ty: Handle<naga::Type>| &module.types[ty].inner;
    let result = |function: &Function| function.result.as_ref().map(|result| inner(result.ty));
    let ours = |name| result(checked.function(name).expect("the interface defines it").1);
    let (state, real) = (ours("start"), ours(&format!("{HIDDEN}real")));
    let at = |handle| [module.functions.get_span(handle)];

    let missing = || text.error([], "the WGSL must define `fn update() -> State`");
    let (handle, update) = checked.function("update").ok_or_else(missing)?;
    if !update.arguments.is_empty() || result(update) != state {
        return Err(text.error(at(handle), "this must be `fn update() -> State`"));
    }
    let Some((handle, limit)) = checked.function("dt_limit") else { return Ok(false) };
    let takes_state = limit.arguments.iter().map(|argument| inner(argument.ty)).eq(state);
    if !takes_state || result(limit) != real {
        return Err(text.error(at(handle), "this must be `fn dt_limit(q: State) -> Real`"));
    }
    let reads_cells = module.global_variables.iter().any(|(global, variable)| {
        matches!(variable.space, naga::AddressSpace::Storage { .. })
            && !info[handle][global].is_empty()
    });
    if reads_cells {
        let message = "`dt_limit` sees only its argument, and cannot call `at`, `along` or `start`";
        return Err(text.error(at(handle), message));
    }
    let mut globals = module.global_variables.iter();
    if globals.any(|(global, variable)| {
        variable.name.as_deref() == Some("dt") && !info[handle][global].is_empty()
    }) {
        return Err(text.error(at(handle), "`dt_limit` decides dt, and cannot read it"));
    }
    Ok(true)
}
