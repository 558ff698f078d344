//! What the kernels' unit tests share.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use super::{Gpu, Gpus, HIDDEN, Kernel, Precision, Shader, lock};
use crate::kernel::BUILT_INS;

/// Gives the WGSL that is compiled in a kernel's place.
pub(crate) type StandIn = fn(&Shader) -> String;

/// One device for all unit tests, so that each pipeline is compiled once.
pub(crate) fn test_gpus() -> &'static Gpus {
    static GPUS: LazyLock<Gpus> = LazyLock::new(|| Gpus::best().unwrap());
    &GPUS
}

impl Gpu {
    /// Every variant that has been asked for so far.
    pub fn compiled_shaders(&self) -> Vec<Shader> {
        lock(&self.pipelines).keys().cloned().collect()
    }

    /// The kernels that are first asked for during `work` do nothing, and cost the driver no compiling.
    pub fn with_empty_kernels(&self, work: impl FnOnce()) {
        self.miscompiling(
            |it| format!("@compute @workgroup_size(1) fn {}() {{}}", it.entry_point()),
            work,
        )
    }

    /// The kernels that are first asked for during `work` are compiled from what `stand_in` gives.
    pub fn miscompiling(&self, stand_in: StandIn, work: impl FnOnce()) {
        *lock(&self.stand_in) = Some(stand_in);
        work();
        *lock(&self.stand_in) = None;
    }

    /// Runs `work` while the device silently skips the pass with this number, if there are so many. Tells
    /// whether there were, and then counts it as done, so that the device can be used again.
    pub fn dropping_pass<T>(&self, number: i64, work: impl FnOnce() -> T) -> (T, bool) {
        let stamp = self.stamp().unwrap();
        stamp.passes_until_drop.store(number, Ordering::Relaxed);
        let value = work();
        let was_dropped = stamp.passes_until_drop.swap(-1, Ordering::Relaxed) < 0;
        stamp.count(if was_dropped { u32::MAX } else { 0 });
        (value, was_dropped)
    }

    /// The kernels that have been compiled, and never submitted.
    pub fn idle_kernels(&self) -> Vec<String> {
        let pipelines = lock(&self.pipelines);
        let idle = pipelines.iter().filter(|(_, it)| !it.has_run.load(Ordering::Relaxed));
        idle.map(|(shader, _)| format!("{} {}", shader.name(), shader.entry_point())).collect()
    }
}

/// `offsets` must list every member of the struct `name` in the file at `path` but those that are unused.
pub(crate) fn assert_layout(
    path: &'static str,
    name: &str,
    size: usize,
    offsets: &[(&str, usize)],
) {
    let wgsl = Kernel(path).text();
    let structs = wgsl.split("\nstruct ").skip(1).map(|rest| rest.split("\n}").next().unwrap());
    let structs: String = structs.map(|body| format!("struct {body}\n}}\n")).collect();
    for precision in [Precision::Double, Precision::Emulated, Precision::Single] {
        let shader = Kernel("gpu/stamp").shader(precision).include(&structs).constant("DEPTH", 1);
        // GL does without `@size`.
        let module =
            naga::front::wgsl::parse_str(&shader.source().replace("@size(8)", "")).unwrap();
        assert_eq!(structs.matches("@size").count(), structs.matches("@size(8)").count());
        let (_, ty) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &ty.inner else { panic!("{ty:?}") };
        let members = members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize));
        let used: Vec<_> = members.filter(|(name, _)| !name.starts_with("unused")).collect();
        assert_eq!((&used[..], *span as usize), (offsets, size), "{name} in {precision}");
    }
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
