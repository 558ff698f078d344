//! The size of a user's WGSL once a driver has written its calls out. A driver's time grows with the square of that.

use naga::{Block, Expression, Function, Handle, Module, Statement};

/// The most functions in a chain of calls.
pub(super) const MOST_CALL_DEPTH: usize = 256;
/// The most expressions and words of variables: as the user wrote them, and once they have been rewritten.
pub(super) const MOST_INLINED: usize = 100_000;
pub(super) const MOST_REWRITTEN: usize = 1_000_000;

/// Whether FXC would compile `module` for minutes.
pub(crate) fn is_slow_in_fxc(module: &Module) -> bool {
    !fits_inlined(module, 50_000)
}

/// Whether no function passes the size `most`, however deep its calls are.
pub(super) fn fits_inlined(module: &Module, most: usize) -> bool {
    too_large_inlined(module, most, usize::MAX).is_none()
}

/// The first function that passes the limit on its size or on its depth of calls.
pub(super) fn too_large_inlined(
    module: &Module,
    most: usize,
    deepest: usize,
) -> Option<Handle<Function>> {
    // Each function's expressions and depth of calls. A function comes after those that it calls.
    let mut inlined: Vec<(usize, usize)> = Vec::new();
    module.functions.iter().find_map(|(handle, function)| {
        let (mut size, mut depth, mut blocks) =
            (own_size(module, function), 1, vec![&function.body]);
        while let Some(block) = blocks.pop() {
            for statement in block {
                blocks.extend(blocks_in(statement));
                if let Statement::Call { function, .. } = statement {
                    let (more, below) = inlined[function.index()];
                    (size, depth) = (size.saturating_add(more + 1), depth.max(below + 1));
                }
            }
        }
        inlined.push((size, depth));
        (size > most || depth > deepest).then_some(handle)
    })
}

fn own_size(module: &Module, function: &Function) -> usize {
    let zeros = function.expressions.iter().filter_map(|(_, expression)| match expression {
        Expression::ZeroValue(ty) => Some(*ty),
        _ => None,
    });
    let types = function.local_variables.iter().map(|(_, local)| local.ty).chain(zeros);
    let words = types.map(|ty| module.types[ty].inner.size(module.to_ctx()) as usize / 4);
    words.fold(function.expressions.len(), usize::saturating_add)
}

fn blocks_in(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(block) => vec![block],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        _ => Vec::new(),
    }
}
