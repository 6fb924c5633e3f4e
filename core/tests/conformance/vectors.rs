//! Loading a file of vectors.

use std::path::PathBuf;
use std::{env, fs};

use serde::de::DeserializeOwned;

/// Every case of `file`, with its line number. A missing or empty file fails the test.
pub(crate) fn load<T: DeserializeOwned>(file: &str) -> Vec<(usize, T)> {
    let bundled = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/vectors");
    let path = env::var_os("SLOTWHEEL_VECTORS").map_or_else(bundled, PathBuf::from).join(file);
    let name = path.display();
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{name}: {error}"));
    let cases: Vec<_> = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .filter(|(_, line)| !line.trim().is_empty())
        .map(|(number, line)| match serde_json::from_str(line) {
            Ok(case) => (number, case),
            Err(error) => panic!("{name}:{number}: {error}"),
        })
        .collect();
    assert!(!cases.is_empty(), "{name} holds no vectors");
    cases
}
