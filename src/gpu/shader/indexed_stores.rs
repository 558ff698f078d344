//! Turns a store through a variable index of a local vector or matrix into a switch over constant indices.
//!
//! FXC can write to those only at an index that it knows. A pointer to such a column that is passed to a function is
//! left as it is.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    AddressSpace, Arena, Block, Expression, Handle, Module, ScalarKind, Span, Statement,
    SwitchCase, SwitchValue, Type, TypeInner, UniqueArena,
};

/// Returns whether there was such a store, which leaves `info` out of date.
pub(super) fn switch_on_indices(module: &mut Module, info: &ModuleInfo) -> bool {
    let functions = module.functions.iter_mut().map(|(handle, it)| (it, &info[handle]));
    let entry_points = (module.entry_points.iter_mut().enumerate())
        .map(|(index, entry)| (&mut entry.function, info.get_entry_point(index)));
    let mut has_changed = false;
    for (function, info) in functions.chain(entry_points) {
        let before = function.expressions.len();
        Rewriter { expressions: &mut function.expressions, info, types: &module.types }
            .rewrite(&mut function.body);
        has_changed |= function.expressions.len() > before;
    }
    has_changed
}

struct Rewriter<'a> {
    expressions: &'a mut Arena<Expression>,
    info: &'a FunctionInfo,
    types: &'a UniqueArena<Type>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, block: &mut Block) {
        for statement in block.iter_mut() {
            match statement {
                Statement::Block(inner) => self.rewrite(inner),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    self.rewrite(first);
                    self.rewrite(second);
                }
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| self.rewrite(&mut case.body));
                }
                &mut Statement::Store { pointer, value } => {
                    let path = self.path_to(pointer);
                    if let Some(first) = path.iter().position(|&it| self.choices(it).is_some()) {
                        let base = self.base_of(path[first]).expect("it is an access");
                        *statement = Statement::Block(self.store(base, &path[first..], value));
                    }
                }
                _ => {}
            }
        }
    }

    fn base_of(&self, pointer: Handle<Expression>) -> Option<Handle<Expression>> {
        match self.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => Some(base),
            _ => None,
        }
    }

    /// A variable, and the accesses that lead from it to `pointer`.
    fn path_to(&self, pointer: Handle<Expression>) -> Vec<Handle<Expression>> {
        let mut path: Vec<_> =
            std::iter::successors(Some(pointer), |&it| self.base_of(it)).collect();
        path.reverse();
        path
    }

    /// The index and the number of its values, if FXC cannot store through this access.
    fn choices(&self, access: Handle<Expression>) -> Option<(Handle<Expression>, u32)> {
        let Expression::Access { base, index } = self.expressions[access] else { return None };
        let (size, space) = match *self.info[base].ty.inner_with(self.types) {
            TypeInner::ValuePointer { size, space, .. } => (size?, space),
            TypeInner::Pointer { base, space } => match self.types[base].inner {
                TypeInner::Vector { size, .. } | TypeInner::Matrix { columns: size, .. } => {
                    (size, space)
                }
                _ => return None,
            },
            _ => return None,
        };
        matches!(space, AddressSpace::Function | AddressSpace::Private)
            .then_some((index, size as u32))
    }

    /// Stores `value` where the accesses of `path` lead from `base`.
    fn store(
        &mut self,
        base: Handle<Expression>,
        path: &[Handle<Expression>],
        value: Handle<Expression>,
    ) -> Block {
        let Some((&access, rest)) = path.split_first() else {
            return Block::from_vec(vec![Statement::Store { pointer: base, value }]);
        };
        let Some((selector, count)) = self.choices(access) else {
            let moved = match self.expressions[access] {
                Expression::Access { index, .. } => Expression::Access { base, index },
                Expression::AccessIndex { index, .. } => Expression::AccessIndex { base, index },
                _ => unreachable!("a path has only accesses after its variable"),
            };
            return self.store_through(moved, rest, value);
        };
        let kind = self.info[selector].ty.inner_with(self.types).scalar_kind();
        let cases = (0..count).map(|index| SwitchCase {
            value: match kind {
                // An index out of range takes the last, as it does with wgpu's bounds checks.
                _ if index == count - 1 => SwitchValue::Default,
                Some(ScalarKind::Sint) => SwitchValue::I32(index as i32),
                _ => SwitchValue::U32(index),
            },
            body: self.store_through(Expression::AccessIndex { base, index }, rest, value),
            fall_through: false,
        });
        Block::from_vec(vec![Statement::Switch { selector, cases: cases.collect() }])
    }

    fn store_through(
        &mut self,
        access: Expression,
        rest: &[Handle<Expression>],
        value: Handle<Expression>,
    ) -> Block {
        let first = self.expressions.len();
        let pointer = self.expressions.append(access, Span::UNDEFINED);
        let mut block = Block::from_vec(vec![Statement::Emit(self.expressions.range_from(first))]);
        block.extend_block(self.store(pointer, rest, value));
        block
    }
}
