//! One job: how many permits it should hold and wait for, by what it reports.

use slotwheel::ClientOptions;
use slotwheel::flink::Config;
use slotwheel::time::Timestamp;

use super::permits::Permits;
use super::supply::Supply;
use crate::error::Result;

/// A guarantee that is smaller than a job's minimum lets it and a job of higher priority preempt each other
/// in turn. So a job that recalls have stopped this often asks for nothing until it is [forgiven](Tenant::forgive).
const MOST_DEFEATS: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It gives up slots as its tasks end.
    Batch,
    /// It runs with all its slots or not at all.
    Fixed,
    /// It follows its share.
    Adaptive,
}

/// A job's slots, as it counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Report {
    /// Fewer than these are of no use to it.
    pub(super) least: usize,
    pub(super) most: usize,
    pub(super) held: usize,
    /// Those of the held ones that have tasks.
    pub(super) reserved: usize,
    /// Those whose tasks have ended since the last report.
    pub(super) ended: usize,
}

/// What a job is to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Orders {
    pub(super) share: usize,
    /// It may ask Flink for so many slots.
    pub(super) permits: usize,
    /// It may start tasks while it has fewer slots reserved than these.
    pub(super) usable: usize,
    /// It must return so many free slots now.
    pub(super) to_return: usize,
    /// It must empty so many slots now.
    pub(super) overdue: usize,
    /// When the next of its other slots must be empty.
    pub(super) deadline: Option<Timestamp>,
    /// The slots in use that it has given up to recalls so far.
    pub(super) preempted: usize,
    /// Whether the cluster is large enough for it, and other jobs have slots.
    pub(super) is_crowded: bool,
}

pub(super) struct Tenant {
    kind: Kind,
    queue: String,
    options: ClientOptions,
    report: Report,
    permits: Permits,
    preempted: usize,
    defeats: u8,
    /// Whether it is a fixed job that has given up all its permits, and has been offered no slot since.
    has_yielded: bool,
}

impl Tenant {
    pub(super) fn new(kind: Kind, config: &Config, supply: &Supply) -> Result<Self> {
        let (queue, options) = (config.queue().to_owned(), config.client_options());
        let permits = Permits::new(supply.client(&queue)?, kind != Kind::Batch);
        permits.set_options(options);
        Ok(Self {
            kind,
            queue,
            options,
            report: Report::default(),
            permits,
            preempted: 0,
            defeats: 0,
            has_yielded: false,
        })
    }

    pub(super) fn permits(&self) -> usize {
        self.permits.len()
    }

    pub(super) fn has_yielded(&self) -> bool {
        self.has_yielded
    }

    pub(super) fn held(&self) -> usize {
        self.report.held
    }

    /// The slots that it has a use for among those that it holds. A new pool grants these first.
    pub(super) fn occupied(&self) -> usize {
        let Report { most, held, reserved, .. } = self.report;
        let needs_permits = self.kind == Kind::Batch || self.has_yielded;
        reserved.max(held.min(if needs_permits { self.permits() } else { most }))
    }

    /// Says whether the job has got ahead of its permits.
    pub(super) fn take_report(&mut self, report: Report) -> bool {
        let old = std::mem::replace(&mut self.report, report);
        if (old.least, old.most) != (report.least, report.most) {
            self.declare();
        }
        let recalled = self.permits().min(old.reserved).saturating_sub(self.permits.kept());
        self.preempted += recalled.min(old.reserved.saturating_sub(report.reserved));
        if self.kind == Kind::Batch {
            // It may well get them back, but only in its turn.
            let had = self.permits();
            self.permits.truncate(had.saturating_sub(report.ended).max(report.reserved));
            if self.permits() >= report.least {
                self.permits
                    .wait_for_at_least(had.min(self.needs().1).saturating_sub(self.permits()));
            }
        }
        // A new leader is offered the old one's slots, and a job that ran in them should run again.
        let is_offered = self.kind == Kind::Fixed && report.held > old.held;
        self.has_yielded &= !is_offered;
        self.permits() < if is_offered { self.occupied() } else { report.reserved }
    }

    /// Begins a move to a new pool, in which it waits for what it occupies and under no limit. Gives the
    /// earliest deadline that it had.
    pub(super) fn move_to(&mut self, supply: &Supply) -> Result<Option<Timestamp>> {
        let (occupied, deadline) = (self.occupied(), self.permits.deadlines().min());
        self.permits = Permits::new(supply.client(&self.queue)?, self.kind != Kind::Batch);
        self.permits.wait_for(occupied, 0);
        Ok(deadline)
    }

    /// Ends the move, once the new pool has been polled.
    pub(super) fn move_in(&mut self) {
        self.permits.set_options(self.options);
        self.declare();
    }

    pub(super) fn hasten_recalls(&mut self, latest: Timestamp) {
        self.permits.hasten_recalls(latest);
    }

    /// Acts on the answers of a pool that has `supply` permits. Says whether that calls for a poll.
    pub(super) fn adjust(&mut self, supply: usize) -> bool {
        self.permits.listen();
        let ((least, most), before) = (self.needs(), self.permits());
        let limit = if self.kind == Kind::Batch { supply } else { self.permits.share() };
        let wanted = most.min(limit).max(least);
        // A part of a minimum may be what another job lacks. A fixed job keeps it if the rest is to come.
        let is_coming = self.kind == Kind::Fixed && self.permits.share() >= least;
        let kept = self.permits.kept();
        let useful = if kept >= least || is_coming { wanted.min(kept) } else { 0 };
        let has_released = self.permits.truncate(useful.max(self.report.reserved));
        if self.kind == Kind::Fixed && before > 0 && self.permits() == 0 && least > 0 {
            self.has_yielded = true;
        }
        if least > 1 && before >= least && self.permits() < least {
            self.defeats += 1;
            self.declare();
            return true;
        }
        let lacking = least.saturating_sub(self.permits());
        let singles = if lacking > 0 { 0 } else { wanted.saturating_sub(self.permits()) };
        self.permits.wait_for(lacking, singles) || has_released
    }

    /// Forgets its defeats, if `room` is enough for it. Says whether it asks again as a result.
    pub(super) fn forgive(&mut self, room: usize) -> bool {
        let is_back = self.fits_in(room) && std::mem::take(&mut self.defeats) >= MOST_DEFEATS;
        if is_back {
            self.declare();
        }
        is_back
    }

    /// `to_return` and `is_crowded` depend on the other jobs.
    pub(super) fn orders(&self, now: Timestamp, to_return: usize, is_crowded: bool) -> Orders {
        let kept = self.permits.kept();
        Orders {
            share: self.permits.share().min(self.report.most),
            permits: self.permits(),
            usable: if kept < self.report.least { 0 } else { kept },
            to_return,
            overdue: self.permits.deadlines().filter(|&at| at <= now).count(),
            deadline: self.permits.deadlines().filter(|&at| at > now).min(),
            preempted: self.preempted,
            is_crowded,
        }
    }

    pub(super) fn fits_in(&self, capacity: usize) -> bool {
        self.report.least <= capacity
    }

    fn needs(&self) -> (usize, usize) {
        if self.defeats < MOST_DEFEATS { (self.report.least, self.report.most) } else { (0, 0) }
    }

    fn declare(&self) {
        let (least, most) = self.needs();
        self.permits.declare(least..=most);
    }
}
