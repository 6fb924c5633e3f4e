//! The examples do what they say.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use slotwheel::job::Outcome;

use crate::cluster::{Cluster, finish};
use crate::support::{fail, restarting, shuffled};

#[allow(dead_code, unreachable_pub)]
#[path = "../../examples/custom_scheduler.rs"]
mod custom_scheduler;
#[allow(unreachable_pub)]
#[path = "../../examples/tokio_jobs.rs"]
mod tokio_jobs;
#[allow(dead_code, unreachable_pub)]
#[path = "../../examples/word_count.rs"]
mod word_count;

#[test]
fn the_word_count_is_right_although_a_worker_crashes() {
    let (mut text, mut expected) = (String::from("\u{feff}Nai\u{308}ve "), BTreeMap::new());
    expected.insert("nai\u{308}ve".to_owned(), 1);
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..5_000 {
        let number = random.u32(..300);
        text += &format!("{}{number}", ["größe", "Größe"][random.usize(..2)]);
        text += [" ", ", ", "\n", ".\r\n"][random.usize(..4)];
        *expected.entry(format!("größe{number}")).or_default() += 1;
    }
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("words.txt");
    fs::write(&path, text).unwrap();
    for _ in 0..5 {
        let summary = word_count::count_words(&path).unwrap();
        assert_eq!(summary.counts, expected);
        assert!(!summary.failures.is_empty());
    }
    let error = word_count::count_words(Path::new("no such file")).unwrap_err();
    assert!(error.to_string().starts_with("no such file: "), "{error}");
}

#[test]
fn the_custom_scheduler_throttles_and_recovers() {
    let mut cluster = Cluster::new(1, 8);
    let scheduler = custom_scheduler::Throttled::new(2);
    let mut job = cluster.submit_with(shuffled(&[3, 3]), scheduler, restarting(1));
    let first = cluster.step(&mut job);
    fail(&mut job, first.of(0, 0));
    finish(&mut job, &[first.of(0, 1)]);
    assert_eq!(cluster.run_to_end(&mut job), [1, 1, 2, 1]);
    assert_eq!(job.outcome(), Some(&Outcome::Finished));
}

/// The worker that dies has tasks of the batch job, which cannot finish unless the loss is handled.
#[test]
fn the_engine_on_tokio_gets_over_the_death_of_a_worker() {
    tokio_jobs::main().unwrap();
}
