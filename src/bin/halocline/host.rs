//! What the machine can hold.

use std::sync::LazyLock;

/// A container's limit counts, where there is one.
static MEMORY_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
});

/// The error says what is needed and what there is.
pub fn check_memory(needed: u128) -> Result<(), String> {
    let memory = *MEMORY_BYTES;
    if needed <= memory.into() {
        return Ok(());
    }
    Err(format!("needs {needed} bytes of memory, but this machine has {memory}"))
}
