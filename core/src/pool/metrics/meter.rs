//! One pool's metrics, and when they are due.

use std::mem;
use std::time::Duration;

use metrics::Label;

use super::counters::Counters;
use super::gauges::{Gauges, Level};
use crate::ids::Host;
use crate::pool::event::{Cause, Event};
use crate::pool::request_error::RequestError;
use crate::sync::catch_panic;
use crate::time::Timestamp;

pub(crate) struct Meter {
    pool: Label,
    counters: Counters,
    gauges: Gauges,
    interval: Duration,
    due: Timestamp,
    /// Only if a cluster runs the driver.
    cluster: Option<ClusterPart>,
}

#[derive(Default)]
struct ClusterPart {
    gauges: Gauges,
    is_due: bool,
}

impl Meter {
    /// The first report is due at once.
    pub(in crate::pool) fn new(pool: String, interval: Duration) -> Self {
        let pool = Label::new("pool", pool);
        let (counters, gauges) = (Counters::new(pool.clone()), Gauges::default());
        let interval = interval.max(Duration::from_millis(1));
        Self { pool, counters, gauges, interval, due: Timestamp::ZERO, cluster: None }
    }

    /// When the gauges are to be reported next.
    pub(in crate::pool) fn due(&self) -> Option<Timestamp> {
        (self.due < Timestamp::MAX).then_some(self.due)
    }

    pub(in crate::pool) fn report(&mut self, now: Timestamp, values: Vec<(Level, f64)>) {
        self.due = now + self.interval;
        self.cluster.iter_mut().for_each(|cluster| cluster.is_due = true);
        catch_panic(|| self.gauges.replace(&self.pool, values));
    }

    /// The driver has this event for whoever polls it.
    pub(in crate::pool) fn note_event<H: Host>(&mut self, event: &Event<H>) {
        if self.cluster.is_none() {
            self.count_event(event);
        }
    }

    /// A free slot has left without an event.
    pub(in crate::pool) fn note_silent_loss(&mut self, cause: Cause) {
        catch_panic(|| self.counters.count_lost_slot(cause));
    }

    pub(in crate::pool) fn note_preemption(&self) {
        catch_panic(|| self.counters.count_preemption());
    }

    pub(in crate::pool) fn note_answer(
        &self,
        requests: usize,
        wait: Duration,
        error: Option<&RequestError>,
    ) {
        catch_panic(|| self.counters.count_waits(requests, wait, error));
    }

    /// A cluster puts some returned slots straight back, which are then neither expired nor lost. So
    /// it [counts](Self::count_event) the events that it passes on, in place of the driver.
    pub(crate) fn join_cluster(&mut self) {
        self.cluster = Some(ClusterPart::default());
    }

    pub(crate) fn count_event<H: Host>(&mut self, event: &Event<H>) {
        catch_panic(|| self.counters.count_event(event));
    }

    /// Reports the cluster's own gauges, once after each of the driver's reports.
    pub(crate) fn report_for_cluster(&mut self, values: impl IntoIterator<Item = (Level, f64)>) {
        if let Some(ClusterPart { gauges, is_due }) = &mut self.cluster
            && mem::take(is_due)
        {
            catch_panic(|| gauges.replace(&self.pool, values));
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let of_cluster = self.cluster.as_mut().map(|cluster| &mut cluster.gauges);
        for gauges in of_cluster.into_iter().chain([&mut self.gauges]) {
            catch_panic(|| gauges.replace(&self.pool, []));
        }
    }
}
