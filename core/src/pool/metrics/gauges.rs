//! What is read off now and then.

use std::collections::BTreeMap;

use metrics::{Gauge, Label, describe_gauge, gauge};

/// One gauge of a pool.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Workers,
    WaitingRequests,
    EarmarkedSlots,
    /// These two are by profile.
    FreeSlots(String),
    LeasedSlots(String),
    /// These three are by queue.
    QueueSlots(String),
    QueueShare(String),
    QueueDominantShare(String),
}

impl Level {
    fn register(&self, pool: &Label) -> Gauge {
        let slots = |state, profile: &String| {
            let labels = vec![Label::new("state", state), Label::new("profile", profile.clone())];
            ("slotwheel_slots", "Slots in the pool", labels)
        };
        let of = |queue: &String| vec![Label::new("queue", queue.clone())];
        let (name, description, mut labels) = match self {
            Self::Workers => ("slotwheel_workers", "Registered workers", vec![]),
            Self::WaitingRequests => ("slotwheel_waiting_requests", "Requests that wait", vec![]),
            Self::EarmarkedSlots => {
                ("slotwheel_earmarked_slots", "Free slots that a request is collecting", vec![])
            }
            Self::FreeSlots(profile) => slots("free", profile),
            Self::LeasedSlots(profile) => slots("leased", profile),
            Self::QueueSlots(queue) => {
                ("slotwheel_queue_slots", "Slots that a queue holds", of(queue))
            }
            Self::QueueShare(queue) => {
                ("slotwheel_queue_share", "Slots that a queue is entitled to", of(queue))
            }
            Self::QueueDominantShare(queue) => (
                "slotwheel_queue_dominant_share",
                "The largest part that a queue has of any resource",
                of(queue),
            ),
        };
        labels.insert(0, pool.clone());
        describe_gauge!(name, description);
        gauge!(name, labels)
    }
}

/// The gauges of the last report. A recorder keeps a gauge's last value, so one whose profile, queue
/// or pool has gone is set to zero.
#[derive(Default)]
pub(super) struct Gauges(BTreeMap<Level, Gauge>);

impl Gauges {
    /// Values of the same level are added up, since unlike profiles can read alike.
    pub(super) fn replace(&mut self, pool: &Label, values: impl IntoIterator<Item = (Level, f64)>) {
        let mut sums = BTreeMap::<_, f64>::new();
        values.into_iter().for_each(|(level, value)| *sums.entry(level).or_default() += value);
        let gone = self.0.extract_if(.., |level, _| !sums.contains_key(level));
        gone.for_each(|(_, gauge)| gauge.set(0));
        for (level, value) in sums {
            self.0.entry(level).or_insert_with_key(|level| level.register(pool)).set(value);
        }
    }
}
