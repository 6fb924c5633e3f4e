//! crossbeam's bounded queue: a reference, since it has neither identity nor expiry.

use anyhow::Result;
use slotwheel::time::Clock;

use crate::bench::pool::subject::SlotPool;

pub(crate) struct ArrayQueue(crossbeam_queue::ArrayQueue<u64>);

impl SlotPool for ArrayQueue {
    type Lease<'a> = u64;
    type Driver = ();

    fn filled(size: usize, _clock: impl Clock) -> Result<(Self, ())> {
        let queue = Self(crossbeam_queue::ArrayQueue::new(size));
        (0..size as u64).for_each(|id| queue.release(id));
        Ok((queue, ()))
    }

    #[inline]
    fn acquire(&self) -> Option<u64> {
        self.0.pop()
    }

    #[inline]
    fn release(&self, id: u64) {
        self.0.push(id).expect("the queue has room for every slot");
    }

    fn id(lease: &u64) -> u64 {
        *lease
    }

    fn poll(&self, (): &mut (), _expired: &mut Vec<u64>) -> bool {
        true
    }
}
