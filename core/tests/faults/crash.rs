//! The coordinator's crash. The pool and the jobs go, and only the workers and the records stay.

use std::mem;
use std::sync::Arc;

use slotwheel::Registration;

use crate::manager::Manager;
use crate::site::Site;
use crate::tenants::Tenants;
use crate::world::World;

impl<M: Manager> World<'_, M> {
    pub(crate) fn crash(&mut self) {
        let Site { rng, clock, grace, journal, .. } = &mut self.site;
        let successor = Site::new(rng.fork(), clock.clone(), *grace, journal);
        let old = mem::replace(&mut self.site, successor);
        let (site, epoch, payload) =
            (&mut self.site, old.driver.epoch() + 1, Arc::clone(&old.payload));
        drop(old);
        site.note(format_args!("the coordinator has crashed"));
        site.driver.begin_epoch(epoch).unwrap();
        site.driver.connect_resource_manager(epoch).unwrap();
        self.tenants = Tenants::new(site);
        self.teams.iter().for_each(|teams| teams.install(site));

        // The others find the new coordinator later, and their results are not counted on.
        let mut holders = Vec::new();
        for (id, worker) in (0..).zip(&mut self.fleet) {
            let is_in_time = worker.is_alive && site.rng.u8(..4) > 0;
            holders.push(is_in_time.then(|| {
                let registration = Registration::new().attempt(worker.attempt).machine(id / 2);
                let handle = site.driver.add(worker, registration).unwrap();
                let now = site.now();
                site.books.register(id, worker.attempt, handle, now);
                *worker.handle.insert(handle)
            }));
        }
        for run in self.runs.iter_mut().filter(|run| !run.has_ended) {
            run.resume(site, &mut self.network, &holders);
        }
        assert_eq!(Arc::strong_count(&payload), 1, "promise 2: a payload outlived its pool");
    }
}
