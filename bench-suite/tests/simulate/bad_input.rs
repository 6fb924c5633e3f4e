//! What is refused, and how.

use crate::command::{Folder, job};

const PLAN: &str = include_str!("files/plan.json");
const NIGHTLY: &str = include_str!("../../examples/nightly-report.toml");

#[test]
fn a_bad_file_gets_its_name_and_the_cause() {
    let batch = |vertices| job("batch", vertices).into_bytes();
    let cases = [
        (b"".to_vec(), "empty"),
        (b"name,tasks\na,4\n".to_vec(), "unknown format"),
        (vec![0, 159, 146, 150, 0], "unknown format"),
        (br#"{"jobs": []}"#.to_vec(), "unknown format"),
        (vec![0x1f, 0x8b, 8, 0], "unpack it first"),
        (PLAN[..200].into(), "cut off at line"),
        (PLAN.repeat(2).into(), "more text follows"),
        (r#"{"a":"#.repeat(5000).into(), "nest 1000 deep"),
        (br#"{"Event": "SparkListenerLogStart"}"#.to_vec(), "no finished task"),
        (format!("slotwheel-job = 1\na = {}", "[".repeat(5000)).into(), "line 2: "),
        (b"slotwheel-job = 2\nsteps = []".to_vec(), "reads format 1"),
        (NIGHTLY.replace("spread", "sprad").into(), "line 18: unknown field `sprad`"),
        (NIGHTLY.replace("25 s", "25 parsecs").into(), "line 17: "),
        (batch(&["name = 'a', inputs = [{ from = 'a' }]"]), "on a cycle"),
        (batch(&["name = 'a', inputs = [{ from = 'b' }]"]), "\"b\", which is not a vertex"),
        (batch(&["name = 'a'", "name = 'a'"]), "two vertices are named"),
        (batch(&["name = 'a', parallelism = 2000000000"]), "past the limit"),
        (batch(&["name = 'a', task-time = '9999 d'"]), "at most 365 days"),
        (batch(&["name = 'a', task-time = '1s', spread = nan"]), "from 0 to 1"),
    ];
    for (content, cause) in cases {
        let message = Folder::with(content).refusal("");
        assert!(
            message.starts_with("error: job: ") && message.contains(cause),
            "{cause}: {message}"
        );
    }
}

#[test]
fn a_bad_flag_gets_the_cause() {
    let folder = Folder::with(NIGHTLY);
    let cases = [
        ("missing", "error: missing: "),
        ("--config missing", "error: missing: "),
        ("--workers -1", "from 0 to 1000000"),
        ("--workers 1000000 --slots-per-worker 1000", "at most 16777216 slots"),
        ("--fail 5@1s", "there is no worker 5"),
        ("--fail 2", "WORKERS@TIME"),
        ("--slow 2@1s:0", "from 0.001 to 1000"),
        ("-D slot.idle.timeout=soon", "slot.idle.timeout cannot be \"soon\""),
        ("--sweep slot.idle.timout=1s,2s", "did you mean slot.idle.timeout"),
        ("--sweep colour=red", "not a scheduling key"),
        ("--sweep workers=1,many", "--sweep workers=many"),
        ("--report no/such/folder.html", "--report no/such"),
        ("--report job", "would replace an input"),
    ];
    for (flags, cause) in cases {
        let message = folder.refusal(flags);
        assert!(message.contains(cause), "{flags}: {message}");
    }
    assert_eq!(folder.read("job"), NIGHTLY);
}

#[test]
fn what_has_no_effect_gets_a_warning() {
    let run = Folder::with(NIGHTLY.replace("parallelism.default", "colour")).run("--fail 1@1d");
    let warnings = run["warnings"].to_string();
    assert!(
        warnings.contains("colour") && warnings.contains("nothing happens at 1 d"),
        "{warnings}"
    );
}

#[test]
fn files_from_windows_read_like_clean_ones() {
    for clean in [PLAN, NIGHTLY] {
        let saved =
            format!("\u{feff}\n  {}", clean.replace("batch\"", "Batch\"")).replace('\n', "\r\n");
        assert_eq!(Folder::with(saved).run(""), Folder::with(clean).run(""));
    }
}
