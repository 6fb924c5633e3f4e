//! Keeps what cargo tells only a build script, so that the build with loom can be like this one.

use std::env;

fn main() -> Result<(), env::VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    for name in ["CARGO_ENCODED_RUSTFLAGS", "HOST", "TARGET"] {
        println!("cargo::rustc-env=BUILT_WITH_{name}={}", env::var(name)?);
    }
    Ok(())
}
