//! From the bytes of a configuration file to its keys and values, whatever its layout.

mod entry;
mod flat;
mod manifest;
mod tree;

use std::borrow::Cow;

pub(super) use self::entry::{Content, Entry};
use self::manifest::Holding;
use self::tree::Tree;
use super::diagnostic::ConfigError;

/// The largest file that is read. Kubernetes puts the same limit on a ConfigMap.
pub(super) const MAX_BYTES: usize = 1 << 20;

pub(super) fn entries(bytes: &[u8]) -> Result<Vec<Entry>, ConfigError> {
    if bytes.len() > MAX_BYTES {
        return Err(ConfigError::unreadable(None, "a configuration may have at most 1 MiB"));
    }
    let text = decode(bytes);
    if text.contains('\0') {
        return Err(ConfigError::unreadable(None, "the input is binary, not a configuration"));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Pasting from a web page turns spaces into no-break spaces.
    let text = text.replace('\u{a0}', " ");
    match manifest::unwrap(documents(&text)?)? {
        Holding::Entries(entries) => Ok(entries),
        Holding::File { text, first_line } => {
            // Blank lines in front make every line number that of the outer file.
            let padded = "\n".repeat(first_line.saturating_sub(1)) + &text;
            Ok(documents(&padded)?.into_iter().flatten().collect())
        }
    }
}

/// Reads YAML where the text is YAML, and otherwise line by line. A broken nested file is an
/// error, because its lines would lose their parents' keys and be ignored without a word.
fn documents(text: &str) -> Result<Vec<Vec<Entry>>, ConfigError> {
    match Tree::parse(text) {
        Ok(tree) if tree.holds_only_mappings() => tree.flatten(),
        Ok(tree) if tree.holds_a_list() => {
            Err(ConfigError::unreadable(None, "the input is a list, not keys with values"))
        }
        Err(error) if flat::looks_nested(text) => Err(error),
        _ => Ok(vec![flat::entries(text)?]),
    }
}

/// UTF-8, or UTF-16 behind its byte order mark. Any other encoding is read as Latin-1, which
/// agrees with all the usual ones on the characters of keys and values.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes[2..].as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units).into()
    };
    match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => {
            let mut bytes = bytes;
            while let Some(rest) = bytes.strip_prefix("\u{feff}".as_bytes()) {
                bytes = rest;
            }
            let latin1 = |_| bytes.iter().copied().map(char::from).collect();
            str::from_utf8(bytes).map_or_else(latin1, Cow::from)
        }
    }
}
