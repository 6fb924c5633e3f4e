//! The workers. They know only what their messages tell them, and keep their ids when they return.

use std::collections::BTreeMap;
use std::iter;

use fastrand::Rng;
use slotwheel::WorkerRef;
use slotwheel::time::Timestamp;

use crate::manager::Manager;
use crate::network::{Message, Network, Status, ToHost, ToWorker, Work};
use crate::site::{Site, some_time};
use crate::supply::{Kind, Tally};

#[derive(Debug)]
pub(crate) struct Worker {
    pub(crate) id: u64,
    /// How many slots it has of each kind.
    slots: Vec<(Kind, u64)>,
    is_slow: bool,
    /// Every task fails on it, in the calm too.
    pub(crate) is_broken: bool,
    pub(crate) is_alive: bool,
    pub(crate) attempt: u64,
    epoch: u64,
    pub(crate) handle: Option<WorkerRef>,
    /// Each with the time from which it can finish. Those that have ended are remembered.
    tasks: BTreeMap<Work, (Status, Timestamp)>,
}

pub(crate) fn fleet<M: Manager>(rng: &mut Rng) -> Vec<Worker> {
    let is_mixed = rng.u8(..4) > 0;
    let kinds: &[_] = if is_mixed { &[Kind::Any, Kind::Cpu, Kind::Gpu] } else { &[Kind::Any] };
    let count = rng.u64(2..6);
    let broken = rng.u64(..3 * count);
    let worker = |id| Worker {
        id,
        slots: (0..rng.u8(1..3)).map(|_| (*rng.choice(kinds).unwrap(), rng.u64(1..4))).collect(),
        is_slow: rng.u8(..4) == 0,
        is_broken: id == broken,
        is_alive: true,
        attempt: 0,
        epoch: 0,
        handle: None,
        tasks: BTreeMap::new(),
    };
    let mut fleet = Vec::from_iter((0..count).map(worker));
    if M::CUTS {
        // Two serve all, so one that is not broken does.
        fleet[..2].iter_mut().for_each(|worker| worker.slots[0].0 = Kind::Any);
    }
    fleet
}

/// The slots in which tasks can finish. Where slots are cut, only the workers that serve all count: the
/// others' room may be left over when theirs is gone.
pub(crate) fn capacity<M: Manager>(fleet: &[Worker]) -> Tally {
    let workers =
        fleet.iter().filter(|worker| !worker.is_broken && (!M::CUTS || worker.serves() == "all"));
    let slots = workers.flat_map(|worker| &worker.slots);
    slots
        .flat_map(|&(kind, count)| {
            iter::repeat_n(if M::CUTS { Kind::Any } else { kind }, count as usize)
        })
        .collect()
}

impl Worker {
    pub(crate) fn slot_count(&self) -> u64 {
        self.slots.iter().map(|slots| slots.1).sum()
    }

    pub(crate) fn serves(&self) -> &'static str {
        match self.slots[0].0 {
            Kind::Cpu => "cpu",
            Kind::Gpu => "gpu",
            _ => "all",
        }
    }

    /// Forgets its tasks, and will register anew.
    pub(crate) fn restart(&mut self) {
        (self.is_alive, self.handle) = (true, None);
        self.attempt += 1;
        self.tasks.clear();
    }

    /// Unless `is_eager`, it offers only the slots that the pool's demand calls for.
    pub(crate) fn tick<M: Manager>(
        &self,
        site: &mut Site<'_, M>,
        network: &mut Network,
        is_eager: bool,
    ) {
        let Self { id, attempt, epoch, .. } = *self;
        let worker = match self.handle {
            _ if !self.is_alive => return,
            Some(worker) => worker,
            None => {
                return network.send(site, Message::Host(ToHost::Register { id, attempt, epoch }));
            }
        };
        network.send(site, Message::Host(ToHost::Heartbeat { id, worker }));
        for (first, &(kind, count)) in (100 * id..).step_by(10).zip(&self.slots) {
            if !M::CUTS && (is_eager || site.missing.iter().any(|&wanted| kind.fits(wanted))) {
                let slots = (first..first + count).collect();
                network.send(site, Message::Host(ToHost::Offer { worker, kind, slots }));
            }
        }
    }

    /// `can_finish` says whether a task has all its input.
    pub(crate) fn receive(
        &mut self,
        site: &mut Site<'_, impl Manager>,
        message: ToWorker,
        can_finish: impl Fn(Work) -> bool,
    ) -> Option<ToHost> {
        match message {
            _ if !self.is_alive => {}
            ToWorker::Registered { attempt, worker } if attempt == self.attempt => {
                self.handle.get_or_insert(worker);
            }
            ToWorker::NewLeader { epoch } => self.epoch = self.epoch.max(epoch),
            ToWorker::Unknown { worker } if self.handle == Some(worker) => self.restart(),
            ToWorker::Run { worker, work } if self.handle == Some(worker) => {
                let takes = some_time(&mut site.rng, 0, 2) * if self.is_slow { 4 } else { 1 };
                let is_new = !self.tasks.contains_key(&work);
                let (status, ready_at) =
                    self.tasks.entry(work).or_insert((Status::Initializing, site.now() + takes));
                *status = match *status {
                    ended @ (Status::Finished | Status::Failed | Status::Canceled) => ended,
                    _ if self.is_broken || (site.is_stormy && site.rng.u8(..40) == 0) => {
                        Status::Failed
                    }
                    _ if *ready_at <= site.now() && can_finish(work) => Status::Finished,
                    _ if is_new => Status::Initializing,
                    _ => Status::Running,
                };
                return Some(ToHost::Status { work, status: *status });
            }
            ToWorker::Stop { worker, work } if self.handle == Some(worker) => {
                let (status, _) = self.tasks.entry(work).or_insert((Status::Running, site.now()));
                if matches!(status, Status::Initializing | Status::Running) {
                    *status = Status::Canceled;
                }
                return Some(ToHost::Status { work, status: *status });
            }
            _ => {}
        }
        None
    }
}
