//! Expressions as WGSL has them.

use naga::back::binary_operation_str;
use naga::common::wgsl::TryToWgsl;
use naga::{Expression, Handle, MathFunction, RelationalFunction, TypeInner, UnaryOperator};

use super::statements::Body;

impl<'a> Body<'a, '_> {
    pub fn type_of(&self, handle: Handle<Expression>) -> &'a TypeInner {
        self.info[handle].ty.inner_with(&self.writer.source.module.types)
    }

    pub fn type_name(&mut self, handle: Handle<Expression>) -> String {
        match self.info[handle].ty.handle() {
            Some(ty) => self.writer.type_name(ty),
            None => self.writer.inner_type_name(self.type_of(handle)),
        }
    }

    pub fn is_pointer(&self, handle: Handle<Expression>) -> bool {
        self.type_of(handle).pointer_space().is_some()
    }

    /// A value that has been evaluated, or what a pointer points to.
    pub fn operand(&mut self, handle: Handle<Expression>) -> String {
        match self.function.expressions[handle] {
            Expression::FunctionArgument(n) if self.is_pointer(handle) => format!("(*a{n})"),
            Expression::FunctionArgument(n) => format!("a{n}"),
            Expression::LocalVariable(local) => format!("v{}", local.index()),
            Expression::GlobalVariable(global) => self.writer.global(global),
            Expression::Constant(constant) if self.is_table(handle) => {
                self.writer.constant(constant)
            }
            _ if self.is_pointer(handle) => self.evaluated(handle),
            _ => format!("e{}", handle.index()),
        }
    }

    /// The expression in terms of its operands.
    pub fn evaluated(&mut self, handle: Handle<Expression>) -> String {
        if let Some(replaced) = self.replaced(handle) {
            return replaced;
        }
        match self.function.expressions[handle] {
            Expression::Compose { ref components, .. } => {
                let ty = self.type_name(handle);
                self.applied(&ty, components)
            }
            Expression::Splat { value: operand, .. }
            | Expression::As { expr: operand, convert: Some(_), .. } => {
                let ty = self.type_name(handle);
                self.applied(&ty, &[operand])
            }
            Expression::As { expr, .. } => {
                format!("bitcast<{}>({})", self.type_name(handle), self.operand(expr))
            }
            Expression::Access { base, index } => {
                format!("{}[{}]", self.operand(base), self.operand(index))
            }
            Expression::AccessIndex { base, index } => {
                let whole = match *self.type_of(base) {
                    TypeInner::Pointer { base, .. } => &self.writer.source.module.types[base].inner,
                    _ => self.type_of(base),
                };
                match whole {
                    TypeInner::Struct { .. } => format!("{}.m{index}", self.operand(base)),
                    _ => format!("{}[{index}]", self.operand(base)),
                }
            }
            Expression::Swizzle { size, vector, pattern } => {
                let letters: String = pattern[..size as usize]
                    .iter()
                    .map(|&it| ['x', 'y', 'z', 'w'][it as usize])
                    .collect();
                format!("{}.{letters}", self.operand(vector))
            }
            Expression::Load { pointer } => self.operand(pointer),
            Expression::Unary { op, expr } => {
                let sign = match op {
                    UnaryOperator::Negate => "-",
                    UnaryOperator::LogicalNot => "!",
                    UnaryOperator::BitwiseNot => "~",
                };
                format!("{sign}{}", self.operand(expr))
            }
            Expression::Binary { op, left, right } => {
                format!(
                    "{} {} {}",
                    self.operand(left),
                    binary_operation_str(op),
                    self.operand(right)
                )
            }
            Expression::Select { condition, accept, reject } => {
                self.applied("select", &[reject, accept, condition])
            }
            Expression::Relational { fun, argument } => self
                .applied(if fun == RelationalFunction::All { "all" } else { "any" }, &[argument]),
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments: Vec<_> =
                    [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                let value = self.applied(name_of(fun), &arguments);
                // The structs that these return have no name that a text could use.
                let second = match fun {
                    MathFunction::Frexp => "exp",
                    MathFunction::Modf => "whole",
                    _ => return value,
                };
                let parts = self.temporary(&value);
                format!("{}({parts}.fract, {parts}.{second})", self.type_name(handle))
            }
            ref other => unreachable!("the text was checked without {other:?}"),
        }
    }

    fn applied(&mut self, function: &str, arguments: &[Handle<Expression>]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.operand(argument)).collect();
        format!("{function}({})", arguments.join(", "))
    }
}

pub(super) fn name_of(function: MathFunction) -> &'static str {
    function.try_to_wgsl().expect("it came from WGSL")
}
