//! The layouts and encodings in which one configuration may come.

use std::io;
use std::time::Duration;

use slotwheel::flink::Config;

const FLAT: &str = "\
# Not YAML: the options hold a colon and a space, and a quote is never closed.
env.java.opts: -Dgreeting=hello: world
metrics.scope.jm: 'open
slot.idle.timeout: 2 min# no space before the comment
 taskmanager.numberOfTaskSlots : \"4\"  
";

const NESTED: &str = "\
slot:
  idle:
    timeout: '2 min'  # µ
env.java.opts: [a, b]
taskmanager: {numberOfTaskSlots: 4}
";

const ALIASED: &str = "\
defaults: &defaults
  idle.timeout: 1 s
  request.timeout: 5 min
four: &four 4
slot:
  idle.timeout: 2 min
  <<: *defaults
taskmanager.numberOfTaskSlots: *four
";

const MERGED: &str = "\
first: &first {idle.timeout: 2 min}
second: &second {idle.timeout: 1 s, request.timeout: 5 min}
slots: &slots {taskmanager.numberOfTaskSlots: 4}
slot:
  <<: [*first, *second]
<<: [*slots]
";

const DEPLOYMENT: &str = "\
apiVersion: v1
kind: Service
slot.idle.timeout: 9 s
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
spec:
  flinkConfiguration:
    slot:
      idle.timeout: 2 min
    taskmanager.numberOfTaskSlots: \"4\"
  job:
    args:
    - --slot.idle.timeout: 1
";

const CONFIG_MAP: &str = "\
apiVersion: v1
kind: ConfigMap
data:
  flink-conf.yaml: |+
    slot.idle.timeout: 2 min
    taskmanager.numberOfTaskSlots: 4
  log4j.properties: |
    rootLogger.level = INFO
";

const JSON: &str = r#"{"slot.idle.timeout": "2 min", "taskmanager": {"numberOfTaskSlots": 4}}"#;

fn error(input: impl AsRef<[u8]>) -> String {
    Config::parse(input).unwrap_err().to_string()
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{text}");
    vec![
        text.into(),
        text.trim_end().into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace(": ", ":\u{a0}").into(),
        text.chars().map(|latin1| latin1 as u8).collect(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

#[test]
fn every_layout_in_every_encoding_gives_the_same_settings() {
    for layout in [FLAT, NESTED, ALIASED, MERGED, DEPLOYMENT, CONFIG_MAP, JSON] {
        for (index, bytes) in encodings(layout).iter().enumerate() {
            let config = Config::read(&bytes[..]).unwrap_or_else(|e| panic!("{e}\n{layout}"));
            let read = (config.idle_timeout(), config.slots_per_worker(), config.warnings());
            assert_eq!(read, (Duration::from_mins(2), Some(4), vec![]), "{index} of\n{layout}");
        }
    }
}

#[test]
fn a_file_without_keys_gives_the_defaults() {
    let bare = "apiVersion: flink.apache.org/v1beta1\nkind: FlinkDeployment\nspec: {image: x}";
    for text in ["", "\n\n", "# nothing\n", "---\n", "{}", bare] {
        assert_eq!(Config::parse(text).unwrap().idle_timeout(), Duration::from_secs(50));
    }
}

#[test]
fn errors_give_the_line_in_the_outer_file() {
    for (layout, line) in [(FLAT, 4), (NESTED, 3), (DEPLOYMENT, 10), (CONFIG_MAP, 5)] {
        let message = error(layout.replace("2 min", "2 mins"));
        let start = format!("line {line}: slot.idle.timeout cannot be \"2 mins\"");
        assert!(message.starts_with(&start), "{message}");
    }
}

#[test]
fn a_broken_nested_file_is_not_read_as_a_flat_one() {
    for text in ["slot:\n  idle.timeout: 1 s\n other: a: b\n", &JSON[..40]] {
        assert!(error(text).contains("invalid YAML"), "{text}");
    }
}

#[test]
fn other_kinds_of_file_are_refused() {
    assert!(error("slot.idle.timeout=1s\nrest.port=80").contains("no line has the form"));
    assert!(error("Dear reader,\nthis is prose.").contains("no line has the form"));
    assert!(error("- slot.idle.timeout: 1 s\n").contains("a list"));
    assert!(error(r#"[{"key": "slot.idle.timeout", "value": "1 s"}]"#).contains("a list"));
    assert!(error(b"PK\x03\x04\0\0").contains("binary"));
    assert!(error("apiVersion: v1\nkind: Pod\n").contains("spec.flinkConfiguration"));
    assert!(error(format!("{DEPLOYMENT}---\n{CONFIG_MAP}")).contains("several manifests"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let endless = Config::read(io::repeat(b'#')).unwrap_err();
    assert!(endless.to_string().contains("at most 1 MiB"), "{endless}");

    let deep: String = (0..100).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    assert!(error(deep).contains("more than 64 deep"));

    let doubling = |n: u32| format!("a{n}: &a{n}\n  x: *a{0}\n  y: *a{0}\n", n - 1);
    let bomb = "a0: &a0 1\n".to_owned() + &(1..50).map(doubling).collect::<String>();
    assert!(error(bomb).contains("more than 8 MiB"));
    assert!(error("a: &a\n  b: *a\n").contains("contains itself"));
}

#[test]
fn damaged_files_give_settings_or_a_one_line_error() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut refused = 0;
    for layout in [FLAT, NESTED, ALIASED, MERGED, DEPLOYMENT, CONFIG_MAP, JSON].repeat(150) {
        let mut bytes = layout.as_bytes()[..random.usize(20..=layout.len())].to_vec();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = *random.choice(b":#-&*!|>{}[]\"'\n\t \xc3\x1b").unwrap();
        }
        if let Err(error) = Config::parse(&bytes) {
            assert!(!error.to_string().contains(char::is_control), "{error:?}");
            refused += 1;
        }
    }
    assert!((100..800).contains(&refused), "{refused}");
}
