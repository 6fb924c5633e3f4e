//! Taking idle slots out of their cells, many in a row.

use super::backlog::{Backlog, Change};
use super::cell::{Cell, Word};
use super::class::ClassId;
use super::owner::Shared;
use super::store::Content;
use super::vacancies::{Vacancies, Vacancy};
use crate::ids::Host;

/// The part of the [`Owner`](super::Owner) that expiry needs. It cannot replace a worker's id, so
/// one look-up of that serves all of the worker's slots.
pub(crate) struct Expirer<'owner, S> {
    shared: &'owner S,
    vacancies: &'owner mut Vacancies,
    backlog: &'owner mut Backlog,
}

impl<'owner, S: Shared> Expirer<'owner, S> {
    /// All three are the owner's, which is borrowed mutably.
    #[inline]
    pub(super) fn new(
        shared: &'owner S,
        vacancies: &'owner mut Vacancies,
        backlog: &'owner mut Backlog,
    ) -> Self {
        Self { shared, vacancies, backlog }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &'owner S {
        self.shared
    }

    /// The id of a worker that has been added and not removed.
    #[inline]
    pub(crate) fn worker_id(&self, worker: u32) -> &'owner <S::Host as Host>::WorkerId {
        // SAFETY: only the owner replaces it, and that is borrowed for as long.
        unsafe { self.shared.store().worker_id(worker) }
    }

    /// Starts to fetch what is read when a slot of `worker` leaves the cell at `index`.
    #[inline]
    pub(crate) fn prefetch(&self, index: u32, worker: u32, class: ClassId) {
        self.shared.store().prefetch_departure(index, worker, class);
        self.vacancies.prefetch(worker);
    }

    /// Takes the cell's slot out, unless it has been claimed since it was free with this `word`.
    /// `last_look` sees the cell while it still has the slot's generation.
    #[inline(always)]
    pub(crate) fn expire(
        &mut self,
        index: u32,
        word: Word,
        last_look: impl FnOnce(&Cell),
    ) -> Option<Content<S::Host>> {
        let store = self.shared.store();
        let cell = store.table.cell(index);
        if !cell.expire(word) {
            return None;
        }
        self.backlog.note(&store.table, Change::Vacated, cell.class(), index);
        // SAFETY: the CAS has just made the cell vacant, a free slot has no lease, and the owner
        // has lent out no reference to a content.
        let content = unsafe { store.empty(index) };
        last_look(cell);
        self.vacancies.give_back(cell, Vacancy(index));
        Some(content)
    }
}
