//! A record as it is stored.

use slotwheel::Mode;
use slotwheel::graph::Partitioning::{Forward, Hash};
use slotwheel::graph::{EdgeId, JobGraph};
use slotwheel::job::{Job, Produced, Record, RecordError, Report};
use slotwheel::scheduler::{
    Adaptive, AdaptiveBatch, AnyScheduler, AutoParallelism, DefaultScheduler,
};

use crate::graphs::{batch, pipeline, retries, stages, task};
use crate::site::{AnyJob, JobRef, Site};
use crate::size::quick_or_thorough;

/// What [`write`] gave when format 1 was new. It must stay readable.
const FORMAT_1: &str = include_str!("format-1.jsonl");

fn graph() -> JobGraph {
    stages(&[2, 0], Hash)
}

fn scheduler() -> AdaptiveBatch {
    AdaptiveBatch::new()
        .auto_parallelism(AutoParallelism::new().max_parallelism(4).bytes_per_task(100))
}

fn take(site: &mut Site, job: JobRef) -> String {
    site[job]
        .job
        .take_record()
        .iter()
        .map(|entry| serde_json::to_string(entry).unwrap() + "\n")
        .collect()
}

/// A record with an entry of nearly every kind, in which one of two consumers has finished.
fn write() -> String {
    let (mut site, edge) = (Site::new(Mode::OnRequest), EdgeId::from_index(0));
    site.worker(2);
    let job = site.submit(graph(), scheduler(), retries(1).record(true));
    site.finish(job, |live| live.task() == task(0, 0));
    site.report(job, Report::GlobalFailure { number: 3, cause: "once".into() });
    site.wait(1);
    let bytes = [
        Produced::new().with_bytes(edge, 80),
        Produced::new().with_subpartition_bytes(edge, vec![30; 4]),
    ];
    for (producer, produced) in site[job].live().into_iter().zip(bytes) {
        site.report(job, Report::Finished(producer.attempt(), produced));
    }
    site.finish(job, |live| live.task() == task(1, 1));
    take(&mut site, job)
}

fn resume(
    text: &str,
    graph: JobGraph,
    scheduler: impl Into<AnyScheduler>,
) -> Result<AnyJob, RecordError> {
    let mut site = Site::new(Mode::OnRequest);
    let record = Record::read(serde_json::Deserializer::from_str(text).into_iter())?;
    let worker = site.worker(1);
    Job::resume(graph, scheduler.into(), site.pool.client(1), retries(0), (), &record, |_| {
        Some(worker)
    })
}

fn refusal(text: &str) -> String {
    resume(text, graph(), scheduler()).unwrap_err().to_string()
}

#[test]
fn format_1_is_written_and_read_as_it_was_released() {
    assert_eq!(write(), FORMAT_1);
    let job = resume(FORMAT_1, graph(), scheduler()).unwrap();
    let results =
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(v, i)| job.result(task(v, i)).map(|r| r.0.number()));
    assert_eq!(results, [Some(1), Some(1), None, Some(0)]);
}

#[test]
fn a_record_that_is_cut_anywhere_is_an_earlier_one_or_an_error() {
    for end in 1..FORMAT_1.len() {
        let text = &FORMAT_1[..end];
        let is_whole = text.ends_with('\n') || FORMAT_1[end..].starts_with('\n');
        match resume(text, graph(), scheduler()) {
            Ok(_) => assert!(is_whole, "{text}"),
            Err(RecordError::Unreadable { intact, .. }) if !is_whole => {
                assert_eq!(intact, text.matches('\n').count())
            }
            Err(error) => panic!("{error}: {text}"),
        }
    }
}

#[test]
fn entries_that_are_missing_repeated_or_changed_are_an_error() {
    let lines = Vec::from_iter(FORMAT_1.split_inclusive('\n'));
    for at in 1..lines.len() - 1 {
        let without = [&lines[..at], &lines[at + 1..]].concat().concat();
        let twice = [&lines[..at], &lines[at - 1..]].concat().concat();
        for text in [without, twice] {
            assert!(
                refusal(&text)
                    .starts_with(&format!("entry {} of the record does not follow", at + 1))
            );
        }
    }
    for (at, _) in FORMAT_1.match_indices(|digit: char| digit.is_ascii_digit()) {
        let other = if FORMAT_1[at..].starts_with('1') { "2" } else { "1" };
        let changed = [&FORMAT_1[..at], other, &FORMAT_1[at + 1..]].concat();
        assert!(resume(&changed, graph(), scheduler()).is_err(), "{changed}");
    }
}

#[test]
fn a_foreign_record_is_refused_with_the_reason() {
    let headless = FORMAT_1.split_once('\n').unwrap().1;
    for (text, reason) in [
        ("", "has no header"),
        (headless, "has no header"),
        (&FORMAT_1.replace(r#""format":1"#, r#""format":2"#), "has format 2"),
        (r#"{"name": "another file"}"#, "entry 1 of the record is cut off or is no entry"),
    ] {
        assert!(refusal(text).contains(reason), "{}", refusal(text));
    }
    for other in [stages(&[3, 0], Hash), stages(&[2, 0], Forward), batch(2)] {
        let error = resume(FORMAT_1, other, scheduler()).unwrap_err();
        assert_eq!(error.to_string(), r#"the record is of another graph, that of the job "chain""#);
    }
}

#[test]
fn a_record_of_another_scheduler_is_refused() {
    let mut site = Site::new(Mode::OnRequest);
    let job = site.submit(batch(2), DefaultScheduler::new(), retries(0).record(true));
    let error = resume(&take(&mut site, job), batch(2), AdaptiveBatch::new()).unwrap_err();
    assert!(error.to_string().contains("another scheduler"), "{error}");
}

#[test]
fn time_and_restarts_add_nothing_to_a_record() {
    let jobs: [(_, AnyScheduler); 2] =
        [(batch(2), AdaptiveBatch::new().into()), (pipeline(2, Hash), Adaptive::new().into())];
    for (graph, scheduler) in jobs {
        let mut site = Site::new(Mode::Declared);
        site.worker(2);
        let job = site.submit(graph, scheduler, retries(u32::MAX).record(true));
        assert_ne!(take(&mut site, job), "");
        for checkpoint in 0..quick_or_thorough(20, 200) {
            site.fail(job, site[job].live()[0]);
            site.report(job, Report::CheckpointCompleted(checkpoint));
            site.wait(3600);
        }
        assert_eq!(take(&mut site, job), "");
    }
}
