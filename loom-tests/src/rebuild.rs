//! Building the running test binary again, with loom switched on.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use serde_json::Value;

use crate::child::show;

/// Further arguments for the build, such as the features that a test needs.
const CARGO_ARGS: &str = "SLOTWHEEL_LOOM_CARGO_ARGS";
/// The flags of this build, from wherever cargo took them, and the switch for loom.
const FLAGS: &str = concat!(env!("BUILT_WITH_CARGO_ENCODED_RUSTFLAGS"), "\x1f--cfg=slotwheel_loom");

const PLATFORM: &str = env!("BUILT_WITH_TARGET");
const HOST: &str = env!("BUILT_WITH_HOST");

/// Checks stay on. Only loom is worth the time that a full optimisation takes, and the crates behind
/// its logging are worth none. Ours are quicker to build without incremental state.
const PROFILE: [&str; 13] = [
    "profile.test.opt-level=1",
    "profile.test.lto='off'",
    "profile.test.codegen-units=4",
    "profile.test.debug=false",
    "profile.test.debug-assertions=true",
    "profile.test.build-override.opt-level=0",
    "profile.test.package.loom.opt-level=3",
    "profile.test.package.loom.debug-assertions=false",
    "profile.test.package.slotwheel.incremental=false",
    "profile.test.package.slotwheel-loom.incremental=false",
    "profile.test.package.regex-automata.opt-level=0",
    "profile.test.package.regex-syntax.opt-level=0",
    "profile.test.package.tracing-subscriber.opt-level=0",
];

/// Builds the running binary's target with loom, and gives the new binary.
pub(crate) fn modelled_binary() -> Result<PathBuf, String> {
    let directory = env::var_os("CARGO_MANIFEST_DIR").ok_or("the test was not started by cargo")?;
    let manifest = PathBuf::from(directory).join("Cargo.toml");
    let cargo = |subcommand| {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.arg(subcommand).arg("--manifest-path").arg(&manifest);
        cargo
    };
    let metadata = messages(cargo("metadata").args(["--no-deps", "--format-version=1"]))?;
    let metadata = metadata.first().ok_or("`cargo metadata` printed nothing")?;
    let target = own_target(metadata, &manifest)?;
    let target_dir = PathBuf::from(text(&metadata["target_directory"])).join("slotwheel-loom");

    let further = env::var(CARGO_ARGS).unwrap_or_default();
    let further = Vec::from_iter(further.split_whitespace());
    let names_profile =
        |it: &&str| matches!(*it, "-r" | "--release") || it.starts_with("--profile");
    // The time goes into the libraries, so the test itself is not optimised unless the user asks.
    let (subcommand, last): (_, &[_]) = match further.iter().any(names_profile) {
        true => ("test", &["--no-run"]),
        false => ("rustc", &["--profile=test", "--", "-Copt-level=0"]),
    };
    let mut build = cargo(subcommand);
    build.arg("--message-format=json-render-diagnostics");
    build.arg(match text(&target["kind"][0]) {
        kind @ ("bin" | "test" | "example" | "bench") => {
            format!("--{kind}={}", text(&target["name"]))
        }
        _ => "--lib".into(),
    });
    if PLATFORM != HOST {
        build.args(["--target", PLATFORM]);
    }
    build.arg("--target-dir").arg(&target_dir);
    build.env("CARGO_ENCODED_RUSTFLAGS", FLAGS.trim_start_matches('\x1f'));
    build.args(PROFILE.map(|setting| format!("--config={setting}")));
    build.args(further).args(last);

    show("\nslotwheel-loom: building this test with loom, which takes minutes the first time");
    let artifacts = messages(&mut build)?;
    let is_ours = |artifact: &&Value| {
        artifact["profile"]["test"] == true && artifact["target"]["src_path"] == target["src_path"]
    };
    let binary = artifacts.iter().find(is_ours).and_then(|ours| ours["executable"].as_str());
    Ok(binary.ok_or("cargo built no test binary")?.into())
}

/// The target that the running binary was built from. The compiler lists its sources beside it, in
/// the form of a makefile, and the crate's root comes first.
fn own_target<'a>(metadata: &'a Value, manifest: &Path) -> Result<&'a Value, String> {
    let list = env::current_exe().map_err(|error| error.to_string())?.with_extension("d");
    let sources = fs::read_to_string(&list).map_err(|error| {
        format!("cannot read {} ({error}); a doc test cannot run a model", list.display())
    })?;
    let first = sources.split_once(": ").map_or("", |(_, sources)| sources).replace("\\ ", "\0");
    let first = first.split_whitespace().next().unwrap_or_default().replace('\0', " ");
    let root = Path::new(text(&metadata["workspace_root"])).join(first);

    let is_at = |path: &Value, wanted: &Path| Path::new(text(path)) == wanted;
    let packages = items(&metadata["packages"]).filter(|it| is_at(&it["manifest_path"], manifest));
    let mut targets = packages.flat_map(|package| items(&package["targets"]));
    let target = targets.find(|target| is_at(&target["src_path"], &root));
    target.ok_or_else(|| format!("{} has no target at {}", manifest.display(), root.display()))
}

/// Runs cargo, shows its progress, and gives the JSON lines that it prints.
fn messages(cargo: &mut Command) -> Result<Vec<Value>, String> {
    let failure = |error| format!("cargo did not run: {error}");
    cargo.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut cargo = cargo.spawn().map_err(failure)?;
    let progress = BufReader::new(cargo.stderr.take().expect("it is piped")).lines();
    let relay = thread::spawn(|| {
        Vec::from_iter(progress.map_while(Result::ok).inspect(|line| show(line))).join("\n")
    });
    let output = cargo.wait_with_output().map_err(failure)?;
    let progress = relay.join().unwrap_or_default();
    if !output.status.success() {
        return Err(progress);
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
