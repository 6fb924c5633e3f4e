//! The three parts that every other part writes to.

use super::books::Books;
use super::outbox::Outbox;
use super::timers::Timers;
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::inbox::ClientEvent;
use crate::pool::mailbox::ClientId;

/// They travel together, but none of them knows the others.
pub(super) struct Records<H: Host, P: Placement> {
    pub(super) books: Books,
    pub(super) timers: Timers<H>,
    pub(super) outbox: Outbox<H, P>,
}

impl<H: Host, P: Placement> Records<H, P> {
    /// Sends `event` to a client, unless that has closed.
    pub(super) fn send(&mut self, client: ClientId, event: ClientEvent<H, P>) {
        if let Some(account) = self.books.account(client) {
            self.outbox.send(account, event);
        }
    }
}
