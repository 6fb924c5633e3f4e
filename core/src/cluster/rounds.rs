//! The steps of a poll, in their order, and when the next poll is due.

use std::time::Duration;

use super::backoff::Backoff;
use super::link::Setup;
use super::steps::{Parts, clients, collect, elastic, news, serve, supply, upkeep};
use crate::time::Timestamp;

/// Shares and offers wait for the work to be through, so that they are not of a passing state. But they
/// wait no more polls than this.
const MOST_POLLS: u32 = 64;
/// Nor does the start of workers wait longer than this.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// `try_acquire` wakes nobody, so warm slots are counted this often.
const WARM_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Rounds {
    has_work_left: bool,
    /// The polls that have ended with work left, since shares or offers last went out.
    busy_polls: u32,
    /// The default slots that have yet to be offered for the pool's last demand.
    to_offer: usize,
    /// The epoch in which the pool reports its demand.
    connected: Option<u64>,
    /// Since when the workers to start have not been worked out for all that has happened.
    unsized_since: Option<Timestamp>,
    sizing: Backoff,
    polled_at: Timestamp,
    /// How many shapes had been made when stale ones were last shed.
    shed_at: u64,
}

impl Rounds {
    pub(super) fn run<S: Setup>(&mut self, parts: &mut Parts<S>, budget: usize) {
        let was_quiet = !self.has_work_left && !parts.link.driver.has_work();
        let changes = parts.books.changes();
        elastic::shrink(parts, budget);
        upkeep::fire_timers(parts, budget);
        let is_done = match parts.missing {
            None => self.serve(parts, budget),
            Some(_) => self.supply(parts, budget),
        };
        self.has_work_left = !(upkeep::warm_up(parts, budget) && is_done);
        let shapes = parts.books.shapes.made();
        if self.shed_at < shapes && upkeep::shed_shapes(parts, budget) {
            self.shed_at = shapes;
        }
        self.has_work_left |= self.shed_at < shapes;
        parts.books.shapes.tidy(&mut parts.books.fleet);
        self.polled_at = parts.now;
        #[cfg(feature = "metrics")]
        if let Some(meter) = parts.link.driver.meter() {
            let shares = parts.books.dominant_shares();
            meter.report_for_cluster(shares.map(|(queue, share)| {
                (crate::pool::Level::QueueDominantShare(queue.into()), share)
            }));
        }
        if parts.scaling.kinds().len() > 0 {
            self.grow(
                parts,
                was_quiet && parts.books.changes() == changes && !parts.link.driver.has_work(),
            );
        }
    }

    pub(super) fn has_work(&self, now: Timestamp, changes: u64) -> bool {
        self.has_work_left || (self.unsized_since.is_some() && self.sizing.is_due(changes, now))
    }

    pub(super) fn next_deadline<S: Setup>(&self, parts: &Parts<S>) -> Option<Timestamp> {
        let Parts { books, agenda, scaling, .. } = parts;
        let deadlines = [
            agenda.timers.first().map(|timer| timer.0).filter(|&at| at < Timestamp::MAX),
            scaling.next_deadline(),
            serve::next_deadline(books),
            self.unsized_since.and_then(|_| self.sizing.due(books.changes())),
            (!books.shapes.warm().is_empty()).then(|| self.polled_at + WARM_INTERVAL),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn serve<S: Setup>(&mut self, parts: &mut Parts<S>, budget: usize) -> bool {
        _ = parts.link.driver.poll(budget);
        news::absorb(parts);
        let is_done = serve::serve(parts, budget);
        collect::tell_holders(parts);
        if self.is_time(is_done) {
            clients::tell_shares(parts);
        }
        is_done
    }

    fn supply<S: Setup>(&mut self, parts: &mut Parts<S>, budget: usize) -> bool {
        // Until one demand is answered the pool is not polled, or its next would count some slots twice.
        if self.to_offer == 0 {
            let (driver, before) = (&mut parts.link.driver, parts.missing);
            if self.connected.replace(driver.epoch()) != Some(driver.epoch()) {
                driver
                    .connect_resource_manager(driver.epoch())
                    .expect("it is the driver's own epoch");
            }
            _ = driver.poll(budget);
            news::absorb(parts);
            if parts.missing != before {
                parts.books.note_change();
            }
            if self.is_time(!parts.link.driver.has_work()) {
                self.to_offer = parts.missing.unwrap_or(0);
            }
        }
        let slots = self.to_offer.min(budget);
        let is_short = slots > 0 && supply::offer(parts, slots) < slots;
        self.to_offer = if is_short { 0 } else { self.to_offer - slots };
        self.to_offer == 0
    }

    fn is_time(&mut self, is_done: bool) -> bool {
        self.busy_polls = if is_done { 0 } else { (self.busy_polls + 1) % MOST_POLLS };
        self.busy_polls == 0
    }

    /// Demand is often higher for a moment, as when a job asks before it releases. So workers are started
    /// by a poll that `is_quiet`.
    fn grow<S: Setup>(&mut self, parts: &mut Parts<S>, is_quiet: bool) {
        let (changes, now) = (parts.books.changes(), parts.now);
        if self.sizing.due(changes).is_none() {
            return;
        }
        let is_late = *self.unsized_since.get_or_insert(now) + LONGEST_DELAY <= now;
        if (is_quiet || (is_late && self.to_offer == 0)) && self.sizing.is_due(changes, now) {
            self.sizing.note_search(elastic::grow(parts), changes, now);
            self.unsized_since = None;
        }
    }
}
