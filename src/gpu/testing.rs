//! What the kernels' unit tests share.

use std::sync::LazyLock;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::user_text::BUILT_INS;
use super::{Gpus, HIDDEN, Shader};

/// One device for all unit tests, so that each pipeline is compiled once.
pub(crate) fn test_gpus() -> &'static Gpus {
    static GPUS: LazyLock<Gpus> = LazyLock::new(|| Gpus::best().unwrap());
    &GPUS
}

/// The shader needs no optional capability, and naga writes it as SPIR-V, MSL and HLSL.
pub(crate) fn assert_translates(shader: &Shader) {
    println!("{}", shader.name);
    let module = naga::front::wgsl::parse_str(&shader.source()).unwrap();
    let info =
        Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
    spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
    let options = msl::Options { lang_version: (2, 0), ..Default::default() };
    let (_, written) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
    assert!(written.entry_point_names.iter().all(Result::is_ok));
    let (mut text, options, pipeline) = (String::new(), Default::default(), Default::default());
    let written =
        hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
    assert!(written.entry_point_names.iter().all(Result::is_ok));
}

/// Whatever `sources` call is hidden from a user's text, is `shown` to it, or is a name that it may not take.
pub(crate) fn assert_calls_are_hidden(sources: &[String], shown: &[&str]) {
    let known = format!("{BUILT_INS} {} var", shown.join(" "));
    let is_separator = |letter: char| !letter.is_alphanumeric() && !"_@".contains(letter);
    let code =
        sources.iter().flat_map(|source| source.lines()).filter_map(|line| line.split("//").next());
    let called = code
        .flat_map(|line| line.split_inclusive(is_separator))
        .filter_map(|piece| piece.strip_suffix(['(', '<']));
    let unknown: std::collections::BTreeSet<_> = called
        .filter(|name| name.starts_with(char::is_alphabetic) && !name.starts_with(HIDDEN))
        .filter(|name| !known.split(' ').any(|known| known == *name))
        .collect();
    assert!(unknown.is_empty(), "{unknown:?}");
}
