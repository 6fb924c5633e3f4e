//! Instruction counts, which unlike times are the same on every run. It reruns itself under
//! callgrind for each case.

mod callgrind;
mod cases;
mod growth;
mod job;
mod strategies;

use std::collections::BTreeMap;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// Does some operations inside [`callgrind::counted`], and says how many.
type Case = fn() -> Result<u64>;

const HELD_TO_BASELINE: [(&str, Case); 8] = [
    ("hot", cases::hot),
    ("churn", cases::churn),
    ("burst", cases::burst),
    ("wave", cases::wave),
    ("expire", cases::expire),
    ("idle-check", cases::idle_check),
    ("timers", cases::timers),
    ("job", job::job),
];
const BASELINE_TOLERANCE: f64 = 0.10;
const BASELINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/instructions/baseline.json");

const TRAIT_AND_INLINE: [[(&str, Case); 2]; 2] = [
    [
        ("placement-trait", strategies::placement_trait),
        ("placement-inline", strategies::placement_inline),
    ],
    [
        ("scheduler-trait", strategies::scheduler_trait),
        ("scheduler-inline", strategies::scheduler_inline),
    ],
];
const TRAIT_TOLERANCE: f64 = 0.02;

/// Instructions an operation, by architecture and case.
type Baseline = BTreeMap<String, BTreeMap<String, f64>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => check(),
        ["--update"] => update(),
        ["--growth", names @ ..] => {
            ensure!(growth::check(names)?, "a call grows with what it does not touch");
            Ok(())
        }
        ["--case", name] => {
            let mut cases = HELD_TO_BASELINE.iter().chain(TRAIT_AND_INLINE.as_flattened());
            let (_, case) = cases.find(|(known, _)| known == name).context("no such case")?;
            callgrind::end_count(case()?);
            Ok(())
        }
        ["--scene", mode, size, calls @ ..] => growth::perform(mode, size, calls),
        _ => bail!("usage: instructions [--update | --growth [NAME]...]"),
    }
}

fn read_baseline() -> Result<Baseline> {
    serde_json::from_str(&fs::read_to_string(BASELINE).context(BASELINE)?).context(BASELINE)
}

fn update() -> Result<()> {
    let mut baseline = read_baseline()?;
    let own = baseline.entry(env::consts::ARCH.into()).or_default();
    for (name, _) in HELD_TO_BASELINE {
        own.insert(name.into(), count(name)?.round());
    }
    Ok(fs::write(BASELINE, serde_json::to_string_pretty(&baseline)? + "\n")?)
}

fn check() -> Result<()> {
    let baseline = read_baseline()?;
    let mut all_hold = true;
    for (name, _) in HELD_TO_BASELINE {
        let expected = baseline.get(env::consts::ARCH).and_then(|own| own.get(name));
        let expected = expected.context("no baseline for this architecture; run with --update")?;
        all_hold &= compare(name, "baseline", *expected, BASELINE_TOLERANCE)?;
    }
    for [(name, _), (inline, _)] in TRAIT_AND_INLINE {
        all_hold &= compare(name, "inline", count(inline)?, TRAIT_TOLERANCE)?;
    }
    all_hold &= growth::check(&[])?;
    ensure!(all_hold, "too many instructions");
    Ok(())
}

fn compare(name: &str, against: &str, expected: f64, tolerance: f64) -> Result<bool> {
    let found = count(name)?;
    let change = found / expected - 1.0;
    let verdict = match change {
        _ if change > tolerance => "TOO MANY",
        _ if change < -BASELINE_TOLERANCE && against == "baseline" => "ok; keep it with --update",
        _ => "ok",
    };
    println!(
        "{name:<16} {found:>8.1}  {against:<8} {expected:>8.1}  {:>+6.1}%  {verdict}",
        100.0 * change
    );
    Ok(change <= tolerance)
}

/// The instructions of one operation of a case.
fn count(name: &str) -> Result<f64> {
    callgrind::run(&["--case", name])?.pop().context("the case counted nothing")
}
