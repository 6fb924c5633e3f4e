//! The figures that slotwheel is meant to reach, and whether a run's rows reach them.

use super::jobs::PARALLELISM;
use super::row::{self, Case, Row};
use super::workload::Workload::{self, *};
use Bound::{AtLeast, AtMost};

/// The size at which the targets are stated.
pub(crate) const SIZE: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A target whose figures were all measured.
#[derive(Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) workload: Workload,
    pub(crate) quantity: String,
    pub(crate) bound: Bound,
    pub(crate) reached: f64,
}

impl Verdict {
    pub(crate) fn is_met(&self) -> bool {
        match self.bound {
            AtLeast(least) => self.reached >= least,
            AtMost(most) => self.reached <= most,
        }
    }
}

const TIME: &str = "ns_per_op";
const PAUSE: &str = "max_pause_ns";

/// slotwheel on one thread at the targets' size.
fn own(workload: Workload) -> Case {
    Case { workload, subject: "slotwheel", size: SIZE, threads: 1 }
}

struct Judge<'a> {
    rows: &'a [Row],
    verdicts: Vec<Verdict>,
}

impl Judge<'_> {
    fn limit(&mut self, case: Case, metric: &str, quantity: &str, most: f64) {
        if let Some(reached) = row::find(self.rows, case, metric) {
            let (workload, quantity) = (case.workload, quantity.into());
            self.verdicts.push(Verdict { workload, quantity, bound: AtMost(most), reached });
        }
    }

    fn ratio(&mut self, [above, below]: [Case; 2], metric: &str, quantity: String, bound: Bound) {
        let value = |case| row::find(self.rows, case, metric);
        if let Some(reached) = value(above).zip(value(below)).map(|(above, below)| above / below) {
            self.verdicts.push(Verdict { workload: above.workload, quantity, bound, reached });
        }
    }

    fn faster(&mut self, case: Case, subject: &'static str, times: f64) {
        let threads = if case.threads > 1 { ", 2 threads" } else { "" };
        let quantity = format!("times faster than {subject}{threads}");
        self.ratio([Case { subject, ..case }, case], TIME, quantity, AtLeast(times));
    }

    fn shorter_pause(&mut self, case: Case, subject: &'static str, times: f64) {
        let quantity = format!("times shorter a pause than {subject}");
        self.ratio([Case { subject, ..case }, case], PAUSE, quantity, AtLeast(times));
    }

    fn growth(&mut self, case: Case, metric: &str, sizes: [usize; 2], most: f64) {
        let quantity = format!("{} {metric} at {} over {}", case.subject, sizes[0], sizes[1]);
        self.ratio(sizes.map(|size| Case { size, ..case }), metric, quantity, AtMost(most));
    }

    fn data_plane(&mut self) {
        for subject in ["slotwheel", "slotwheel-declared"] {
            let cases = [Case { subject, ..own(Hot) }, Case { subject: "two-cas", ..own(Floor) }];
            self.ratio(cases, TIME, format!("{subject} over two-cas"), AtMost(3.0));
        }
        for (workload, [over_mutex, on_two], over_async) in
            [(Hot, [2.0, 2.5], 8.0), (Churn, [1.5, 3.0], 5.0)]
        {
            let (one, two) = (own(workload), Case { threads: 2, ..own(workload) });
            self.faster(one, "mutex-wheel", over_mutex);
            self.faster(one, "deadpool", over_async);
            self.faster(one, "bb8", over_async);
            self.ratio([one, two], TIME, "throughput of 2 threads over 1".into(), AtLeast(1.7));
            self.faster(two, "mutex-wheel", on_two);
        }
        self.faster(own(Burst), "mutex-wheel", 1.5);
        self.faster(own(Wave), "mutex-wheel", 0.6);
        self.faster(Case { threads: 2, ..own(Handoff) }, "mutex-wheel", 1.0);
        self.growth(own(Hot), TIME, [10 * SIZE, SIZE], 1.5);
        self.faster(own(Reserve), "flink", 20.0);
        for subject in ["first-free", "locality", "spread", "packed", "previous"] {
            self.growth(Case { subject, ..own(Placement) }, TIME, [SIZE, 10_000], 3.0);
        }
    }

    fn control_plane(&mut self) {
        self.faster(own(Offer), "flink", 4.0);
        self.faster(own(Offer), "mutex-wheel", 0.6);
        self.limit(own(Offer), "bytes_per_slot", "bytes a slot", 80.0);
        self.growth(own(Offer), "bytes_per_slot", [10 * SIZE, SIZE], 1.1);
        self.faster(own(IdleCheck), "full-scan", 1e3);
        self.faster(own(IdleCheck), "flink", 1e6);
        self.growth(own(IdleCheck), TIME, [10 * SIZE, 10_000], 2.0);
        self.faster(own(Expire), "flink", 200.0);
        self.faster(own(Expire), "full-scan", 3.0);
        self.faster(own(ExpireAll), "mutex-wheel", 0.2);
        let cases = [Case { subject: "full-scan", ..own(Upkeep) }, own(Upkeep)];
        self.ratio(cases, "total_ms", "times faster than full-scan".into(), AtLeast(1.0));
        self.limit(own(Upkeep), "max_late_ms", "ticks late", 1.0);
        self.shorter_pause(own(Upkeep), "full-scan", 50.0);
    }

    fn jobs(&mut self) {
        for workload in [PlanStreaming, PlanBatch, Failover] {
            self.faster(Case { size: PARALLELISM, ..own(workload) }, "flink", 20.0);
        }
        self.growth(own(Job), TIME, [SIZE, 100_000], 1.5);
        self.ratio([own(ManyJobs), own(Job)], TIME, "a task over one of job".into(), AtMost(3.0));
        let cases = [Case { subject: "slotwheel-queues", ..own(ManyJobs) }, own(ManyJobs)];
        self.ratio(cases, TIME, "with 1,000 queues over none".into(), AtMost(2.0));
        self.growth(own(ManyJobs), PAUSE, [SIZE, SIZE / 100], 3.0);
    }

    fn cluster(&mut self) {
        self.faster(Case { size: SIZE / 10, ..own(Cut) }, "flink", 100.0);
        for subject in ["slotwheel", "spread"] {
            self.growth(Case { subject, ..own(Cut) }, TIME, [SIZE, SIZE / 100], 3.0);
        }
    }

    fn timers(&mut self, case: Case) {
        self.faster(case, "delay-queue", 6.0);
        for subject in ["nexus-timer", "hash-wheel", "binary-heap"] {
            self.faster(case, subject, 3.0);
        }
        let lazy = Case { subject: "hash-wheel-lazy", ..case };
        self.ratio([case, lazy], TIME, "slotwheel over hash-wheel-lazy".into(), AtMost(2.0));
        self.shorter_pause(case, "delay-queue", 100.0);
        self.limit(case, "bytes_per_timer", "bytes a timer", 40.0);
        self.limit(case, "rearmed_bytes_per_timer", "bytes a timer after more re-arms", 48.0);
    }
}

pub(crate) fn judge(rows: &[Row]) -> Vec<Verdict> {
    let mut judge = Judge { rows, verdicts: Vec::new() };
    judge.data_plane();
    judge.control_plane();
    judge.jobs();
    judge.cluster();
    judge.timers(own(Timers));
    judge.timers(own(TimersFar));
    judge.verdicts.sort_by_key(|verdict| verdict.workload);
    judge.verdicts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_only_when_both_sides_were_measured() {
        let row = |workload, subject, value| Row {
            case: Case { subject, ..own(workload) },
            metric: TIME,
            value,
        };
        let rows = [
            row(Floor, "two-cas", 5.0),
            row(Hot, "slotwheel", 20.0),
            row(Hot, "bb8", 200.0),
            row(Churn, "bb8", 200.0),
        ];
        let found = Vec::from_iter(judge(&rows).iter().map(|v| (v.reached, v.bound, v.is_met())));
        assert_eq!(found, [(4.0, AtMost(3.0), false), (10.0, AtLeast(8.0), true)]);
    }

    #[test]
    fn many_jobs_is_judged_against_job_and_against_a_hundredth_of_itself() {
        let row = |workload, size, metric, value| Row {
            case: Case { size, ..own(workload) },
            metric,
            value,
        };
        let rows = [
            row(Job, 1_000_000, TIME, 100.0),
            row(ManyJobs, 1_000_000, TIME, 250.0),
            row(ManyJobs, 1_000_000, PAUSE, 80.0),
            row(ManyJobs, 10_000, PAUSE, 20.0),
        ];
        let found =
            Vec::from_iter(judge(&rows).iter().map(|v| (v.workload, v.reached, v.is_met())));
        assert_eq!(found, [(ManyJobs, 2.5, true), (ManyJobs, 4.0, false)]);
    }
}
