//! `halocline adapters`.

use halocline::Adapter;
use serde_json::json;

use crate::console::Console;
use crate::failure::Failure;

pub fn list(console: &mut Console) -> Result<(), Failure> {
    let adapters = halocline::adapters();
    console.keys(json!({ "adapters": adapters }));
    if adapters.is_empty() {
        return Err(halocline::Error::NoAdapter.into());
    }
    for (index, adapter) in adapters.iter().enumerate() {
        console.line(format!("{index}: {}", adapter.name));
        describe(adapter, console);
    }
    Ok(())
}

pub fn describe(adapter: &Adapter, console: &mut Console) {
    let kind = match adapter.is_software() {
        true => "software: runs on the CPU".to_owned(),
        false => format!("{:?} GPU", adapter.kind).to_lowercase().replace("gpu", "GPU"),
    };
    let compiler = if adapter.fxc { ", with FXC: DXC compiles far faster" } else { "" };
    let memory = adapter.memory_bytes.map(|bytes| format!("{} MiB", bytes >> 20));
    let (threads, shared) = (adapter.workgroup_threads, adapter.workgroup_bytes >> 10);
    for (name, value) in [
        ("kind", kind),
        ("backend", format!("{}{compiler}", adapter.backend)),
        ("driver", adapter.driver.clone()),
        ("PCI bus", adapter.pci_bus_id.clone().unwrap_or("not reported".to_owned())),
        ("f64", if adapter.f64 { "yes" } else { "no: doubles are emulated" }.to_owned()),
        ("timestamps", if adapter.timestamps { "yes" } else { "no" }.to_owned()),
        ("memory", memory.unwrap_or("not reported".to_owned())),
        ("largest buffer", format!("{} MiB", adapter.binding_bytes >> 20)),
        ("workgroup", format!("{threads} threads, {shared} KiB")),
    ] {
        console.line(format!("   {name:15}{value}"));
    }
}
