//! Lists the manual's Markdown files, so that a new page in `docs/` is served with no change here.

use std::{env, fs, io, path::Path};

const ROOT_PAGES: [&str; 5] = [
    "README.md",
    "ARCHITECTURE.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "SECURITY.md",
];

fn main() -> io::Result<()> {
    // Paths are relative to this crate, so that a build folder can be moved or shared.
    let mut paths = Vec::new();
    for entry in fs::read_dir("../../docs")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".md") || name.ends_with(".png") {
            paths.push(format!("docs/{name}"));
        }
    }
    paths.sort();
    paths.splice(0..0, ROOT_PAGES.map(String::from));
    let entries = paths.iter().map(|path| {
        let name = path.trim_start_matches("docs/").to_lowercase();
        format!(
            "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../{path}\")))"
        )
    });
    println!("cargo::rerun-if-changed=../../docs");
    let folder = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(
        Path::new(&folder).join("manual.rs"),
        format!("&[{}]", entries.collect::<Vec<_>>().join(",")),
    )
}
