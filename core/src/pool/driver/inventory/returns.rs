//! The events by which slots go back to their workers.

use std::sync::Arc;

use super::roster::Worker;
use crate::ids::{Host, WorkerRef};
use crate::placement::Placement;
use crate::pool::driver::books::Ledger;
use crate::pool::driver::outbox::Outbox;
use crate::pool::event::{Cause, Event, ReturnedSlot};
use crate::pool::reoffers::Shipment;
use crate::table::{ClassId, Content, Signal};

pub(super) struct Returns<H: Host> {
    /// The shipment that the next slot of this class joins.
    open: Option<(ClassId, Arc<Shipment<H>>)>,
}

/// Where some slots of one class go, and why.
pub(super) struct Address<'a, H: Host> {
    pub(super) worker: WorkerRef,
    pub(super) worker_id: &'a H::WorkerId,
    pub(super) cause: Cause,
    pub(super) shipment: &'a Arc<Shipment<H>>,
}

impl<H: Host> Returns<H> {
    pub(super) fn new() -> Self {
        Self { open: None }
    }

    /// The shipment for slots of `class`, whose profiles the ledger still has.
    #[inline]
    pub(super) fn shipment(&mut self, class: ClassId, ledger: &Ledger) -> &Arc<Shipment<H>> {
        self.open.take_if(|(of, _)| *of != class);
        let (_, shipment) = self.open.get_or_insert_with(|| {
            let profile = |id| ledger.profile(id).clone();
            (class, Arc::new(Shipment::new(profile(class.own()), profile(class.booking()))))
        });
        shipment
    }

    #[inline]
    pub(super) fn end_shipment(&mut self) {
        self.open = None;
    }

    /// Lets go of the profiles that only the open shipment still names.
    #[inline]
    pub(super) fn tidy(&mut self, ledger: &Ledger) {
        let is_unused = |profile| ledger.get(profile).is_none();
        self.open.take_if(|(class, _)| is_unused(class.own()) || is_unused(class.booking()));
    }
}

impl<H: Host> Address<'_, H> {
    /// Sends back a slot of the worker whose `record` this is.
    #[inline(always)]
    pub(super) fn send<P: Placement>(
        &self,
        content: Content<H>,
        record: &mut Worker<H>,
        outbox: &mut Outbox<H, P>,
        signal: &Signal,
    ) {
        let Self { worker, cause, .. } = *self;
        record.slots -= 1;
        // Under a new leader the worker keeps the slot, to offer it again.
        let worker_id = (cause != Cause::LeaderChanged).then(|| {
            signal.shield(|| {
                record.reoffers.ship(worker.index, self.shipment);
                self.worker_id.clone()
            })
        });
        let Some(worker_id) = worker_id.flatten() else {
            #[cfg(feature = "metrics")]
            outbox.meter().into_iter().for_each(|meter| meter.note_silent_loss(cause));
            return content.drop_shielded(signal);
        };
        let (Content { id, payload }, shipment) = (content, Arc::clone(self.shipment));
        let slot = ReturnedSlot { id, payload, worker_id, cause, worker, shipment };
        outbox.emit(Event::Returned(slot), signal);
    }
}
