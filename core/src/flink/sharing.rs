//! What a configuration says about how jobs share the pool.

use std::time::Duration;

use super::config::{Apply, Config};
use super::diagnostic::ConfigError;
use super::keys;
use crate::{ClientOptions, QueueOptions};

impl Config {
    /// The queues under `slotwheel.queues.`, for [`Driver::set_queues`](crate::Driver::set_queues). A
    /// pool from [`pool_builder`](Self::pool_builder) begins with them.
    ///
    /// # Errors
    /// If a queue's minimum is above its maximum, or the guarantees in a queue exceed its own.
    pub fn queues(&self) -> Result<Vec<(String, QueueOptions)>, ConfigError> {
        self.queue_settings().checked()
    }

    /// `slotwheel.queue`: the job's queue, for [`Pool::client_in`](crate::Pool::client_in). The default
    /// is `""`, for none.
    pub fn queue(&self) -> &str {
        self.get(keys::QUEUE.name).unwrap_or_default().trim()
    }

    /// `slotwheel.weight`, `slotwheel.priority` and `slotwheel.max-slots`, for the job's client.
    pub fn client_options(&self) -> ClientOptions {
        ClientOptions::new()
            .apply(self.count(keys::WEIGHT), ClientOptions::weight)
            .apply(self.integer(keys::PRIORITY), ClientOptions::priority)
            .apply(
                self.count(keys::CLIENT_MAX_SLOTS).map(|max| max as usize),
                ClientOptions::max_slots,
            )
    }

    /// `slotwheel.preemption.grace`: how long a job has to give up a slot. Without it, none is recalled.
    pub fn preemption_grace(&self) -> Option<Duration> {
        self.duration(keys::GRACE)
    }
}
