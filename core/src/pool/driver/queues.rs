//! The queues as the host sets them.

use super::parts::Parts;
use crate::fit::ProfileId;
use crate::ids::Host;
use crate::placement::Placement;
use crate::pool::notice::{Notice, Terms};
use crate::pool::queue_plan::{QueueError, QueuePlan};
use crate::pool::terms::QueueOptions;

#[derive(Default)]
pub(super) struct Queues {
    plan: QueuePlan,
}

impl Queues {
    /// Makes all of the `changes` or none, and tells the books, the waitlist and the desk.
    pub(super) fn set<H: Host, P: Placement>(
        &mut self,
        changes: &[(String, QueueOptions)],
        parts: &mut Parts<H, P>,
    ) -> Result<(), QueueError> {
        let has_desk = parts.records.outbox.has_desk();
        if let Some((queue, _)) = changes.iter().find(|queue| has_desk && queue.1.reserve() > 0) {
            return Err(QueueError::MustLend { queue: queue.clone() });
        }
        self.plan.apply(changes)?;
        parts.command(|parts| {
            let (records, table) = (&mut parts.records, parts.lessor.kernel.table());
            let unknown = table.profiles.get(ProfileId::UNKNOWN);
            for (name, options) in changes {
                let terms = Terms::of_queue(*options);
                records.outbox.notify(|| Notice::Queue { queue: name.clone(), terms });
                records.books.policy().set_queue(name, *options, &unknown);
            }
            parts.waitlist.follow_policy(&mut records.books, table);
        });
        Ok(())
    }
}
