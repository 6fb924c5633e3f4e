//! Jobs that are submitted when others have ended.

use std::collections::BTreeMap;

use crate::simulate::input::workload::Millis;
use crate::simulate::scenario::Scenario;

/// Jobs are known by their positions in the scenario.
pub(super) struct Succession<'a> {
    scenario: &'a Scenario,
    has_ended: Vec<bool>,
    /// By file, how many of its endings have come, with none left out.
    reached: Vec<usize>,
    /// By file and by the number of endings that they wait for.
    followers: BTreeMap<(usize, usize), Vec<(usize, Millis)>>,
}

impl<'a> Succession<'a> {
    pub(super) fn new(scenario: &'a Scenario) -> Self {
        let mut followers = BTreeMap::<_, Vec<_>>::new();
        for (position, job) in scenario.jobs.iter().enumerate() {
            if let Some((count, gap)) = job.spec.follows {
                followers.entry((job.file, count)).or_default().push((position, gap));
            }
        }
        let (has_ended, reached) =
            (vec![false; scenario.jobs.len()], vec![0; scenario.files.len()]);
        Self { scenario, has_ended, reached, followers }
    }

    /// Gives the jobs that waited for this end, each with the time after which it comes.
    pub(super) fn end(&mut self, job: usize) -> Vec<(usize, Millis)> {
        self.has_ended[job] = true;
        let file = self.scenario.jobs[job].file;
        let (reached, mut due) = (&mut self.reached[file], Vec::new());
        while self.scenario.files[file].endings.get(*reached).is_some_and(|&it| self.has_ended[it])
        {
            *reached += 1;
            due.extend(self.followers.remove(&(file, *reached)).unwrap_or_default());
        }
        due
    }

    pub(super) fn waiting(&self) -> impl Iterator<Item = usize> {
        self.followers.values().flatten().map(|&(job, _)| job)
    }
}
