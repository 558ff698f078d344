//! Expressions that become calls of our functions, a component at a time.

use naga::{BinaryOperator, Expression, Handle, MathFunction, TypeInner};

use super::expressions::name_of;
use super::statements::Body;
use super::types::scalar_name;
use super::writer::call;
use crate::kernel::text::is_supplied;

/// The components of a scalar, a vector or a matrix, column by column.
type Scalars = Vec<String>;

/// Calls `function` on each component. A scalar stands for all.
fn each(function: &str, operands: &[&Scalars]) -> Scalars {
    let count = operands.iter().map(|scalars| scalars.len()).max().unwrap_or_default();
    let at = |n: usize| {
        operands.iter().map(|scalars| &scalars[n % scalars.len()][..]).collect::<Vec<_>>()
    };
    (0..count).map(|n| call(function, &at(n))).collect()
}

fn number(value: &str) -> Scalars {
    vec![call("real", &[value])]
}

impl Body<'_, '_> {
    /// The expression, if the device cannot evaluate it as it stands.
    pub fn replaced(&mut self, handle: Handle<Expression>) -> Option<String> {
        let is_emulated = |operand| self.writer.is_emulated(self.type_of(operand));
        let scalars = match self.function.expressions[handle] {
            Expression::Compose { ref components, .. } if is_emulated(handle) => {
                components.iter().flat_map(|&component| self.scalars(component)).collect()
            }
            Expression::Splat { size, value } if is_emulated(handle) => {
                vec![self.operand(value); size as usize]
            }
            Expression::Swizzle { size, vector, pattern } if is_emulated(handle) => {
                let scalars = self.scalars(vector);
                pattern[..size as usize].iter().map(|&at| scalars[at as usize].clone()).collect()
            }
            Expression::Unary { expr, .. } if is_emulated(handle) => {
                each("neg", &[&self.scalars(expr)])
            }
            Expression::Binary { op, left, right } if is_emulated(left) => {
                self.binary(op, left, right)
            }
            Expression::Select { condition, accept, reject } if is_emulated(handle) => each(
                "choose",
                &[&self.scalars(reject), &self.scalars(accept), &self.scalars(condition)],
            ),
            Expression::As { expr, .. } if is_emulated(handle) || is_emulated(expr) => {
                let [from, to] =
                    [expr, handle].map(|it| self.type_of(it).scalar().map_or("", scalar_name));
                match (from, to) {
                    ("f64", "f64") => self.scalars(expr),
                    ("f64", _) => each(&format!("real_to_{to}"), &[&self.scalars(expr)]),
                    _ => each(&format!("real_from_{from}"), &[&self.scalars(expr)]),
                }
            }
            Expression::Math { fun, arg, arg1, arg2, .. }
                if is_emulated(arg)
                    || is_supplied(fun) && self.type_of(arg).scalar() == Some(self.writer.real) =>
            {
                self.math(fun, [Some(arg), arg1, arg2])
            }
            _ => return None,
        };
        Some(self.assembled(self.info[handle].ty.handle(), self.type_of(handle), &scalars))
    }

    fn scalars(&mut self, handle: Handle<Expression>) -> Scalars {
        let (whole, [columns, rows]) = (self.operand(handle), shape_of(self.type_of(handle)));
        let part = |n: usize| match (columns, rows) {
            (1, 1) => whole.clone(),
            (1, _) => format!("{whole}[{n}]"),
            _ => format!("{whole}[{}][{}]", n / rows, n % rows),
        };
        (0..columns * rows).map(part).collect()
    }

    fn assembled(
        &mut self,
        handle: Option<Handle<naga::Type>>,
        ty: &TypeInner,
        scalars: &[String],
    ) -> String {
        let members = match *ty {
            TypeInner::Scalar(_) => return scalars[0].clone(),
            TypeInner::Matrix { rows, scalar, .. } => {
                let column = TypeInner::Vector { size: rows, scalar };
                scalars
                    .chunks(rows as usize)
                    .map(|scalars| self.assembled(None, &column, scalars))
                    .collect()
            }
            TypeInner::Struct { ref members, .. } => {
                let types = &self.writer.source.module.types;
                let members = members.iter().zip(scalars.chunks(scalars.len() / members.len()));
                members
                    .map(|(member, scalars)| self.assembled(None, &types[member.ty].inner, scalars))
                    .collect()
            }
            _ => scalars.to_vec(),
        };
        let name = match handle {
            Some(handle) => self.writer.type_name(handle),
            None => self.writer.inner_type_name(ty),
        };
        format!("{name}({})", members.join(", "))
    }

    fn in_temporaries(&mut self, scalars: Scalars) -> Scalars {
        scalars.iter().map(|part| self.temporary(part)).collect()
    }

    fn binary(
        &mut self,
        operator: BinaryOperator,
        left: Handle<Expression>,
        right: Handle<Expression>,
    ) -> Scalars {
        use BinaryOperator::*;
        let ([a, b], [[left_columns, left_rows], [right_columns, right_rows]]) = (
            [left, right].map(|it| self.scalars(it)),
            [left, right].map(|it| shape_of(self.type_of(it))),
        );
        let function = match operator {
            Multiply if left_columns.max(right_columns) > 1 && a.len().min(b.len()) > 1 => {
                // A vector on the left is one row.
                let rows = if left_columns == 1 { 1 } else { left_rows };
                let row = |n: usize| a.iter().skip(n).step_by(rows).cloned().collect::<Scalars>();
                return b
                    .chunks(right_rows)
                    .flat_map(|column| (0..rows).map(|n| dot(&row(n), column)))
                    .flatten()
                    .collect();
            }
            Add => "real_add",
            Subtract => "real_sub",
            Multiply => "real_mul",
            Divide => "real_div",
            Modulo => "real_rem",
            Equal => "real_equal",
            NotEqual => "real_unequal",
            Less => "real_less",
            LessEqual => "real_at_most",
            Greater => "real_greater",
            GreaterEqual => "real_at_least",
            other => unreachable!("floats have no {other:?}"),
        };
        each(function, &[&a, &b])
    }

    fn math(
        &mut self,
        function: MathFunction,
        arguments: [Option<Handle<Expression>>; 3],
    ) -> Scalars {
        use MathFunction::*;
        let [columns, rows] = arguments[0].map_or([1; 2], |first| shape_of(self.type_of(first)));
        let [a, b, c] =
            &arguments.map(|argument| argument.map(|it| self.scalars(it)).unwrap_or_default());
        match function {
            Dot => dot(a, b),
            Length => length(a),
            Distance => length(&self.in_temporaries(each("real_sub", &[a, b]))),
            Normalize => each("real_div", &[a, &self.in_temporaries(length(a))]),
            Cross => {
                let rotated = |scalars: &Scalars, by: usize| {
                    (0..3).map(|n| scalars[(n + by) % 3].clone()).collect()
                };
                let product = |by| each("real_mul", &[&rotated(a, by), &rotated(b, 3 - by)]);
                each("real_sub", &[&product(1), &product(2)])
            }
            FaceForward => {
                let is_against =
                    self.in_temporaries(each("real_less", &[&dot(b, c), &number("0.0")]));
                each("choose", &[&each("neg", &[a]), a, &is_against])
            }
            Reflect => each(
                "real_fma",
                &[&self.in_temporaries(each("real_mul", &[&number("-2.0"), &dot(a, b)])), b, a],
            ),
            Refract => self.refracted(a, b, c),
            Transpose => {
                (0..a.len()).map(|n| a[n % columns * rows + n / columns].clone()).collect()
            }
            Determinant => determinant(a, rows),
            Modf => {
                let whole = self.in_temporaries(each("real_trunc", &[a]));
                [each("real_sub", &[a, &whole]), whole].concat()
            }
            _ => {
                let given: Vec<_> =
                    [a, b, c].into_iter().filter(|scalars| !scalars.is_empty()).collect();
                each(&format!("real_{}", name_of(function)), &given)
            }
        }
    }

    fn refracted(&mut self, ray: &Scalars, normal: &Scalars, ratio: &Scalars) -> Scalars {
        let complement = |x: &Scalars| each("real_sub", &[&number("1.0"), x]);
        let cosine = self.in_temporaries(dot(ray, normal));
        let sines = each("real_mul", &[&dot(ratio, ratio), &complement(&dot(&cosine, &cosine))]);
        let k = self.in_temporaries(complement(&sines));
        let along =
            self.in_temporaries(each("real_fma", &[ratio, &cosine, &each("real_sqrt", &[&k])]));
        let bent = each(
            "real_sub",
            &[&each("real_mul", &[ratio, ray]), &each("real_mul", &[&along, normal])],
        );
        each(
            "choose",
            &[
                &bent,
                &number("0.0"),
                &self.in_temporaries(each("real_less", &[&k, &number("0.0")])),
            ],
        )
    }
}

/// The columns and rows of a type.
fn shape_of(ty: &TypeInner) -> [usize; 2] {
    match *ty {
        TypeInner::Vector { size, .. } => [1, size as usize],
        TypeInner::Matrix { columns, rows, .. } => [columns as usize, rows as usize],
        _ => [1, 1],
    }
}

fn dot(a: &[String], b: &[String]) -> Scalars {
    let first = call("real_mul", &[&a[0][..], &b[0]]);
    vec![a.iter().zip(b).skip(1).fold(first, |sum, (a, b)| call("real_fma", &[&a[..], b, &sum]))]
}

fn length(a: &Scalars) -> Scalars {
    if a.len() == 1 { each("real_abs", &[a]) } else { each("real_sqrt", &[&dot(a, a)]) }
}

/// The determinant by Laplace's expansion along the first column.
fn determinant(entries: &[String], size: usize) -> Scalars {
    if size == 1 {
        return entries.to_vec();
    }
    let cofactor = |row: usize| {
        let others = entries.iter().enumerate().skip(size).filter(|(n, _)| n % size != row);
        let minor =
            determinant(&others.map(|(_, entry)| entry.clone()).collect::<Scalars>(), size - 1);
        if row.is_multiple_of(2) { minor } else { each("neg", &[&minor]) }
    };
    dot(&entries[..size], &(0..size).flat_map(cofactor).collect::<Scalars>())
}
