//! What all submissions have in common.

use hashbrown::HashMap;

use super::agenda::Agenda;
use super::tasks;
use crate::report::text;
use crate::simulate::input::workload::Millis;
use crate::simulate::record::{Kind, Record};
use crate::simulate::scenario::Scenario;

pub(super) struct World<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) now: Millis,
    /// The default slots of the workers that are there.
    pub(super) live_slots: u32,
    pub(super) agenda: Agenda,
    pub(super) record: Record,
    /// By worker, for those that are not at their usual speed.
    pub(super) slowdowns: HashMap<usize, f64>,
    /// When each was lost.
    pub(super) lost_workers: HashMap<usize, Millis>,
}

impl<'a> World<'a> {
    pub(super) fn new(scenario: &'a Scenario, keeps_trace: bool) -> Self {
        let (agenda, slowdowns, lost_workers) = Default::default();
        Self {
            scenario,
            now: 0,
            live_slots: 0,
            agenda,
            record: Record::new(scenario, keeps_trace),
            slowdowns,
            lost_workers,
        }
    }

    /// What `worker` takes now for work that usually takes `time`.
    pub(super) fn on_worker(&self, worker: u32, time: Millis) -> Millis {
        self.slowdowns.get(&(worker as usize)).map_or(time, |&factor| tasks::scaled(time, factor))
    }

    /// Records what a job does.
    pub(super) fn tell(&mut self, spec: usize, kind: Kind, does: impl FnOnce() -> String) {
        let name = &self.scenario.jobs[spec].name;
        self.record.tell(self.now, kind, || format!("{} {}", text::name(name), does()));
    }
}
