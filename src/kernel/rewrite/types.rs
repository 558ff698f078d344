//! Types and constants.

use naga::{
    Arena, ArraySize, Constant, Expression, Handle, Literal, Scalar, ScalarKind, Type, TypeInner,
};

use super::writer::{Writer, call};
use crate::gpu::HIDDEN;

pub(super) fn scalar_name(scalar: Scalar) -> &'static str {
    match scalar.kind {
        ScalarKind::Bool => "bool",
        ScalarKind::Sint => "i32",
        ScalarKind::Uint => "u32",
        _ if scalar == Scalar::F64 => "f64",
        _ => "f32",
    }
}

impl Writer<'_> {
    /// Whether `ty` is a double, or a vector or matrix of them, that is emulated.
    pub(super) fn is_emulated(&self, ty: &TypeInner) -> bool {
        self.emulates && ty.scalar() == Some(Scalar::F64)
    }

    pub(super) fn type_name(&mut self, handle: Handle<Type>) -> String {
        let inner = &self.source.module.types[handle].inner;
        let TypeInner::Struct { members, .. } = inner else { return self.inner_type_name(inner) };
        let name = format!("{}s{}", self.prefix, handle.index());
        if self.structs.insert(handle) {
            let members = members.iter().enumerate();
            let members: String = members
                .map(|(n, member)| format!("m{n}: {}, ", self.type_name(member.ty)))
                .collect();
            self.text += &format!("struct {name} {{ {members}}}\n");
        }
        name
    }

    /// The name of any type but a struct.
    pub(super) fn inner_type_name(&mut self, ty: &TypeInner) -> String {
        match (ty, self.is_emulated(ty)) {
            (TypeInner::Scalar(_), true) => format!("{HIDDEN}Real"),
            (&TypeInner::Vector { size, .. }, true) => format!("{HIDDEN}Real{}", size as u8),
            (&TypeInner::Matrix { columns, rows, .. }, true) => {
                format!("array<{HIDDEN}Real{}, {}>", rows as u8, columns as u8)
            }
            (&TypeInner::Scalar(scalar), _) => scalar_name(scalar).to_owned(),
            (&TypeInner::Vector { size, scalar }, _) => {
                format!("vec{}<{}>", size as u8, scalar_name(scalar))
            }
            (&TypeInner::Matrix { columns, rows, scalar }, _) => {
                format!("mat{}x{}<{}>", columns as u8, rows as u8, scalar_name(scalar))
            }
            (&TypeInner::Array { base, size: ArraySize::Constant(size), .. }, _) => {
                format!("array<{}, {size}>", self.type_name(base))
            }
            (&TypeInner::Pointer { base, space }, _) => {
                let space =
                    if space == naga::AddressSpace::Private { "private" } else { "function" };
                format!("ptr<{space}, {}>", self.type_name(base))
            }
            (other, _) => unreachable!("a text without variables of its own can make no {other:?}"),
        }
    }

    pub(super) fn constant(&mut self, handle: Handle<Constant>) -> String {
        let (module, name) = (self.source.module, format!("{}c{}", self.prefix, handle.index()));
        if self.constants.insert(handle) {
            let value =
                self.constant_value(&module.global_expressions, module.constants[handle].init);
            self.text += &format!("const {name} = {value};\n");
        }
        name
    }

    /// An expression that naga has evaluated.
    pub(super) fn constant_value(
        &mut self,
        arena: &Arena<Expression>,
        handle: Handle<Expression>,
    ) -> String {
        let types = &self.source.module.types;
        match arena[handle] {
            Expression::Literal(literal) => self.literal(literal),
            Expression::Constant(constant) => self.constant(constant),
            Expression::ZeroValue(ty) => format!("{}()", self.type_name(ty)),
            Expression::Compose { ty, ref components }
                if !matches!(types[ty].inner, TypeInner::Vector { .. }) =>
            {
                let values: Vec<_> =
                    components.iter().map(|&it| self.constant_value(arena, it)).collect();
                format!("{}({})", self.type_name(ty), values.join(", "))
            }
            _ => {
                let literals = self.literals(arena, handle);
                let size = [naga::VectorSize::Bi, naga::VectorSize::Tri, naga::VectorSize::Quad]
                    [literals.len() - 2];
                let ty =
                    self.inner_type_name(&TypeInner::Vector { size, scalar: literals[0].scalar() });
                let values: Vec<_> =
                    literals.into_iter().map(|literal| self.literal(literal)).collect();
                format!("{ty}({})", values.join(", "))
            }
        }
    }

    /// The components of a constant scalar or vector.
    fn literals(&self, arena: &Arena<Expression>, handle: Handle<Expression>) -> Vec<Literal> {
        let module = self.source.module;
        match arena[handle] {
            Expression::Literal(literal) => vec![literal],
            Expression::Constant(it) => {
                self.literals(&module.global_expressions, module.constants[it].init)
            }
            Expression::Splat { size, value } => self.literals(arena, value).repeat(size as usize),
            Expression::Compose { ref components, .. } => {
                components.iter().flat_map(|&it| self.literals(arena, it)).collect()
            }
            Expression::ZeroValue(ty) => {
                let (size, scalar) =
                    module.types[ty].inner.vector_size_and_scalar().expect("it is in a vector");
                Vec::from_iter(Literal::zero(scalar)).repeat(size.map_or(1, |size| size as usize))
            }
            ref other => unreachable!("naga has evaluated {other:?}"),
        }
    }

    fn literal(&self, literal: Literal) -> String {
        match literal {
            Literal::F64(value) if self.emulates => emulated(value),
            Literal::F64(value) => format!("{value:e}lf"),
            Literal::F32(value) => format!("{value:e}f"),
            // The least i32 has no literal.
            Literal::I32(value) => format!("i32({value})"),
            Literal::U32(value) => format!("{value}u"),
            Literal::Bool(value) => value.to_string(),
            other => unreachable!("the text was checked without {other:?}"),
        }
    }
}

/// What `widen` in shaders/common/emulated.wgsl makes of a finite `value`.
fn emulated(value: f64) -> String {
    const BIAS: i64 = 0x10000;
    let (bits, sign) = (value.abs().to_bits() as i64, if value < 0.0 { -1 } else { 1 });
    let field = bits >> 52;
    let digits = (bits & ((1 << 52) - 1) | field.min(1) << 52) << 6;
    let exponent = if digits == 0 { 0 } else { field.max(1) + BIAS - 1023 };
    let [high, low, exponent] =
        [sign * (digits >> 30), sign * (digits & 0x3fff_ffff), exponent].map(|it| it.to_string());
    call("Real", &[high, low, exponent, false.to_string()])
}
