//! The names that users choose, and those that they cannot.

use crate::gpu::HIDDEN;
use crate::{Error, Result};

/// The kernels use these built-ins, and would get whatever the user declared under the same name.
pub(crate) const BUILT_INS: &str = "abs all any array bitcast bool clamp dot f32 f64 firstLeadingBit fma \
                                    i32 max min select u32 vec2 vec3 vec4 workgroupBarrier";
/// The prelude's functions that every text can call, unless it declares its own.
pub(crate) const ARITHMETIC: &[&str] = &["real", "add", "sub", "mul", "div", "mul_add", "neg"];

/// Our declarations of buffers need these words, and naga would look for a function of the same name.
pub(super) const ADDRESS_WORDS: &[&str] =
    &["function", "private", "read", "read_write", "storage", "uniform", "workgroup"];

/// Whether `name` can be written into a shader as nothing but a name.
pub(crate) fn is_identifier(name: &str) -> bool {
    let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    is_word && naga::front::wgsl::parse_str(&format!("struct S {{ {name}: f32 }}")).is_ok()
}

pub(super) fn check_identifier(kind: &str, name: &str) -> Result<()> {
    if name.starts_with(HIDDEN) && kind != "parameter" {
        return Err(taken(name));
    }
    if is_identifier(name) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the name of each {kind} must be a WGSL identifier and no reserved word, which {name:?} is not"
    )))
}

pub(super) fn taken(name: &str) -> Error {
    Error::Invalid(format!("the name `{name}` is taken"))
}

/// Whether WGSL itself gives the identifier `name` a meaning, which a declaration would hide.
pub(super) fn is_predeclared(name: &str) -> bool {
    naga::keywords::wgsl::BUILTIN_IDENTIFIERS.contains(&name)
        || naga::front::wgsl::parse_str(&format!("alias {HIDDEN} = {name};")).is_ok()
}

/// Refuses `owner`, such as "a stencil", a number of `what` that is out of `range`.
pub(crate) fn check_count(
    owner: &str,
    what: &str,
    given: usize,
    range: std::ops::RangeInclusive<usize>,
) -> Result<()> {
    if range.contains(&given) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(Error::Invalid(format!("{owner} can have {least} to {most} {what}, not {given}")))
}

pub(crate) fn position_of<T>(
    owner: &str,
    kind: &str,
    name: &str,
    among: &[(String, T)],
) -> Result<usize> {
    among.iter().position(|(known, _)| known == name).ok_or_else(|| {
        let known: Vec<_> = among.iter().map(|(known, _)| known).collect();
        Error::Invalid(format!("there is no {kind} `{name}`; {owner} has {known:?}"))
    })
}
