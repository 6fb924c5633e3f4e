//! `cut`: in a cluster that is nine tenths full, one slot is given up and one of another shape is cut.

use anyhow::{Result, ensure};
use slotwheel::cluster::{
    BestFit, Cluster, ClusterEvent, ClusterHost, Spread, WorkerChoice, WorkerSpec,
};
use slotwheel::{Client, ClientEvent, Event, OwnedLease, Pool, ProfileRef, Request, Resources};

use super::sample::{POLL_BUDGET, Sample, Setting, figures, mean_nanos};

/// About what a worker holds.
pub(super) const SLOTS_PER_WORKER: usize = 10;
/// A worker has this many units of cpu and of memory, and a shape from 1 to 10 of each.
const CAPACITY: u64 = 64;
const SHAPES: usize = 100;

fn resources([cpu, memory]: [u64; 2]) -> Resources {
    Resources::new().with_cpu_millis(500 * cpu).with_heap_bytes(memory << 31)
}

fn units(shape: usize) -> [u64; 2] {
    [1 + shape as u64 % 10, 1 + shape as u64 / 10]
}

pub(super) fn best_fit(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, BestFit::new())
}

pub(super) fn spread(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, Spread::new())
}

fn measure(setting: &Setting<'_>, choice: impl WorkerChoice) -> Result<Sample> {
    let workers = setting.size / SLOTS_PER_WORKER;
    let (mut site, mut rng) = (Site::new(workers, choice)?, fastrand::Rng::with_seed(1));
    site.fill(workers as u64 * CAPACITY * 9 / 10, &mut rng)?;
    // Each step cuts the shape that the one before has given up, so the cluster stays as full.
    let (mut wanted, mut steps) = (0, 0);
    let (cut_before, merged_before) = (site.cut, site.merged);
    let mut misses = 0;
    let nanos = mean_nanos(setting.period, || {
        let other =
            (0..SHAPES).map(|_| rng.usize(..site.held.len())).find(|&it| site.held[it].0 != wanted);
        let (shape, lease) = site.held.swap_remove(other.unwrap_or(0));
        site.pool.discard(lease);
        // In a small cluster, or one that is evenly full, it may fit nowhere.
        // Then the old shape takes its room again.
        if site.take(wanted)? {
            wanted = shape;
        } else {
            misses += 1;
            ensure!(site.take(shape)?, "the room of a slot that was given up is gone");
        }
        steps += 1;
        Ok(())
    })?;
    let done = (site.cut - cut_before, site.merged - merged_before);
    ensure!(done == (steps, steps), "{steps} steps have cut and merged {done:?} slots");
    ensure!(workers < 1000 || misses * 4 <= steps, "{misses} of {steps} slots found no room");
    site.check(workers)?;
    Ok(figures(1, [("ns_per_op", nanos)]))
}

struct Site<C: WorkerChoice> {
    pool: Pool<ClusterHost>,
    cluster: Cluster<u64, C>,
    client: Client<ClusterHost>,
    profiles: Vec<ProfileRef>,
    /// Each with its shape.
    held: Vec<(usize, OwnedLease<ClusterHost>)>,
    cut: u64,
    merged: u64,
}

impl<C: WorkerChoice> Site<C> {
    fn new(workers: usize, choice: C) -> Result<Self> {
        let (pool, mut cluster) = Cluster::fixed().choice(choice).build()?;
        for id in 0..workers as u64 {
            cluster.add_worker(id, WorkerSpec::new(resources([CAPACITY; 2])))?;
        }
        let profiles = (0..SHAPES)
            .map(|shape| pool.profile(resources(units(shape))))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            client: pool.client(1),
            pool,
            cluster,
            profiles,
            held: Vec::new(),
            cut: 0,
            merged: 0,
        })
    }

    /// Takes slots of random shapes until they have so many units of one resource.
    fn fill(&mut self, most: u64, rng: &mut fastrand::Rng) -> Result<()> {
        let (mut used, mut misses) = ([0; 2], 0);
        while used[0].max(used[1]) < most {
            let shape = rng.usize(..SHAPES);
            match self.take(shape)? {
                true => used = [0, 1].map(|it| used[it] + units(shape)[it]),
                false => misses += 1,
            }
            ensure!(misses <= 1000 + self.held.len(), "the cluster cannot be filled");
        }
        Ok(())
    }

    /// Says whether there was room.
    fn take(&mut self, shape: usize) -> Result<bool> {
        let request = self.client.request(Request::new().slots(&self.profiles[shape], 1))?;
        self.poll();
        if let Some(ClientEvent::Granted { leases, .. }) = self.client.next_event() {
            self.held.extend(leases.into_iter().map(|lease| (shape, lease)));
            return Ok(true);
        }
        self.client.cancel(request);
        self.poll();
        ensure!(
            matches!(self.client.next_event(), Some(ClientEvent::Failed { .. })),
            "a request has no answer"
        );
        Ok(false)
    }

    fn poll(&mut self) {
        for event in self.cluster.poll(POLL_BUDGET) {
            self.cut += u64::from(matches!(event, ClusterEvent::Cut { .. }));
            self.merged += u64::from(matches!(event, ClusterEvent::Pool(Event::Returned(_))));
        }
    }

    fn check(&self, workers: usize) -> Result<()> {
        let mut used = vec![[0; 2]; workers];
        for (shape, lease) in &self.held {
            let used = &mut used[*lease.worker_id() as usize];
            *used = [0, 1].map(|it| used[it] + units(*shape)[it]);
            ensure!(
                used[0].max(used[1]) <= CAPACITY,
                "worker {} is over-committed",
                lease.worker_id()
            );
        }
        Ok(())
    }
}
