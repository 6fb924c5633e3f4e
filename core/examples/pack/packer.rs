//! A cluster that is given one task after another, none of which ends.

use std::error::Error;

use slotwheel::cluster::{Cluster, ClusterHost, WorkerChoice};
use slotwheel::{Client, ClientEvent, OwnedLease, Request};

use super::trace::{Task, Worker};

type Held = OwnedLease<ClusterHost<String>>;

pub(crate) struct Packer<C: WorkerChoice> {
    cluster: Cluster<String, C>,
    client: Client<ClusterHost<String>>,
    held: Vec<Held>,
}

impl<C: WorkerChoice> Packer<C> {
    pub(crate) fn new(workers: &[Worker], choice: C) -> Result<Self, Box<dyn Error>> {
        let (pool, mut cluster) = Cluster::fixed().worker_ids().choice(choice).build()?;
        for worker in workers {
            if cluster.driver().worker(&worker.sn).is_some() {
                return Err(format!("two workers are called {:?}", worker.sn).into());
            }
            let added = cluster.add_worker(worker.sn.clone(), worker.spec());
            added.map_err(|error| format!("worker {:?}: {error}", worker.sn))?;
        }
        Ok(Self { cluster, client: pool.client(1), held: Vec::new() })
    }

    /// Gives the task's lease, or `None` if it fits nowhere.
    pub(crate) fn place(&mut self, task: &Task) -> Result<Option<&Held>, Box<dyn Error>> {
        let profile = self.client.profile(task.profile());
        let profile = profile.map_err(|error| format!("task {:?}: {error}", task.name))?;
        let request = self.client.request(Request::new().slots(&profile, 1).indefinite())?;
        self.settle();
        // Nothing will be released, so it need not wait. This does nothing if it has been answered.
        self.client.cancel(request);
        self.settle();
        let Some(ClientEvent::Granted { leases, .. }) = self.client.next_event() else {
            return Ok(None);
        };
        self.held.extend(leases);
        Ok(self.held.last())
    }

    fn settle(&mut self) {
        while self.cluster.has_work() {
            self.cluster.poll(1024).for_each(drop);
        }
    }
}
