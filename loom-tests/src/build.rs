//! Building the running test binary again, with loom switched on.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Further arguments for the build, such as the features that a test needs.
const CARGO_ARGS: &str = "SLOTWHEEL_LOOM_CARGO_ARGS";
const FLAGS: &str = r#"["--cfg", "slotwheel_loom"]"#;

/// Checks stay on. Only loom is worth the time that a full optimisation takes.
const PROFILE: [&str; 6] = [
    "profile.test.opt-level=1",
    "profile.test.debug=false",
    "profile.test.debug-assertions=true",
    "profile.test.build-override.opt-level=0",
    "profile.test.package.loom.opt-level=3",
    "profile.test.package.loom.debug-assertions=false",
];

/// The binaries that may hold the running test. A library and a program can share a name.
pub(crate) fn modelled_binaries() -> Result<Vec<PathBuf>, String> {
    let directory = env::var_os("CARGO_MANIFEST_DIR").ok_or("the test was not started by cargo")?;
    let manifest = PathBuf::from(directory).join("Cargo.toml");
    let cargo = |subcommand| {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.arg(subcommand).arg("--manifest-path").arg(&manifest).stdin(Stdio::null());
        cargo
    };
    let metadata = messages(cargo("metadata").args(["--no-deps", "--format-version=1"]))?;
    let metadata = metadata.first().ok_or("`cargo metadata` printed nothing")?;
    let selection = own_targets(metadata)?;
    let target_dir = PathBuf::from(text(&metadata["target_directory"])).join("slotwheel-loom");

    // Cargo takes its flags from one place only, so ours must join the user's where they are.
    for key in ["build.rustflags", "target.'cfg(all())'.rustflags"] {
        let mut build = cargo("test");
        build.args(["--no-run", "--message-format=json-render-diagnostics"]).args(&selection);
        build.arg("--target-dir").arg(&target_dir).arg(format!("--config={key}={FLAGS}"));
        build.args(PROFILE.map(|setting| format!("--config={setting}")));
        build.args(env::var(CARGO_ARGS).unwrap_or_default().split_whitespace());
        for (variable, separator) in [("CARGO_ENCODED_RUSTFLAGS", "\x1f"), ("RUSTFLAGS", " ")] {
            if let Ok(flags) = env::var(variable) {
                let flags = format!("{flags}{separator}--cfg=slotwheel_loom");
                build.env(variable, flags.trim_start_matches(separator));
            }
        }
        let artifacts = messages(&mut build)?;
        if artifacts.iter().any(|artifact| artifact["target"]["name"] == "loom") {
            let tests = artifacts.iter().filter(|artifact| artifact["profile"]["test"] == true);
            return Ok(tests
                .filter_map(|test| Some(test["executable"].as_str()?.into()))
                .collect());
        }
    }
    Err("cargo did not take `--cfg slotwheel_loom`".into())
}

/// Cargo's arguments for the targets that have the name of the running binary.
fn own_targets(metadata: &Value) -> Result<Vec<String>, String> {
    let binary = env::current_exe().map_err(|error| error.to_string())?;
    let stem = binary.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.rsplit_once('-').map_or(&*stem, |(name, _hash)| name);
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();

    let packages = items(&metadata["packages"]).filter(|known| known["name"] == *package);
    let targets = packages.flat_map(|package| items(&package["targets"]));
    let selection: Vec<_> = targets
        .filter(|target| text(&target["name"]).replace('-', "_") == name)
        .map(|target| match text(&target["kind"][0]) {
            kind @ ("bin" | "test" | "example" | "bench") => {
                format!("--{kind}={}", text(&target["name"]))
            }
            _ => "--lib".into(),
        })
        .collect();
    if selection.is_empty() {
        return Err(format!("{package} has no target `{name}`; a doc test cannot run a model"));
    }
    Ok(selection)
}

/// Runs cargo, and gives the JSON lines that it prints.
fn messages(cargo: &mut Command) -> Result<Vec<Value>, String> {
    let output = cargo.output().map_err(|error| format!("cargo did not start: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let lines = output.stdout.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
