//! The header and the Fortran module say what the library does.

use std::fs;
use std::path::Path;

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn the_header_is_what_cbindgen_writes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    if std::env::var_os("HALOCLINE_WRITE_HEADER").is_some() {
        fs::write(folder.join("include/halocline.h"), &header).unwrap();
    }
    assert!(read("include/halocline.h").as_bytes() == header, "set HALOCLINE_WRITE_HEADER=1");
}

#[test]
fn fortran_has_the_same_constants() {
    let (header, module) = (read("include/halocline.h"), read("../fortran/types.inc"));
    let in_c = header.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let in_fortran =
        module.lines().filter_map(|line| line.split_once("parameter :: ")?.1.split_once(" = "));
    let [mut in_c, mut in_fortran] = [Vec::from_iter(in_c), Vec::from_iter(in_fortran)];
    in_c.sort();
    in_fortran.sort();
    assert!(in_c.len() > 40);
    assert_eq!(in_c, in_fortran);
}
