//! Comparing a replay with the time that its files record.

use anyhow::Result;
use hashbrown::HashMap;
use slotwheel::flink::Config;

use super::host;
use super::input::workload::Millis;
use super::options::Like;
use super::record::Record;
use super::scenario::{File, Scenario};
use super::source::Source;
use super::sweep::Settings;
use crate::report::text;

/// The fraction of the recorded time by which a replay may be off without a warning.
const TOLERANCE: f64 = 0.1;

/// Keeps the warnings of the unchanged replay, which the runs of a sweep share.
#[derive(Default)]
pub(super) struct Check(HashMap<Like, Vec<String>>);

impl Check {
    pub(super) fn warnings(
        &mut self,
        sources: &[Source],
        scenario: &Scenario,
        record: &Record,
    ) -> Vec<String> {
        // Without its slots there is no unchanged replay of a file, and any difference may be an error.
        let vague = differences(scenario, record).filter(|(file, ..)| file.lacks_slots);
        let mut warnings = Vec::from_iter(vague.map(|(File { path, .. }, recorded, here)| {
            let [recorded, here] = [recorded, here].map(text::time);
            format!(
                "{path}: the job took {recorded} as recorded and takes {here} here, but the file does \
                 not say in how many waves its tasks ran: give --recorded-slots, or the job's archive"
            )
        }));
        let is_comparable = |file: &File| file.recorded_time.is_some() && !file.lacks_slots;
        let options = &scenario.options;
        let is_shown_right = !options.changes_the_cluster()
            && differences(scenario, record).all(|it| it.0.lacks_slots);
        if is_shown_right || !scenario.files.iter().any(is_comparable) {
            return warnings;
        }
        warnings.extend_from_slice(self.0.entry(options.like).or_insert_with(|| {
            let recorded = sources.iter().zip(&scenario.files).filter(|it| is_comparable(it.1));
            let settings = Settings::new(options.unchanged(), Config::new(), Vec::new());
            let replay = Scenario::new(recorded.map(|(source, _)| source), &settings);
            // The user's flags may be just what makes the files run.
            replay.and_then(|replay| replay_warnings(&replay)).unwrap_or_else(|error| {
                vec![format!("there is no unchanged replay to check against: {error:#}")]
            })
        }));
        warnings
    }
}

fn replay_warnings(replay: &Scenario) -> Result<Vec<String>> {
    let record = host::run(replay, false)?;
    let warnings = differences(replay, &record).map(|(File { path, .. }, recorded, here)| {
        let [recorded, here] = [recorded, here].map(text::time);
        format!(
            "{path}: the unchanged replay takes {here}, over 10% off the recorded {recorded}, so \
             predictions may be off too"
        )
    });
    Ok(warnings.collect())
}

/// The files whose time in `record` is not the recorded one, each with that and its time here.
fn differences<'a>(
    scenario: &'a Scenario,
    record: &Record,
) -> impl Iterator<Item = (&'a File, Millis, Millis)> {
    scenario.files.iter().filter_map(|file| {
        let end = record.jobs[file.submissions.clone()].iter().map(|job| job.end_ms).max()?;
        let (recorded, here) = (file.recorded_time?, end.saturating_sub(file.start));
        (recorded.abs_diff(here) as f64 > recorded as f64 * TOLERANCE)
            .then_some((file, recorded, here))
    })
}
