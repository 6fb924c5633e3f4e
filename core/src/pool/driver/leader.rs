//! The leader's epoch, and the resource manager that is connected to it.

use super::demand::DemandReport;
use super::parts::Parts;
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::error::WrongEpoch;
use crate::pool::event::{Demand, Event};

#[derive(Default)]
pub(super) struct Leader {
    epoch: u64,
    /// `None` while no resource manager is connected.
    report: Option<Box<DemandReport>>,
}

impl Leader {
    pub(super) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(super) fn is_connected(&self) -> bool {
        self.report.is_some()
    }

    pub(super) fn check(&self, given: u64) -> Result<(), WrongEpoch> {
        if given == self.epoch { Ok(()) } else { Err(WrongEpoch { given, current: self.epoch }) }
    }

    /// Says whether `epoch` is a new one. Then no resource manager is connected.
    pub(super) fn begin(&mut self, epoch: u64) -> Result<bool, WrongEpoch> {
        if epoch <= self.epoch {
            return self.check(epoch).map(|()| false);
        }
        *self = Self { epoch, report: None };
        Ok(true)
    }

    /// A resource manager that connects is told everything anew.
    pub(super) fn set_connected(&mut self, epoch: u64, is_so: bool) -> Result<(), WrongEpoch> {
        self.check(epoch)?;
        self.report = is_so.then(Box::default);
        Ok(())
    }

    /// Tells the resource manager of the demand, if that has changed.
    pub(super) fn report<H: Host, P: Placement>(&mut self, parts: &mut Parts<H, P>) {
        let Some(report) = &mut self.report else { return };
        let Parts { records, lessor, .. } = parts;
        let (table, mode) = (lessor.kernel.table(), lessor.kernel.mode);
        if let Some(profiles) = report.update(&mut records.books, table.census(), mode) {
            let demand = Demand { epoch: self.epoch, profiles };
            records.outbox.emit(Event::Demand(demand), &table.signal);
        }
    }
}
