//! Which worker a slot is cut from.

mod unstranded;

pub use unstranded::Unstranded;

use super::fleet::{Need, Proposal, Resource, Room, Rooms};

/// Chooses the worker that a slot is cut from, and the devices on it.
///
/// It proposes, and the cluster checks. It is shown only rooms that fit and are allowed, and if it
/// proposes anything else, or nothing, the first is taken. So it cannot over-commit a worker, break a
/// constraint or leave a request unserved. It is not asked if an idle slot has the right profile, if a
/// preferred worker has room, or if a worker has been cleared for the request.
///
/// ```
/// use slotwheel::cluster::{Cluster, Room, WorkerChoice};
///
/// /// Fills the workers that the host owns before those that it rents.
/// struct OwnFirst;
///
/// impl WorkerChoice for OwnFirst {
///     fn rank(&self, room: &Room<'_>) -> u128 {
///         room.label("rented").is_some().into()
///     }
/// }
///
/// let (pool, cluster) = Cluster::fixed().choice(OwnFirst).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait WorkerChoice {
    /// The room's place in the cluster's index, where the least comes first. It is asked when a
    /// room changes, so it should depend on nothing else.
    fn rank(&self, room: &Room<'_>) -> u128;

    /// One of the [ways](Room::ways) to cut `need` from one of `rooms`, or `None` for the first.
    fn propose(&mut self, need: &Need, rooms: Rooms<'_>) -> Option<Proposal> {
        let _ = (need, rooms);
        None
    }

    /// Hears that so many `slots` have been asked for, whether or not they will fit.
    fn on_request(&mut self, need: &Need, slots: usize) {
        let _ = (need, slots);
    }
}

/// For a strategy that is chosen at run time.
impl<C: WorkerChoice + ?Sized> WorkerChoice for Box<C> {
    fn rank(&self, room: &Room<'_>) -> u128 {
        C::rank(self, room)
    }

    fn propose(&mut self, need: &Need, rooms: Rooms<'_>) -> Option<Proposal> {
        C::propose(self, need, rooms)
    }

    fn on_request(&mut self, need: &Need, slots: usize) {
        C::on_request(self, need, slots);
    }
}

/// Takes the worker with the least left: of devices, then of cpu, then of the rest. That keeps others
/// empty, for large slots or to be stopped.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct BestFit;

impl BestFit {
    /// The strategy, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl WorkerChoice for BestFit {
    #[inline]
    fn rank(&self, room: &Room<'_>) -> u128 {
        let (mut devices, mut rest) = (0, 0_u64);
        for resource in room.resources().filter(|&resource| resource != Resource::CPU) {
            let sum = if room.devices(resource).is_empty() { &mut rest } else { &mut devices };
            *sum = sum.saturating_add(room.free(resource));
        }
        let cpu = room.free(Resource::CPU).min((1 << 40) - 1);
        u128::from(devices << 40 | cpu) << 64 | u128::from(rest)
    }
}

/// Takes the worker that is least used, going by the resource of which it has the smallest part left.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Spread;

impl Spread {
    /// The strategy, which has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl WorkerChoice for Spread {
    #[inline]
    fn rank(&self, room: &Room<'_>) -> u128 {
        let used = |it| (room.capacity(it) - room.free(it)) as f64 / room.capacity(it) as f64;
        // Numbers that are not negative are in the order of their bits.
        let most = room.resources().map(used).fold(0.0, f64::max).to_bits();
        u128::from(most) << 64 | u128::from(room.number())
    }
}
