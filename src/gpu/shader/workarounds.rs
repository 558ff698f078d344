//! Rewrites valid WGSL that naga would translate into invalid HLSL or MSL.
//!
//! The rewrites change no result, so every backend gets them and every adapter tests them.

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{
    Arena, BinaryOperator, Expression, Function, Handle, Module, Scalar, Type, TypeInner,
    UniqueArena,
};

use super::hiding::HIDDEN;
use super::indexed_stores::switch_on_indices;

#[cfg(test)]
pub(crate) fn portable_module(source: &str) -> Result<(Module, ModuleInfo), String> {
    module_checked_for(source, ValidationFlags::all())
}

/// The module that a device is given for `source`. The error quotes the lines at fault.
pub(super) fn module_checked_for(
    source: &str,
    checks: ValidationFlags,
) -> Result<(Module, ModuleInfo), String> {
    let mut module = naga::front::wgsl::parse_str(source).map_err(|e| e.emit_to_string(source))?;
    merge_aliases(&mut module);
    let validate = |module: &Module| {
        let info = Validator::new(checks, Capabilities::all()).validate(module);
        info.map_err(|error| error.emit_to_string(source))
    };
    let mut info = validate(&module)?;
    // Our names are hidden only beside a user's text. FXC takes our own kernels as they are.
    let has_user_text = module.entry_points.iter().any(|entry| entry.name.starts_with(HIDDEN));
    if has_user_text && switch_on_indices(&mut module, &info) {
        info = validate(&module)?;
    }
    use_logical_operators(&mut module, &info);
    Ok((module, info))
}

/// Gives a type one handle, however many aliases it has. naga keeps a handle for each, so it takes
/// arrays of them for different types, and yet writes the same HLSL constructor for each, which FXC and DXC
/// reject.
pub(crate) fn merge_aliases(module: &mut Module) {
    let aliased = module.types.take();
    let mut merged: Vec<Handle<Type>> = Vec::with_capacity(aliased.len());
    for (handle, ty) in aliased.iter() {
        let mut ty = ty.clone();
        let merge = |inner: &mut Handle<Type>| *inner = merged[inner.index()];
        match &mut ty.inner {
            TypeInner::Struct { members, .. } => members.iter_mut().for_each(|m| merge(&mut m.ty)),
            TypeInner::Array { base, .. } | TypeInner::Pointer { base, .. } => merge(base),
            _ => {}
        }
        // Only a struct's name makes it a type of its own.
        ty.name.take_if(|_| !matches!(ty.inner, TypeInner::Struct { .. }));
        merged.push(module.types.insert(ty, aliased.get_span(handle)));
    }
    type_handles(module).for_each(|ty| *ty = merged[ty.index()]);
}

/// Every use of a type but those within other types.
fn type_handles(module: &mut Module) -> impl Iterator<Item = &mut Handle<Type>> {
    let entry_points = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    let functions = module.functions.iter_mut().map(|(_, function)| function).chain(entry_points);
    let in_functions = functions.flat_map(|function| {
        let arguments = function.arguments.iter_mut().map(|argument| &mut argument.ty);
        arguments
            .chain(function.result.iter_mut().map(|result| &mut result.ty))
            .chain(function.local_variables.iter_mut().map(|(_, local)| &mut local.ty))
            .chain(expression_types(&mut function.expressions))
    });
    in_functions
        .chain(module.constants.iter_mut().map(|(_, constant)| &mut constant.ty))
        .chain(module.global_variables.iter_mut().map(|(_, global)| &mut global.ty))
        .chain(module.special_types.predeclared_types.values_mut())
        .chain(expression_types(&mut module.global_expressions))
}

fn expression_types(arena: &mut Arena<Expression>) -> impl Iterator<Item = &mut Handle<Type>> {
    arena.iter_mut().filter_map(|(_, expression)| match expression {
        Expression::ZeroValue(ty)
        | Expression::Compose { ty, .. }
        | Expression::AtomicResult { ty, .. }
        | Expression::WorkGroupUniformLoadResult { ty }
        | Expression::SubgroupOperationResult { ty } => Some(ty),
        _ => None,
    })
}

/// Turns `&` and `|` on two bools into `&&` and `||`. In MSL the former give an int, which the constructor
/// of a struct or an array may not narrow. In naga's IR an operand has no side effect to skip.
fn use_logical_operators(module: &mut Module, info: &ModuleInfo) {
    for (handle, function) in module.functions.iter_mut() {
        use_logical_operators_in(function, &info[handle], &module.types);
    }
    for (index, entry) in module.entry_points.iter_mut().enumerate() {
        use_logical_operators_in(&mut entry.function, info.get_entry_point(index), &module.types);
    }
}

fn use_logical_operators_in(
    function: &mut Function,
    info: &FunctionInfo,
    types: &UniqueArena<Type>,
) {
    for (handle, expression) in function.expressions.iter_mut() {
        let Expression::Binary { op, .. } = expression else { continue };
        let is_bool = *info[handle].ty.inner_with(types) == TypeInner::Scalar(Scalar::BOOL);
        match op {
            BinaryOperator::And if is_bool => *op = BinaryOperator::LogicalAnd,
            BinaryOperator::InclusiveOr if is_bool => *op = BinaryOperator::LogicalOr,
            _ => {}
        }
    }
}
