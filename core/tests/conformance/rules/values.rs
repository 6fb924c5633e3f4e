use serde::Deserialize;
use serde_json::{Value, json};
use slotwheel::flink::{parse_duration, parse_size};

use crate::vectors;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Duration,
    Memory,
}

#[derive(Deserialize)]
struct Case {
    kind: Kind,
    text: String,
    expect: Value,
}

#[test]
fn durations_and_sizes_read_as_in_flink() {
    for (line, Case { kind, text, expect }) in vectors::load("values.jsonl") {
        let read = match kind {
            Kind::Duration => parse_duration(&text)
                .map(|time| json!({ "secs": time.as_secs(), "nanos": time.subsec_nanos() })),
            Kind::Memory => parse_size(&text).map(|bytes| json!({ "bytes": bytes })),
        };
        assert_eq!(read.unwrap_or(json!({ "error": true })), expect, "line {line}: {text:?}");
    }
}
