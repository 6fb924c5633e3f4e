//! Jobs on cut slots.

use std::collections::BTreeMap;
use std::time::Duration;

use slotwheel::cluster::{ClusterHost, WorkerSpec};
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::{Action, AttemptId, Job, JobOptions, Outcome, Produced, Report};
use slotwheel::scheduler::{Adaptive, AnyScheduler, DefaultScheduler};
use slotwheel::{Constraint, Profile};

use crate::site::{SECOND, Site, size, worker};

/// A job whose workers answer at once, and whose tasks run until the test ends them.
struct Running {
    job: Job<AnyScheduler, (), ClusterHost>,
    /// With their workers.
    attempts: BTreeMap<AttemptId, u64>,
    deployed: usize,
    outcome: Option<Outcome>,
}

impl Running {
    /// Each group has one vertex of so many tasks.
    fn new(
        site: &Site,
        job_type: JobType,
        scheduler: impl Into<AnyScheduler>,
        groups: &[(Profile, u32)],
    ) -> Self {
        let mut graph = JobGraph::builder("job", job_type);
        for (profile, tasks) in groups {
            let group = graph.sharing_group("group", profile.clone());
            graph.vertex(Vertex::new("vertex").with_parallelism(*tasks).with_sharing_group(group));
        }
        let job = Job::with_options(
            graph.build().unwrap(),
            scheduler.into(),
            site.pool.client(1),
            JobOptions::new(),
            (),
        );
        Self { job: job.unwrap(), attempts: BTreeMap::new(), deployed: 0, outcome: None }
    }

    fn adaptive(site: &Site, profile: impl Into<Profile>) -> Self {
        let scheduler = Adaptive::new()
            .cooldown(SECOND)
            .rescale_stabilization(SECOND)
            .checkpoint_interval(Duration::ZERO);
        Self::new(site, JobType::Streaming, scheduler, &[(profile.into(), 100)])
    }

    fn serve(&mut self) {
        while let Some(action) = self.job.poll() {
            match action {
                Action::Deploy(it) => {
                    self.attempts
                        .insert(it.attempt(), *self.job.lease(it.attempt()).unwrap().worker_id());
                    self.deployed += 1;
                    self.job.handle(Report::Running(it.attempt()));
                }
                Action::Cancel { attempt, .. } => {
                    self.attempts.remove(&attempt);
                    self.job.handle(Report::Canceled(attempt));
                }
                Action::Ended(outcome) => self.outcome = Some(outcome),
                _ => {}
            }
        }
    }

    fn finish_all(&mut self) {
        let attempts = std::mem::take(&mut self.attempts).into_keys();
        attempts.for_each(|attempt| self.job.handle(Report::Finished(attempt, Produced::new())));
    }
}

fn run(site: &mut Site, jobs: &mut [Running], seconds: u32) {
    for _ in 0..4 * seconds {
        jobs.iter_mut().for_each(Running::serve);
        site.wait(SECOND / 4, []);
    }
}

#[test]
fn each_sharing_group_runs_where_its_profile_says() {
    let with_gpus = WorkerSpec::new(size(8, 8).with_devices("gpu", 1));
    let mut site = Site::fixed([worker(2, 2).label("zone", "a"), with_gpus]);
    let in_zone = Profile::from(size(1, 1)).on(Constraint::equals("zone", "a"));
    let groups = [(in_zone, 2), (size(1, 1).with_device_shares("gpu", 1, 300).into(), 3)];
    let mut jobs = [Running::new(&site, JobType::Streaming, DefaultScheduler::new(), &groups)];
    run(&mut site, &mut jobs, 1);
    assert!(jobs[0].attempts.values().eq(&[0, 0, 1, 1, 1]));
}

#[test]
fn a_job_that_no_worker_could_run_fails_and_names_why() {
    let mut site = Site::fixed([worker(2, 2)]);
    let groups = [(Profile::Unknown.on(Constraint::exists("ssd")), 1)];
    let mut jobs = [Running::new(&site, JobType::Batch, DefaultScheduler::new(), &groups)];
    run(&mut site, &mut jobs, 1);
    let Some(Outcome::Failed(failure)) = &jobs[0].outcome else { panic!("{:?}", jobs[0].outcome) };
    assert!(failure.to_string().contains("\"ssd\" exists"), "{failure}");
}

#[test]
fn adaptive_jobs_settle_at_their_dominant_shares_and_grow_back() {
    let mut site = Site::fixed([worker(9, 18)]);
    let mut jobs = vec![Running::adaptive(&site, size(1, 4))];
    run(&mut site, &mut jobs, 20);
    assert_eq!(jobs[0].attempts.len(), 4);
    jobs.push(Running::adaptive(&site, size(3, 1)));
    run(&mut site, &mut jobs, 30);
    let widths =
        |jobs: &[Running]| Vec::from_iter(jobs.iter().map(|it| (it.attempts.len(), it.deployed)));
    let settled = widths(&jobs);
    assert_eq!((settled[0].0, settled[1].0), (3, 2));
    run(&mut site, &mut jobs, 100);
    assert_eq!(widths(&jobs), settled);
    jobs.pop();
    run(&mut site, &mut jobs, 10);
    assert_eq!(jobs[0].attempts.len(), 4);
}

#[test]
fn an_adaptive_job_clears_one_worker_for_a_large_batch_task() {
    let mut site = Site::fixed([worker(4, 4), worker(4, 4)]);
    let mut jobs = vec![Running::adaptive(&site, size(1, 1))];
    run(&mut site, &mut jobs, 20);
    jobs.push(Running::new(
        &site,
        JobType::Batch,
        DefaultScheduler::new(),
        &[(size(4, 4).into(), 3)],
    ));
    for _ in 0..3 {
        run(&mut site, &mut jobs, 10);
        assert_eq!(
            (jobs[0].attempts.len(), jobs[1].attempts.len(), jobs[0].deployed),
            (4, 1, 8 + 4)
        );
        jobs[1].finish_all();
    }
    run(&mut site, &mut jobs, 10);
    assert_eq!((jobs[0].attempts.len(), &jobs[1].outcome), (8, &Some(Outcome::Finished)));
}
