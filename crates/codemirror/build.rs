//! Has npm install the packages that `package-lock.json` locks for production, and embeds their modules.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Relative to this crate, so that a build folder can be moved or shared.
const REPOSITORY: &str = "../..";

fn main() -> Result<()> {
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    install_into(&output)?;

    let locked = read_json(&output.join("package-lock.json"))?;
    let mut modules = Vec::new();
    for (path, entry) in locked["packages"].as_object().context("no packages")? {
        let is_for_production = entry["dev"] != true && entry["link"] != true;
        let Some(name) = path
            .strip_prefix("node_modules/")
            .filter(|_| is_for_production)
        else {
            continue;
        };
        // An import map has one address for each name.
        ensure!(!name.contains("node_modules"), "{path} is a second version");
        let text = module_with_licence(name, &output.join(path))
            .with_context(|| format!("could not read {name}"))?;
        let file_name = format!("{}.js", name.trim_start_matches('@').replace('/', "-"));
        modules.push(format!(
            "Module {{ package: {name:?}, file_name: {file_name:?}, text: {text:?} }}"
        ));
    }
    let list = format!("&[{}]", modules.join(",\n"));
    Ok(fs::write(output.join("modules.rs"), list)?)
}

/// npm checks each package against its locked hash, and follows the user's settings for mirrors and proxies.
fn install_into(folder: &Path) -> Result<()> {
    for name in ["package.json", "package-lock.json"] {
        println!("cargo::rerun-if-changed={REPOSITORY}/{name}");
        fs::copy(Path::new(REPOSITORY).join(name), folder.join(name))
            .with_context(|| format!("could not copy {name}"))?;
    }
    let status = Command::new("npm")
        .args(["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline"])
        .args(["--no-audit", "--no-fund", "--no-update-notifier"])
        .current_dir(folder)
        .status()
        .context("could not run npm, which gets the dashboard's editor; install it, such as with `apt install npm`")?;
    ensure!(
        status.success(),
        "npm could not install the dashboard's editor"
    );
    Ok(())
}

fn read_json(path: &Path) -> Result<Value> {
    let bytes = fs::read(path).with_context(|| format!("could not read {}", path.display()))?;
    Ok(serde_json::from_slice(&bytes)?)
}

fn module_with_licence(name: &str, folder: &Path) -> Result<String> {
    let manifest = read_json(&folder.join("package.json"))?;
    let version = manifest["version"].as_str().context("no version")?;
    let entry_point = manifest["exports"]["import"].as_str();
    let code = fs::read_to_string(folder.join(entry_point.context("no ES module")?))?;
    let licence = fs::read_to_string(folder.join("LICENSE"))?;
    Ok(format!("/*! {name} {version}\n\n{licence}*/\n{code}"))
}
