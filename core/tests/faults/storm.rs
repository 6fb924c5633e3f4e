//! The faults, apart from those of the network.

use std::time::Duration;

use slotwheel::Refusal;
use slotwheel::job::{Outcome, Report};

use crate::fleet::capacity;
use crate::manager::Manager;
use crate::run::Run;
use crate::site::some_time;
use crate::supply::Kind;
use crate::teams::Teams;
use crate::world::World;

const MAX_JOBS: usize = 6;

impl<M: Manager> World<'_, M> {
    pub(crate) fn strike(&mut self) {
        if let Some(teams) = &mut self.teams {
            teams.note_fault();
            match (self.site.rng.u8(..8), self.site.rng.choice(0..self.runs.len())) {
                (0, _) => return teams.change(&mut self.site),
                (1, Some(job)) => {
                    let Run { plan, job, .. } = &mut self.runs[job];
                    Teams::reprioritise(plan, &mut self.site.rng);
                    return job.set_client_options(plan.client_options());
                }
                (2, _) if self.runs.len() < MAX_JOBS => return self.submit(),
                _ => {}
            }
        }
        match self.site.rng.u8(..16) {
            0..3 => self.strike_worker(),
            3..8 => self.strike_pool(),
            8..10 => self.strike_host(),
            10 => self.use_stale_handles(),
            11 if self.runs.len() < MAX_JOBS => self.submit(),
            _ => self.strike_job(),
        }
    }

    fn strike_worker(&mut self) {
        let site = &mut self.site;
        let (id, roll) = (site.rng.usize(..self.fleet.len()), site.rng.u8(..10));
        let Some(worker) = site.driver.worker(&(id as u64)).filter(|_| self.fleet[id].is_alive)
        else {
            site.note(format_args!("worker {id} returns"));
            return self.fleet[id].restart();
        };
        let fault = match roll {
            0..2 => {
                self.fleet[id].is_alive = false;
                "dies"
            }
            2..4 => {
                self.fleet[id].restart();
                "dies and returns at once"
            }
            4 => {
                assert!(site.driver.remove_worker(worker));
                "is removed"
            }
            5 => {
                let deadline = site.now() + some_time(&mut site.rng, 0, 4);
                assert!(match site.rng.bool() {
                    true => site.driver.drain_worker(worker),
                    false => site.driver.drain_worker_by(worker, deadline),
                });
                site.draining.push(worker);
                "is drained"
            }
            6..9 => {
                let until = site.now() + some_time(&mut site.rng, 0, 5);
                site.driver.block_worker(id as u64, until);
                "is blocked"
            }
            _ => {
                site.driver.unblock_worker(&(id as u64));
                "is unblocked"
            }
        };
        site.note(format_args!("worker {id} {fault}"));
        if roll < 5 && site.rng.bool() {
            self.runs.iter_mut().for_each(|run| run.lose_results(site, Some(worker)));
        }
    }

    fn strike_pool(&mut self) {
        let site = &mut self.site;
        match site.rng.u8(..16) {
            0..2 => {
                let Some(slot) = site.some_slot() else { return };
                site.note(format_args!("{slot:?} fails"));
                let was_there = site.driver.remove_slot(slot);
                assert!(!was_there || site.books.stay(slot).is_some(), "promise 3: {slot:?}");
            }
            2..6 if M::CUTS => M::strike(site),
            2..6 => site.restore_one(),
            6 => {
                let [all, gpus] = [(); 2].map(|()| match site.rng.u8(..6) {
                    0 => Duration::MAX,
                    _ => some_time(&mut site.rng, 0, 6) + Duration::from_millis(1),
                });
                let gpus = site.rng.bool().then_some(gpus);
                self.set_idle_timeouts(all, gpus);
            }
            7 => {
                let (kind, slots) = (site.rng.choice(Kind::ALL).unwrap(), site.rng.usize(..4));
                site.note(format_args!("the host demands {slots} of {kind:?}"));
                site.set_demand(kind, slots);
            }
            8..10 => {
                let (tag, at) = (site.rng.u64(..3), site.now() + some_time(&mut site.rng, 0, 4));
                site.driver.set_timer(tag, at);
                site.books.timers.insert(tag, at);
            }
            10 => {
                let tag = site.rng.u64(..3);
                site.driver.cancel_timer(tag);
                site.books.timers.remove(&tag);
            }
            11 => {
                let slot = site.some_slot().filter(|_| site.rng.bool());
                site.note(format_args!("the placement insists on {slot:?}"));
                *site.pool.placement().obsession.lock().unwrap() = slot;
            }
            12 => site.poll(3),
            _ => site.fuse.panic_at_call(site.rng.u32(1..6)),
        }
    }

    fn strike_host(&mut self) {
        let site = &mut self.site;
        let epoch = site.driver.epoch();
        match site.rng.u8(..16) {
            0 => self.change_leader(),
            14.. => self.crash(),
            1 => site.clock.advance(Duration::from_millis(1 << site.rng.u8(14..42))),
            2 => site.driver.disconnect_resource_manager(epoch).unwrap(),
            3..8 => site.driver.connect_resource_manager(epoch).unwrap(),
            8 => {
                site.note(format_args!("no more slots can be had"));
                site.driver.report_unavailable(epoch).unwrap();
            }
            9..12 => site.clock.advance(Duration::from_millis(site.rng.u64(1..4))),
            _ => site.clock.advance(some_time(&mut site.rng, 0, 3)),
        }
    }

    /// Each job either stays, or is suspended and resumed from its last checkpoint.
    fn change_leader(&mut self) {
        let site = &mut self.site;
        site.note(format_args!("a new leader"));
        let epoch = site.driver.epoch() + 1;
        site.driver.begin_epoch(epoch).unwrap();
        site.catch_up();
        if site.rng.bool() {
            site.driver.connect_resource_manager(epoch).unwrap();
        }
        for job in 0..self.runs.len() {
            let run = &mut self.runs[job];
            if !run.job.state().is_terminal() && site.rng.bool() {
                run.end(site, Outcome::Suspended);
                let (plan, resume) = (run.plan.clone(), run.job.context().latest_checkpoint());
                self.runs.push(Run::start(site, self.runs.len(), plan, resume));
            }
        }
    }

    fn strike_job(&mut self) {
        let site = &mut self.site;
        let job = site.rng.usize(..self.runs.len());
        let (run, number) = (&mut self.runs[job], site.now().as_millis());
        match site.rng.u8(..40) {
            0 => run.end(site, Outcome::Canceled),
            1 => run.end(site, Outcome::Suspended),
            2 => run.job.scheduler().fuse.panic_at_call(site.rng.u32(1..6)),
            3..5 => run.ask_for_savepoint(site),
            5..8 => {
                let failure = Report::GlobalFailure { number, cause: "a fault".into() };
                run.report(site, failure.clone());
                run.report_stale(site, failure);
            }
            8..12 => run.report(site, Report::CheckpointFailed(number)),
            12..20 => run.change_bounds(site, capacity::<M>(&self.fleet)),
            20..32 => run.lose_results(site, None),
            _ => _ = self.poll_job(job),
        }
    }

    /// The audit that follows finds any change that these make.
    fn use_stale_handles(&mut self) {
        let site = &mut self.site;
        let (any, epoch) = (site.profile(Kind::Any), site.driver.epoch());
        let driver = &mut site.driver;
        if let Some(&worker) = site.rng.choice(&site.books.former_workers) {
            let offer =
                M::payload(&site.payload).map(|it| driver.offer(worker, &any, [(u64::MAX, it)]));
            let is_refused = offer.is_none_or(|it| {
                it.is_err_and(|it| it.refused()[0].reason == Refusal::UnknownWorker)
            });
            let is_heard = driver.heartbeat(worker)
                || driver.drain_worker(worker)
                || driver.remove_worker(worker);
            let is_ignored = !is_heard && is_refused;
            assert!(is_ignored, "promise 3: the stale {worker:?} still works");
        }
        if let Some(old) = epoch.checked_sub(1) {
            let is_refused = driver.begin_epoch(old).is_err()
                && driver.report_unavailable(old).is_err()
                && driver.disconnect_resource_manager(old).is_err();
            assert!(is_refused, "promise 3: a message for a deposed leader was obeyed");
        }
    }
}
