//! What a configuration says about the pool and its workers.

use std::time::Duration;

use super::config::Config;
use super::keys;
use crate::placement::{AnyPlacement, Locality, Packed, Spread};
use crate::{DefaultHost, Mode, Pool, PoolBuilder};

impl Config {
    /// A pool's builder with the [`placement`](Self::placement), the [`queues`](Self::queues), the grace
    /// period and the idle, request and heartbeat timeouts set. As in Flink 2, the mode is
    /// [`Mode::Declared`].
    pub fn pool_builder(&self) -> PoolBuilder<DefaultHost, AnyPlacement> {
        Pool::builder()
            .mode(Mode::Declared)
            .placement(self.placement())
            .idle_timeout(self.idle_timeout())
            .request_timeout(self.request_timeout())
            .heartbeat_timeout(self.heartbeat_timeout())
            .preemption_grace(self.preemption_grace().unwrap_or(Duration::MAX))
            .queues(self.queue_settings().options())
    }

    /// `taskmanager.load-balance.mode`: `SLOTS` and `TASKS` spread over the workers,
    /// `MIN_RESOURCES` packs, and `NONE`, the default, goes by locality.
    pub fn placement(&self) -> AnyPlacement {
        match self.choice(keys::LOAD_BALANCE) {
            Some("SLOTS" | "TASKS") => AnyPlacement::Spread(Spread::new()),
            Some("MIN_RESOURCES") => AnyPlacement::Packed(Packed::new()),
            _ => AnyPlacement::Locality(Locality::new()),
        }
    }

    /// `slot.idle.timeout`: how long a surplus slot is kept. The default is 50 s.
    pub fn idle_timeout(&self) -> Duration {
        self.duration(keys::IDLE_TIMEOUT).unwrap_or(Duration::from_secs(50))
    }

    /// `slot.request.timeout`: how long a request that cannot be met waits. The default is 5 min.
    pub fn request_timeout(&self) -> Duration {
        self.duration(keys::REQUEST_TIMEOUT).unwrap_or(Duration::from_mins(5))
    }

    /// `heartbeat.timeout`: how long a worker may be silent. The default is 50 s.
    pub fn heartbeat_timeout(&self) -> Duration {
        self.duration(keys::HEARTBEAT_TIMEOUT).unwrap_or(Duration::from_secs(50))
    }

    /// `heartbeat.interval`: how often the host should hear from a worker. The default is 10 s.
    pub fn heartbeat_interval(&self) -> Duration {
        self.duration(keys::HEARTBEAT_INTERVAL).unwrap_or(Duration::from_secs(10))
    }

    /// `taskmanager.numberOfTaskSlots`, if it is set. Flink's default is 1, which -1 means too.
    pub fn slots_per_worker(&self) -> Option<u32> {
        self.value(keys::SLOTS_PER_WORKER).map(|_| self.count(keys::SLOTS_PER_WORKER).unwrap_or(1))
    }

    /// `resourcemanager.taskmanager-timeout`: how long a host that starts workers on demand
    /// should keep an unused one. The default is 30 s.
    pub fn worker_idle_timeout(&self) -> Duration {
        self.duration(keys::WORKER_IDLE_TIMEOUT).unwrap_or(Duration::from_secs(30))
    }

    /// `slotmanager.number-of-slots.min`: the slots that such a host should always keep.
    pub fn min_slots(&self) -> u32 {
        self.count(keys::MIN_SLOTS).unwrap_or(0)
    }

    /// `slotmanager.number-of-slots.max`: the most slots that such a host should start.
    pub fn max_slots(&self) -> Option<u32> {
        self.count(keys::MAX_SLOTS)
    }
}
