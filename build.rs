//! Lists the files under `shaders/`, so that they can import one another by path.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=shaders");
    let mut files = Vec::new();
    list("shaders", &mut files)?;
    files.sort();
    let entry = |file: &String| {
        let path = file.strip_prefix("shaders/")?.strip_suffix(".wgsl")?;
        Some(format!(
            "({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?}))),\n"
        ))
    };
    let table = format!("&[{}]", files.iter().filter_map(entry).collect::<String>());
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("shaders.rs"), table)
}

fn list(path: &str, files: &mut Vec<String>) -> io::Result<()> {
    if !Path::new(path).is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    fs::read_dir(path)?
        .try_for_each(|entry| list(&format!("{path}/{}", entry?.file_name().display()), files))
}
