//! The queues of a run that has any, and the checks on their limits and guarantees.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use slotwheel::job::AttemptId;
use slotwheel::time::Timestamp;
use slotwheel::{ClientOptions, QueueOptions};

use crate::books::Stay;
use crate::manager::Manager;
use crate::plans::{Plan, kind_of};
use crate::run::Run;
use crate::site::Site;

/// Each after the queue that it is in.
const NAMES: [&str; 4] = ["a", "b", "a.x", "a.y"];
/// A tenant gives up a recalled slot at the next tick.
const LATENESS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
struct Team {
    weight: u32,
    priority: i32,
    min: usize,
    /// It only ever rises, so that it holds at every moment.
    max: usize,
    lends: bool,
}

pub(crate) struct Teams {
    teams: [Team; NAMES.len()],
    /// The attempts that wait below their queue's guarantee for slots that could be recalled, and
    /// since when.
    wronged: BTreeMap<(usize, AttemptId), Timestamp>,
}

fn some_max(rng: &mut Rng) -> usize {
    if rng.u8(..3) == 0 { rng.usize(1..8) } else { usize::MAX }
}

fn some_priority(rng: &mut Rng) -> i32 {
    rng.choice([-1, 0, 0, 1]).unwrap()
}

fn wants_single_slots(plan: &Plan) -> bool {
    ["AdaptiveBatch", "Speculative"].contains(&plan.scheduler.name())
}

fn is_in(plan: &Plan, queue: &str) -> bool {
    plan.queue.starts_with(queue)
}

impl Teams {
    pub(crate) fn new(site: &mut Site<'_, impl Manager>) -> Self {
        let team =
            |_| Team { weight: 1, priority: 0, min: 0, max: some_max(&mut site.rng), lends: true };
        let mut teams = Self { teams: NAMES.map(team), wronged: BTreeMap::new() };
        teams.change(site);
        teams
    }

    /// Gives the queues new weights, priorities and guarantees.
    pub(crate) fn change<M: Manager>(&mut self, site: &mut Site<'_, M>) {
        let mut left = [usize::MAX; 2];
        for (team, name) in self.teams.iter_mut().zip(NAMES) {
            let (rng, depth) = (&mut site.rng, name.matches('.').count());
            let min = rng.usize(..5).min(team.max).min(left[depth]);
            left[1] = if name == "a" { min } else { left[1] - min * depth };
            let (weight, priority, lends) =
                (rng.u32(1..4), some_priority(rng), rng.u8(..6) > 0 || M::CUTS);
            *team = Team { weight, priority, min, lends, ..*team };
        }
        self.install(site);
    }

    pub(crate) fn install(&self, site: &mut Site<'_, impl Manager>) {
        site.note(format_args!("queues {:?}", self.teams));
        let options = self.teams.map(|Team { weight, priority, min, max, lends }| {
            QueueOptions::new()
                .weight(weight)
                .priority(priority)
                .min_slots(min)
                .max_slots(max)
                .lends(lends)
        });
        site.driver.set_queues(NAMES.into_iter().zip(options)).unwrap();
        site.has_reserves = self.teams.iter().any(|team| !team.lends && team.min > 0);
    }

    pub(crate) fn assign(plan: &mut Plan, rng: &mut Rng) {
        plan.queue = NAMES.get(rng.usize(..=NAMES.len())).unwrap_or(&"");
        plan.max_slots = some_max(rng);
        Self::reprioritise(plan, rng);
    }

    pub(crate) fn reprioritise(plan: &mut Plan, rng: &mut Rng) {
        plan.client = ClientOptions::new().weight(rng.u32(1..4)).priority(some_priority(rng));
    }

    /// Ends the reserves, and raises each maximum just enough for every job to run by itself.
    pub(crate) fn calm_down<M: Manager>(&mut self, site: &mut Site<'_, M>, runs: &mut [Run<M>]) {
        for run in runs.iter_mut() {
            run.plan.max_slots = run.plan.max_slots.max(run.least_slots());
            run.job.set_client_options(run.plan.client_options());
        }
        for (team, name) in self.teams.iter_mut().zip(NAMES) {
            let needs = runs.iter().filter(|run| is_in(&run.plan, name)).map(Run::least_slots);
            (team.max, team.lends) = (needs.fold(team.max, usize::max), true);
        }
        self.install(site);
        self.note_fault();
    }

    /// A fault may undo a recall, whose successor then has a grace period of its own.
    pub(crate) fn note_fault(&mut self) {
        self.wronged.clear();
    }

    pub(crate) fn check_maxima<M: Manager>(&self, site: &Site<'_, M>, runs: &[Run<M>]) {
        let in_use = |run: &Run<M>| {
            let slots = run.slots().filter(|slot| !site.books.lost.contains(slot));
            BTreeSet::from_iter(slots).len()
        };
        for run in runs {
            assert!(in_use(run) <= run.plan.max_slots, "a job is beyond its maximum");
        }
        for (team, name) in self.teams.iter().zip(NAMES) {
            let slots: usize = runs.iter().filter(|run| is_in(&run.plan, name)).map(in_use).sum();
            assert!(slots <= team.max, "queue {name} has {slots} slots, beyond its maximum");
            if slots == team.max {
                site.journal.reach("queue at its maximum");
            }
        }
    }

    /// For a pool and jobs that are at rest. A task that needs one slot, in a queue below its guarantee,
    /// has one within the grace, or else the task that is in its way has been canceled by then.
    pub(crate) fn check_guarantees<M: Manager>(&mut self, site: &Site<'_, M>, runs: &[Run<M>]) {
        let Some(grace) = site.grace else { return };
        let held = |name| -> usize {
            let runs = runs.iter().filter(|run| is_in(&run.plan, name));
            runs.map(|run| run.job.context().held_slots() as usize).sum()
        };
        let is_below = |number: usize| held(NAMES[number]) < self.teams[number].min;
        let is_above = |number: usize| held(NAMES[number]) > self.teams[number].min;
        let queues =
            |plan: &Plan| (0..NAMES.len()).filter(|&n| is_in(plan, NAMES[n])).collect::<Vec<_>>();
        let is_making_way = runs.iter().any(Run::is_canceling) || site.has_reserves;
        let mut wronged = BTreeMap::new();
        for (number, run) in runs.iter().enumerate().filter(|_| !is_making_way) {
            let (own, cx) = (queues(&run.plan), run.job.context());
            let has_room = (cx.held_slots() as usize) < run.plan.max_slots;

            // A full queue of requests keeps it from asking at all.
            if own.is_empty()
                || !own.iter().all(|&n| is_below(n))
                || !has_room
                || !wants_single_slots(&run.plan)
                || site.queue_limit < 100
            {
                continue;
            }
            // The guarantee may be promised to a neighbour that has yet to ask, or that waits for several.
            let is_neighbour =
                |other: &&Run<M>| !other.has_ended && queues(&other.plan).first() == own.first();
            if runs.iter().filter(is_neighbour).any(|other| !wants_single_slots(&other.plan)) {
                continue;
            }
            let is_stranger = |other: &&Run<M>| {
                let theirs = queues(&other.plan);
                theirs.first() != own.first() && theirs.iter().all(|&n| is_above(n))
            };
            let in_the_way = runs.iter().filter(is_stranger).flat_map(Run::slots);
            let stays = Vec::from_iter(in_the_way.filter_map(|slot| site.books.stay(slot)));
            for attempt in cx.live_attempts().filter(|attempt| attempt.worker().is_none()) {
                let kind = kind_of(&run.plan.graph, attempt.task().vertex());
                let is_takeable =
                    |stay: &&Stay| site.fits(stay.kind, kind) && !site.is_recalled(stay.worker);
                if attempt.id().number() == 0 && stays.iter().any(is_takeable) {
                    let key = (number, attempt.id());
                    let since = *wronged
                        .entry(key)
                        .or_insert(*self.wronged.get(&key).unwrap_or(&site.now()));
                    assert!(
                        site.now() <= since + grace + LATENESS,
                        "{key:?} is below its guarantee since {since}"
                    );
                    site.journal.reach("queue below its guarantee");
                }
            }
        }
        // Once it has been given a slot, it begins to wait for the next.
        if !self.wronged.keys().all(|key| wronged.contains_key(key)) {
            wronged.values_mut().for_each(|since| *since = site.now());
        }
        self.wronged = wronged;
    }
}
