//! The arbiter, with a model of Flink's jobs and resource manager that follow its orders.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use slotwheel::flink::Config;
use slotwheel::time::Timestamp;

use super::arbiter::{Arbiter, JobNumber};
use super::tenant::{Kind, Orders, Report};

const GRACE: (&str, &str) = ("slotwheel.preemption.grace", "30 s");
const URGENT: (&str, &str) = ("slotwheel.priority", "1");

#[derive(Debug)]
struct Job {
    kind: Kind,
    report: Report,
    /// An adaptive job that has yet to get past its cooldown does not rescale.
    is_cooling: bool,
}

struct Cluster {
    arbiter: Arbiter,
    capacity: usize,
    jobs: BTreeMap<JobNumber, Job>,
    joined: JobNumber,
    now: Timestamp,
}

impl Cluster {
    fn new(capacity: usize, settings: &[(&str, &str)]) -> Self {
        let mut arbiter = Arbiter::new(config(settings)).unwrap();
        arbiter.set_capacity(capacity);
        Self { arbiter, capacity, jobs: BTreeMap::new(), joined: 0, now: Timestamp::ZERO }
    }

    /// The job has not reported yet.
    fn add(&mut self, kind: Kind, least: usize, most: usize, terms: &[(&str, &str)]) -> JobNumber {
        self.joined += 1;
        self.arbiter.join(self.joined, kind, &config(terms)).unwrap();
        let report = Report { least, most, ..Report::default() };
        self.jobs.insert(self.joined, Job { kind, report, is_cooling: false });
        self.joined
    }

    fn submit(
        &mut self,
        kind: Kind,
        least: usize,
        most: usize,
        terms: &[(&str, &str)],
    ) -> JobNumber {
        let job = self.add(kind, least, most, terms);
        self.settle();
        job
    }

    fn end(&mut self, job: JobNumber) {
        self.jobs.remove(&job);
        self.arbiter.leave(job);
        self.settle();
    }

    fn end_tasks(&mut self, job: JobNumber, tasks: usize) {
        let report = &mut self.job(job).report;
        (report.reserved, report.most) = (report.reserved - tasks, report.most - tasks);
        (report.least, report.ended) = (report.least.min(report.most), report.ended + tasks);
        self.settle();
    }

    fn job(&mut self, job: JobNumber) -> &mut Job {
        self.jobs.get_mut(&job).unwrap()
    }

    fn orders(&self, job: JobNumber) -> Orders {
        self.arbiter.orders(job).unwrap()
    }

    fn running(&self) -> Vec<usize> {
        self.jobs.values().map(|job| job.report.reserved).collect()
    }

    fn unallocated(&self) -> usize {
        self.capacity - self.jobs.values().map(|job| job.report.held).sum::<usize>()
    }

    fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        self.settle();
    }

    /// Takes away a slot, which is one of `job`'s if there is one.
    fn lose_slot(&mut self, job: Option<JobNumber>) {
        if let Some(Job { kind, report, .. }) = job.and_then(|job| self.jobs.get_mut(&job)) {
            report.held -= 1;
            report.reserved =
                if *kind == Kind::Batch { report.reserved.min(report.held) } else { 0 };
        }
        self.resize(self.capacity - 1);
    }

    fn resize(&mut self, capacity: usize) {
        self.capacity = capacity;
        self.arbiter.set_capacity(capacity);
    }

    fn settle(&mut self) {
        for _ in 0..200 {
            let mut is_busy = !self.arbiter.decide(self.now).unwrap().is_empty();
            for job in Vec::from_iter(self.jobs.keys().copied()) {
                is_busy |= self.step(job);
            }
            if !is_busy {
                return;
            }
        }
        panic!("the jobs never come to rest");
    }

    /// Has the job report and obey. Says whether anything has changed.
    fn step(&mut self, number: JobNumber) -> bool {
        let before = self.job(number).report;
        self.arbiter.report(number, before).unwrap();
        let has_news = !self.arbiter.decide(self.now).unwrap().is_empty();
        let (orders, unallocated) = (self.orders(number), self.unallocated());
        let Job { kind, report, is_cooling } = self.job(number);
        assert!(orders.to_return <= report.held - report.reserved, "a busy slot is to be returned");
        report.ended = 0;
        report.held -= orders.to_return;
        report.held += orders.permits.min(report.most).saturating_sub(report.held).min(unallocated);
        let at_hand = orders.usable.min(report.held).min(report.most);
        report.reserved = match kind {
            Kind::Batch => (report.reserved - orders.overdue).max(at_hand),
            _ if orders.overdue > 0 => 0,
            Kind::Adaptive if !*is_cooling => {
                let slots = report.held.min(orders.share.max(report.least));
                if slots >= report.least && orders.permits > 0 { slots } else { 0 }
            }
            Kind::Fixed if at_hand == report.most => at_hand,
            _ => report.reserved,
        };
        has_news || *report != before
    }
}

fn config(settings: &[(&str, &str)]) -> Config {
    Config::from_pairs(settings.iter().copied()).unwrap()
}

#[test]
fn adaptive_jobs_divide_the_slots_by_weight_and_grow_back() {
    let mut cluster = Cluster::new(8, &[]);
    cluster.submit(Kind::Adaptive, 1, 100, &[]);
    assert_eq!(cluster.running(), [8]);
    let heavy = cluster.submit(Kind::Adaptive, 1, 100, &[("slotwheel.weight", "3")]);
    assert_eq!(cluster.running(), [2, 6]);
    cluster.end(heavy);
    assert_eq!(cluster.running(), [8]);
}

#[test]
fn an_adaptive_job_keeps_its_lower_bound() {
    let mut cluster = Cluster::new(8, &[]);
    cluster.submit(Kind::Adaptive, 6, 8, &[]);
    cluster.submit(Kind::Adaptive, 1, 8, &[]);
    assert_eq!(cluster.running(), [6, 2]);
}

#[test]
fn a_batch_job_gives_up_slots_as_its_tasks_end() {
    let mut cluster = Cluster::new(4, &[]);
    let first = cluster.submit(Kind::Batch, 0, 100, &[]);
    cluster.submit(Kind::Batch, 0, 100, &[]);
    for expected in [[3, 1], [2, 2], [2, 2]] {
        cluster.end_tasks(first, 1);
        assert_eq!(cluster.running(), expected);
    }
}

#[test]
fn a_batch_job_whose_tasks_end_together_keeps_its_share() {
    let mut cluster = Cluster::new(4, &[]);
    let jobs = [(); 2].map(|()| cluster.submit(Kind::Batch, 0, 20, &[]));
    cluster.end_tasks(jobs[0], 3);
    assert_eq!(cluster.running(), [2, 2]);
}

#[test]
fn more_batch_jobs_than_slots_take_turns() {
    let mut cluster = Cluster::new(1, &[]);
    let jobs = [(); 3].map(|()| cluster.submit(Kind::Batch, 0, 100, &[]));
    for job in jobs.iter().cycle().take(7) {
        assert_eq!(cluster.job(*job).report.reserved, 1);
        cluster.end_tasks(*job, 1);
    }
}

#[test]
fn batch_jobs_with_large_regions_do_not_hold_half_each() {
    let mut cluster = Cluster::new(8, &[]);
    let jobs = [(); 2].map(|()| cluster.add(Kind::Batch, 6, 6, &[]));
    cluster.settle();
    assert_eq!(cluster.running(), [6, 0]);
    cluster.end_tasks(jobs[0], 6);
    assert_eq!(cluster.running(), [0, 6]);
}

#[test]
fn idle_slots_stay_until_another_job_needs_them() {
    let mut cluster = Cluster::new(5, &[]);
    let first = cluster.submit(Kind::Batch, 0, 4, &[]);
    cluster.end_tasks(first, 3);
    assert_eq!(cluster.job(first).report.held, 4);
    cluster.submit(Kind::Batch, 0, 2, &[]);
    assert_eq!((cluster.running(), cluster.job(first).report.held), (vec![1, 2], 3));
}

#[test]
fn fixed_jobs_are_admitted_whole_and_in_order() {
    let mut cluster = Cluster::new(8, &[]);
    let jobs = [(); 3].map(|()| cluster.submit(Kind::Fixed, 6, 6, &[]));
    assert_eq!((cluster.running(), cluster.unallocated()), (vec![6, 0, 0], 2));
    cluster.end(jobs[0]);
    assert_eq!(cluster.running(), [6, 0]);
}

#[test]
fn a_fixed_job_keeps_its_place_while_there_is_no_room_for_it() {
    for settings in [&[][..], &[GRACE]] {
        for neighbour in [0, 4] {
            let mut cluster = Cluster::new(neighbour + 4, settings);
            cluster.submit(Kind::Fixed, neighbour, neighbour, &[]);
            let jobs = [(); 3].map(|()| cluster.submit(Kind::Fixed, 3, 3, &[]));
            cluster.lose_slot(Some(jobs[0]));
            for capacity in [2, 4] {
                cluster.resize(neighbour + capacity);
                cluster.settle();
            }
            assert_eq!(cluster.running(), [neighbour, 3, 0, 0]);
        }
    }
}

#[test]
fn a_job_that_joins_late_keeps_the_place_of_its_submission() {
    let mut cluster = Cluster::new(4, &[]);
    let first = cluster.submit(Kind::Fixed, 4, 4, &[]);
    for number in [9, 4] {
        cluster.joined = number;
        cluster.submit(Kind::Fixed, 4, 4, &[]);
    }
    cluster.end(first);
    assert_eq!(cluster.running(), [4, 0]);
}

#[test]
fn queues_have_their_guarantees_maxima_and_reserves() {
    let queues = [
        ("slotwheel.queues.ads.max-slots", "3"),
        ("slotwheel.queues.queries.min-slots", "2"),
        ("slotwheel.queues.queries.lend", "false"),
    ];
    let mut cluster = Cluster::new(10, &queues);
    cluster.submit(Kind::Batch, 0, 100, &[("slotwheel.queue", "ads")]);
    cluster.submit(Kind::Batch, 0, 100, &[]);
    assert_eq!(cluster.running(), [3, 5]);
    cluster.submit(Kind::Batch, 0, 100, &[("slotwheel.queue", "queries")]);
    assert_eq!(cluster.running(), [3, 5, 2]);
}

#[test]
fn every_kind_of_job_is_preempted_at_the_deadline_and_comes_back() {
    for (kind, least, left) in [(Kind::Batch, 0, 3), (Kind::Fixed, 4, 0), (Kind::Adaptive, 1, 0)] {
        let mut cluster = Cluster::new(4, &[GRACE]);
        let victim = cluster.submit(kind, least, 4, &[]);
        cluster.job(victim).is_cooling = true;
        let urgent = cluster.submit(Kind::Batch, 0, 1, &[URGENT]);
        cluster.wait(29);
        assert_eq!(cluster.running(), [4, 0], "{kind:?}");
        cluster.wait(1);
        assert_eq!(cluster.running(), [left, 1], "{kind:?}");
        assert!(cluster.orders(victim).preempted >= 1 && cluster.orders(victim).is_crowded);
        cluster.job(victim).is_cooling = false;
        cluster.end(urgent);
        assert_eq!(cluster.running(), [4], "{kind:?}");
    }
}

#[test]
fn a_small_guarantee_and_a_priority_do_not_stop_each_other_for_ever() {
    let mut cluster = Cluster::new(7, &[GRACE, ("slotwheel.queues.a.min-slots", "2")]);
    let jobs = [
        cluster.submit(Kind::Adaptive, 3, 20, &[("slotwheel.queue", "a")]),
        cluster.submit(Kind::Adaptive, 6, 7, &[URGENT]),
    ];
    let mut preemptions = || {
        (0..20).for_each(|_| cluster.wait(30));
        jobs.map(|job| cluster.orders(job).preempted)
    };
    assert_eq!(preemptions(), preemptions());
    assert_eq!(cluster.running().iter().sum::<usize>(), 7);
}

#[test]
fn a_lost_slot_does_not_extend_the_grace() {
    let mut cluster = Cluster::new(4, &[GRACE]);
    let victim = cluster.submit(Kind::Batch, 0, 4, &[]);
    cluster.submit(Kind::Batch, 0, 1, &[URGENT]);
    cluster.wait(20);
    cluster.lose_slot(Some(victim));
    cluster.settle();
    cluster.wait(10);
    assert_eq!(cluster.running(), [2, 1]);
}

#[test]
fn under_a_new_leader_the_job_that_has_the_slots_runs_again() {
    let mut cluster = Cluster::new(4, &[]);
    let [waiting, running] = [(); 2].map(|()| cluster.add(Kind::Fixed, 4, 4, &[]));
    for (job, held) in [(waiting, 0), (running, 0), (running, 2), (running, 4)] {
        let report = Report { least: 4, most: 4, held, ..Report::default() };
        cluster.job(job).report = report;
        cluster.arbiter.report(job, report).unwrap();
        cluster.arbiter.decide(cluster.now).unwrap();
        assert_eq!(cluster.orders(running).to_return, 0);
    }
    cluster.settle();
    assert_eq!(cluster.running(), [0, 4]);
}

#[test]
fn a_thousand_jobs_divide_a_hundred_thousand_slots() {
    let mut cluster = Cluster::new(100_000, &[]);
    let jobs = Vec::from_iter((0..1000).map(|_| cluster.add(Kind::Adaptive, 1, 1000, &[])));
    jobs.iter().for_each(|job| cluster.arbiter.report(*job, cluster.jobs[job].report).unwrap());
    cluster.arbiter.decide(cluster.now).unwrap();
    assert!(jobs.iter().all(|&job| cluster.orders(job).permits == 100));
}

/// At rest no slot is over-committed or left unused, and in the end every job gets to run.
#[test]
fn random_jobs_come_to_rest_and_all_run() {
    let usual = if std::env::var_os("SLOTWHEEL_THOROUGH").is_some() { 100 } else { 20 };
    let seeds = std::env::var("SLOTWHEEL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap());
    let failed = (0..seeds).filter(|&seed| std::panic::catch_unwind(|| random_run(seed)).is_err());
    assert_eq!(Vec::from_iter(failed.take(10)), [0; 0]);
}

fn random_run(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let settings =
        [("slotwheel.queues.a.min-slots", "2"), ("slotwheel.queues.b.weight", "2"), GRACE];
    let mut cluster = Cluster::new(rng.usize(6..12), &settings[..rng.usize(2..=3)]);
    for _ in 0..60 {
        random_step(&mut cluster, rng);
        cluster.settle();
        let permits: usize = cluster.jobs.keys().map(|&job| cluster.orders(job).permits).sum();
        assert!(permits <= cluster.capacity, "{permits} permits for {} slots", cluster.capacity);
        for (&number, job) in &cluster.jobs {
            assert!(job.report.held >= cluster.orders(number).permits, "a permit has no slot");
        }
    }
    cluster.resize(cluster.capacity.max(6));
    cluster.jobs.values_mut().for_each(|job| job.is_cooling = false);
    cluster.wait(60);
    while !cluster.jobs.is_empty() {
        let runs = |job: &Job| job.report.reserved > 0 || job.report.most == 0;
        let running = cluster.jobs.iter().find(|(_, job)| runs(job));
        cluster.end(*running.unwrap_or_else(|| panic!("a deadlock: {:?}", cluster.jobs)).0);
    }
}

fn random_step(cluster: &mut Cluster, rng: &mut Rng) {
    let some = rng.choice(Vec::from_iter(cluster.jobs.keys().copied()));
    match (rng.u8(..12), some) {
        (0..3, _) => {
            let (weight, priority) = (rng.u8(1..4).to_string(), rng.u8(..2).to_string());
            let terms = [
                ("slotwheel.weight", &*weight),
                ("slotwheel.priority", &*priority),
                ("slotwheel.queue", rng.choice(["", "a", "b"]).unwrap()),
            ];
            let (least, more) = (rng.usize(1..7), rng.usize(..20));
            match rng.u8(..4) {
                0 => cluster.add(Kind::Fixed, least, least, &terms),
                1 => cluster.add(Kind::Adaptive, least, least + more, &terms),
                2 => cluster.add(Kind::Batch, least, least + more, &terms),
                _ => cluster.add(Kind::Batch, 0, 1 + more, &terms),
            };
        }
        (3, Some(job)) => cluster.end(job),
        (4, Some(job)) => cluster.job(job).is_cooling = rng.bool(),
        (5, Some(job)) if cluster.job(job).report.held > 0 => cluster.lose_slot(Some(job)),
        (5, _) if cluster.unallocated() > 0 => cluster.lose_slot(None),
        (6, _) => cluster.resize(cluster.capacity + 1),
        (7, _) => cluster.wait(20),
        (_, Some(job)) if cluster.job(job).kind == Kind::Batch => {
            let tasks = rng.usize(..=cluster.job(job).report.reserved);
            cluster.end_tasks(job, tasks);
        }
        _ => {}
    }
}
